// The limits, checked by brute force on a whole history of actions.
#pragma once

#include <numeric>

#include "policy/limits.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {

// A step marked in `is_fallback` may change by any amount.
inline void ExpectWithinLimits(const ActionSpec& spec, const ActionConstraints& constraints,
                               const std::vector<float>& actions,
                               const std::vector<bool>& is_fallback = {}) {
  for (Index t = 0; t < std::ssize(actions); ++t) {
    const auto total_over = [&](Index steps) {
      return std::accumulate(&actions[std::max<Index>(t + 1 - steps, 0)], &actions[t] + 1, 0.0);
    };
    ASSERT_TRUE(actions[t] >= constraints.low && actions[t] <= constraints.high)
        << actions[t] << " at " << t;
    ASSERT_TRUE(!spec.discrete() || std::ranges::count(spec.levels, actions[t]) == 1) << t;
    if (t > 0 && (is_fallback.empty() || !is_fallback[t])) {
      ASSERT_LE(std::abs(actions[t] - actions[t - 1]), constraints.change + 1e-5) << t;
    }
    if (spec.pulse()) {
      ASSERT_LE(total_over(constraints.gap), 1) << t;
    }
    for (const ActionConstraints::WindowSumLimit& total : constraints.totals) {
      ASSERT_LE(total_over(total.steps), total.max_sum + 1e-5) << t;
    }
  }
}

}  // namespace kybern::testing

#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/random.h"
#include "core/result_json.h"
#include "features/transitions.h"

namespace kybern {

// Whether the effect of one action is identifiable from the logs.
struct IdentifiabilityResult {
  // The fraction of the action's variance that is unexplained by the history of control inputs, and
  // by the full state.
  double unexplained_by_history = 1;
  double unexplained_by_state = 1;
  // Why no policy can be learned for this action; empty if one can.
  std::string failure_reason;
  // See ComputeFeedbackCorrelations.
  std::vector<double> feedback_correlations = {};
  // Deviations from the behavior policy appear random, as in epsilon-greedy exploration.
  bool is_randomized = false;
  // A low quantile, the median and a high quantile of the logged values.
  std::array<float, 3> action_quantiles = {};
  // `failure_reason` is waived if `learn --expect` states a direction for this action.
  bool expect_suffices = false;

  bool HasFeedback() const;
};
KYBERN_RESULT_FIELDS(IdentifiabilityResult, ("left_by_own_past", unexplained_by_history),
                     ("left_by_state", unexplained_by_state), ("objection", failure_reason),
                     ("follows", feedback_correlations), ("randomised", is_randomized),
                     ("usual", action_quantiles), expect_suffices)

std::vector<IdentifiabilityResult> CheckIdentifiability(const Dataset& dataset,
                                                        const Encoder& encoder,
                                                        const Transitions& transitions,
                                                        const Random& random);

}  // namespace kybern

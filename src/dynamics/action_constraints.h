#pragma once

#include <limits>
#include <vector>

#include "core/json.h"
#include "data/dataset.h"

namespace kybern {

// Constraints on one action's value, rate of change and cumulative dose. Times are in steps.
struct ActionConstraints {
  static constexpr float kUnbounded = std::numeric_limits<float>::max();
  static constexpr Index kMaxWindowSteps = 1'000'000;

  // The action's sum over any `steps` consecutive steps is at most `max_sum`.
  struct WindowSumLimit {
    Index steps = 1;
    double max_sum = 0;
  };

  float low = 0;
  float high = 0;
  // The maximum absolute change between consecutive steps (slew rate limit).
  float change = kUnbounded;
  // For a binary action, the minimum interval between pulses.
  Index gap = 1;
  std::vector<WindowSumLimit> totals;
  // The range of an episode's first action.
  float first_low = -kUnbounded;
  float first_high = kUnbounded;
  // For a binary action: 1 is a state that persists until the next command, not a pulse.
  bool is_switch = false;
};

// Whether the action is categorical: levels 0, 1, 2... with no order or sum, such as directions.
bool IsCategorical(const ActionSpec& action);

// Returns, for each action, the tightest constraints that `dataset` satisfies.
std::vector<ActionConstraints> MeasureActionConstraints(const Dataset& dataset);

// Returns the length in steps of the pulse-count window: 60 s, and at least 10 steps.
Index GetShortWindowSteps(const Schema& schema);

void to_json(Json& json, const ActionConstraints& constraints);
void from_json(const Json& json, ActionConstraints& constraints);

}  // namespace kybern

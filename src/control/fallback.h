#pragma once

#include <vector>

#include "policy/policy.h"

namespace kybern {

// What one action does when the controller has no valid observation, and when it ends.
struct FallbackAction {
  float value = 0;
  // The last action is held for up to this many steps before `value` is taken.
  Index hold_step_count = 0;
  // A pulse or a bolus, which acts once. Any other action lasts until the next command.
  bool is_impulse = false;
};

// Throws an InputError if an action has no fallback value, or one that would repeat a bolus.
std::vector<FallbackAction> GetFallbackActions(const LearnedPolicy& policy);

}  // namespace kybern

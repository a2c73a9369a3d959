#pragma once

#include <vector>

#include "policy/limiter.h"
#include "policy/policy_function.h"
#include "task/environment.h"

namespace kybern {

// Sums over the scored steps of each rollout. A step is weighted by the probability that the
// episode has not terminated, which has less variance than sampling terminations.
struct RolloutTotals {
  std::vector<double> returns;
  std::vector<double> steps;
  // Of the first label, and of steps on which the first action was not zero.
  std::vector<double> labelled;
  std::vector<double> active;
  // Of steps with a feature outside the training range, and of steps whose action was limited.
  std::vector<double> out_of_range;
  std::vector<double> limited;
};

// Runs one episode per batch element of an environment whose observations are states. `limiter` may
// be null.
RolloutTotals RollOut(Environment& environment, Actor& actor, Limiter* limiter, Index action_count,
                      Index burn_in_step_count, Index scored_step_count);

}  // namespace kybern

#pragma once

#include "core/random.h"
#include "kybern/context.h"

namespace kybern {

// An environment with finite state and action spaces.
class TabularEnvironment {
 public:
  struct Outcome {
    // The applied action, which differs from the requested one if a limit overrides it.
    Index action;
    float reward;
    Index state;
    bool terminated;
  };

  virtual ~TabularEnvironment() = default;
  // Resets to a random state, and returns it.
  virtual Index Reset(Random& random) = 0;
  virtual Outcome Step(Index action, Random& random) = 0;
};

// The restarts and the stopping rule follow Bush et al. 2009, who do not give the other values.
struct SarsaOptions {
  Index restart_steps = 1500;
  // Stop once `coverage` of the states have had more than `visits` visits.
  double coverage = 0.9;
  double visits = 20;
  // The step limit, since some states may be nearly unreachable.
  Index max_step_count = 5'000'000;
  double discount = 0.99;
  double epsilon = 0.1;
  double lambda = 0.9;
  // Reward centering: subtracts the mean reward. Without termination the optimal policy is
  // unchanged, and an untried action's initial value is average instead of optimistic.
  bool center_rewards = true;
};

struct SarsaResult {
  // States x actions.
  Matrix values;
  Index steps = 0;
  double coverage = 0;

  // Returns the greedy action. Ties go to the lowest index.
  Index GetGreedyAction(Index state) const {
    return std::ranges::max_element(values.Row(state)) - values.Row(state).begin();
  }
};

// Epsilon-greedy SARSA(lambda), with the lambda-returns applied at each restart.
SarsaResult RunSarsa(TabularEnvironment& environment, Index state_count, Index action_count,
                     const SarsaOptions& options, Random random, const Context& context);

}  // namespace kybern

#pragma once

#include "policy/ddqn/double_q.h"
#include "policy/learners.h"

namespace kybern {

// Trains a double DQN agent in a model or simulator whose observations are states. The action
// limits are part of the environment, as in deployment.
class DdqnTrainer {
 public:
  DdqnTrainer(Environment& environment, const Schema& schema, const Limits& limits, Index horizon,
              const DoubleQOptions& options, const Random& random);

  // Steps every environment once, then makes `updates` gradient updates. Epsilon and the learning
  // rate decay as `progress` goes from 0 to 1.
  void Advance(double progress, Index updates);

  const DoubleQ& learner() const { return learner_; }
  Index finished_episodes() const { return finished_episodes_; }

 private:
  void Explore(double epsilon);

  Environment& environment_;
  Index horizon_;
  Random random_;
  Limiter limiter_;
  DoubleQ learner_;
  std::unique_ptr<Actor> actor_;
  Matrix states_;
  Matrix requested_actions_;
  Matrix applied_actions_;
  // Per batch index: the current exploratory actions, and their remaining duration in steps.
  Matrix exploration_actions_;
  std::vector<Index> exploration_steps_;
  std::vector<Index> elapsed_steps_;
  Index finished_episodes_ = 0;
};

}  // namespace kybern

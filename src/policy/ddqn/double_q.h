#pragma once

#include <vector>

#include "nn/adam.h"
#include "policy/ddqn/prioritized_replay.h"
#include "policy/mlp_policy.h"

namespace kybern {

struct DoubleQOptions {
  std::vector<Index> hidden = {64, 64};
  float discount = 0.98F;
  // The n of n-step returns: rewards are summed over this many steps before bootstrapping.
  Index return_steps = 3;
  Index batch_size = 64;
  float learning_rate = 2e-3F;
  float target_rate = 0.02F;
  float max_gradient_norm = 2.5F;
  PrioritizedReplayBuffer::Options replay = {};
};

// Double DQN (van Hasselt et al. 2016) with prioritized experience replay. The Q-value of a joint
// action is the sum of one score per action, so the argmax decomposes by action.
class DoubleQ {
 public:
  // One transition of one environment. The views are single columns.
  struct Experience {
    ConstView state;
    ConstView actions;
    float reward;
    // The probability that the step terminated the episode.
    float terminal;
    ConstView next_state;
    // The episode ends here. Unless it terminated, it was truncated, and the return bootstraps from
    // `next_state`.
    bool last;
  };

  // Throws InputError if an action is continuous.
  DoubleQ(std::vector<ActionSpec> actions, Index state_size, Index environment_count,
          const DoubleQOptions& options, Random random);

  const std::vector<ActionSpec>& actions() const { return actions_; }
  void AddTransition(Index environment_index, const Experience& experience);
  // Makes one Adam update, unless the replay buffer is empty. The learning rate decays as
  // `progress` approaches 1. Throws if training diverges.
  void Update(double progress);

  // Returns a greedy actor that references the online network.
  std::unique_ptr<Actor> MakeActor(Index environment_count) const {
    return online_->MakeActor(environment_count);
  }
  // Returns a copy of the target network, whose Polyak averaging reduces minibatch noise. Its
  // scores sum to Q-values in reward units.
  std::shared_ptr<MlpPolicy> Snapshot() const;

 private:
  // A ring buffer of one environment's transitions whose n-step returns are incomplete.
  struct Pending {
    Index oldest = 0;
    Index count = 0;
  };

  // A row holds the state, the bootstrap state, each action's score index, the n-step reward, and
  // the bootstrap discount.
  Index actions_offset() const { return 2 * state_size_; }
  Index reward_offset() const { return actions_offset() + std::ssize(actions_); }
  Index discount_offset() const { return reward_offset() + 1; }

  void ComputeTargets();
  void RescaleValues();

  std::vector<ActionSpec> actions_;
  Index state_size_;
  DoubleQOptions options_;
  Random random_;
  std::unique_ptr<MlpPolicy> online_;
  Network target_;
  // The networks' scores sum to (Q - value_mean_) / value_deviation_.
  double value_mean_ = 0;
  double value_deviation_ = 1;
  // Bounds on any return of the observed rewards. Clamping bootstrap values to them keeps the
  // values of untried actions from diverging when data are scarce.
  double min_value_ = 0;
  double max_value_ = 0;
  Index update_count_ = 0;
  PrioritizedReplayBuffer replay_;
  std::vector<Pending> pending_;
  Matrix pending_rows_;

  Adam adam_;
  MlpWorkspace workspace_;
  MlpWorkspace target_workspace_;
  Floats gradient_;
  std::vector<Index> sampled_rows_;
  Floats weights_;
  Floats targets_;
  Matrix batch_;
};

}  // namespace kybern

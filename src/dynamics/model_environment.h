#pragma once

#include "dynamics/model.h"
#include "task/environment.h"
#include "task/task.h"

namespace kybern {

// An Environment of model rollouts. Its observations are embedded states.
class ModelEnvironment : public Environment {
 public:
  // The logged reward is predicted by the learned reward model.
  ModelEnvironment(const FittedModel& model, std::vector<ModelSample> model_samples,
                   const Task& task, Random random, bool noisy = true);

  // Samples an initial state of the individual at `batch_index`.
  void Reset(Index batch_index) override;
  // Starts from `embedding_state` without replaying logged inputs: `inputs()` is held.
  void Resume(Index batch_index, ConstView embedding_state);
  void Step(ConstView actions) override;
  // Copies rollout `sources[i]` to batch index i, which keeps its own ModelSample.
  void GatherRollouts(std::span<const Index> sources);

  ConstView features() const override {
    return model_.encoder.embedding.GetPresentFeatures(rollouts_.embedding_state);
  }
  View inputs() { return inputs_; }
  ConstView inputs() const { return inputs_; }
  const std::vector<ModelSample>& model_samples() const { return model_samples_; }
  ConstView embedding_state() const { return rollouts_.embedding_state; }
  // The control input of the last step.
  ConstView control_input() const {
    return rollouts_.transitions.Rows(rollouts_.state_size, rollouts_.control_input_size);
  }
  // Each channel's level at the last step, in the units of the logs.
  ConstView levels() const { return levels_; }

 private:
  static constexpr Index kNoReplay = -1;

  const FittedModel& model_;
  std::vector<ModelSample> model_samples_;
  Random random_;
  std::unique_ptr<RewardExpression> reward_;
  std::unique_ptr<BatchDynamics> dynamics_;
  Rollouts rollouts_;
  Matrix inputs_;
  Matrix levels_;
  // Per batch index: the initial state whose inputs are replayed, and the steps since the reset.
  std::vector<Index> replay_indices_;
  std::vector<Index> elapsed_steps_;
};

}  // namespace kybern

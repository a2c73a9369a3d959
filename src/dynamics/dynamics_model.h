#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dynamics/mlp_ensemble.h"
#include "dynamics/results.h"
#include "features/transitions.h"
#include "kybern/context.h"

namespace kybern {

class DeltaModel;
class DynamicsModel;
struct FittedModel;
class NeighborModel;

// A batch of model rollouts, one per column. A column of `embedding_state` and `transitions` is a
// rollout's complete state.
struct Rollouts {
  Rollouts(const Encoder& encoder, Index batch_size);

  View state() { return transitions.Rows(0, state_size); }
  View control_input() { return transitions.Rows(state_size, control_input_size); }
  View model_inputs() { return transitions.Rows(0, state_size + control_input_size); }
  View feature_deltas() {
    return transitions.Rows(state_size + control_input_size,
                            transitions.rows() - state_size - control_input_size);
  }

  Index state_size;
  Index control_input_size;
  Matrix embedding_state;
  // Rows: the state, the control input, and the last feature deltas.
  Matrix transitions;
  // The last step's expected reward, each label's probability, and that of termination.
  Matrix outcomes;
};

struct BatchDynamicsOptions {
  // Without noise, each step takes the mean prediction.
  bool noisy = true;
  // Whether the logged reward is to be predicted.
  bool with_reward = true;
};

// A dynamics model with one ModelSample bound to each batch index. Not thread-safe.
class BatchDynamics {
 public:
  virtual ~BatchDynamics() = default;
  // Advances `rollouts` one step under their current control input, and writes their outcomes.
  virtual void Step(Rollouts& rollouts, Random& random) = 0;
  // Predicts the outcomes of observed `transitions`. Both are laid out as in Rollouts.
  virtual void PredictOutcomes(ConstView transitions, View outcomes) = 0;
};

// The data of one new individual.
struct AdaptJob {
  const Encoder& encoder;
  const Transitions& transitions;
  bool refine;
  Random random;
  const Context& context;
  AdaptResult& result;
};

// Online system identification of one individual, at constant cost per transition.
class OnlineAdapter {
 public:
  virtual ~OnlineAdapter() = default;
  // `model_inputs` is a state and its control input. `from` and `to` are the features before and
  // after the step.
  virtual void Observe(ConstView model_inputs, ConstView from, ConstView to) = 0;
  // Each member's latents in the result are samples from its posterior.
  virtual std::shared_ptr<const DynamicsModel> MakeAdaptedModel() = 0;
  // Returns the index of the base model's latent nearest to `member`'s posterior mean.
  virtual Index FindNearestLatentIndex(Index member) = 0;
  // Returns the individual's estimated column of DynamicsModel::GetContextLatents.
  virtual Matrix EstimateContextLatent() = 0;
};

// The interface of a learned dynamics model, implemented by each value of `--model`.
class DynamicsModel {
 public:
  virtual ~DynamicsModel() = default;

  virtual std::string kind() const = 0;
  // The number of ensemble members or posterior samples, whose disagreement is epistemic
  // uncertainty.
  virtual Index member_count() const = 0;
  virtual Index latent_count() const = 0;
  virtual Json Save() const = 0;
  // Returns a model of the individual in `job`. Every latent of the result represents that
  // individual.
  virtual std::shared_ptr<const DynamicsModel> Adapt(const AdaptJob& job) const = 0;
  virtual std::unique_ptr<BatchDynamics> Bind(const Encoder& encoder,
                                              const std::vector<ModelSample>& model_samples,
                                              const BatchDynamicsOptions& options) const = 0;

  // Optional capabilities. Each that returns a pointer returns null if the model lacks it.

  // Whether a rollout is determined by its embedding state, so that a planner can branch it.
  virtual bool supports_planning() const { return true; }
  // The adapter updates the first `member_count` members. This object must outlive it.
  virtual std::unique_ptr<OnlineAdapter> MakeOnlineAdapter(const Encoder& /*encoder*/,
                                                           Index /*member_count*/,
                                                           Random /*random*/) const {
    return nullptr;
  }
  // One column per latent index, on which a value function is conditioned. It may have no rows.
  virtual ConstView GetContextLatents() const { return {}; }
  // Returns this adapted model, fine-tuned on its free-run error over `episodes`.
  virtual std::shared_ptr<const DynamicsModel> TrainMultistep(
      const FittedModel& /*model*/, const std::vector<EncodedEpisode>& /*episodes*/,
      const AdaptJob& /*job*/) const {
    return nullptr;
  }
  // The posterior over the transition function, which gives the prediction error on transitions.
  virtual const DeltaModel* GetDeltaModel() const { return nullptr; }
  // The model as a table of recorded points, which pools the individuals.
  virtual const NeighborModel* GetTabularView() const { return nullptr; }
};

}  // namespace kybern

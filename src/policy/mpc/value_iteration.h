#pragma once

#include "dynamics/model.h"
#include "nn/network.h"
#include "policy/action_grid.h"

namespace kybern {

// The state value function, which is the terminal value of MPC.
struct ValueFunction {
  // Maps a context latent and a state to the value, divided by `unit` and compressed.
  Network network;
  float unit = 1;
  float discount = 0.99F;
};
KYBERN_JSON_FIELDS(ValueFunction, network, unit, discount)

// Returns the value function's conditioning input: each sample's column of
// DynamicsModel::GetContextLatents. The result has no rows for a model of one individual.
Matrix GetContextLatents(const FittedModel& model, const std::vector<ModelSample>& model_samples);

// Evaluates a ValueFunction with one context latent bound to each batch index.
class ValueEvaluator {
 public:
  ValueEvaluator(const ValueFunction& value, ConstView context_latents);
  // The span is valid until the next call.
  std::span<const float> Evaluate(ConstView states);

 private:
  const ValueFunction& value_;
  Matrix inputs_;
  MlpWorkspace workspace_;
  Floats values_;
};

// Fine-tunes a value function online as its model adapts, at a fixed cost per iteration.
class ValueTuner {
 public:
  // All arguments must outlive this object.
  ValueTuner(const FittedModel& model, const ActionGrid& action_grid, const Task& task,
             ValueFunction& value);
  ~ValueTuner();

  // Collects rollouts in the current `member`, half of them from `embedding_state`, and fits their
  // returns.
  void RunIteration(Index member, ConstView embedding_state);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Fitted value iteration in `model`, with Watkins's Q(lambda) returns. Adds the learning curve to
// `report`.
ValueFunction LearnValue(const FittedModel& model, const Limits& limits, const Task& task,
                         double effort, const Random& random, const Context& context, Json& report);

}  // namespace kybern

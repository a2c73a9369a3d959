#pragma once

#include <optional>

#include "dynamics/train.h"

namespace kybern {

// The reward, label and termination model. Its inputs are a transition's state, control input and
// feature deltas, so it works with any dynamics model.
struct OutcomeModel {
  // Binary classifiers: the labels; termination, if any episode terminated; each of
  // `reward_levels`.
  MlpEnsemble flags;
  // A reward with few distinct values is classified, which predicts rare large values accurately.
  Floats reward_levels;
  // Per reward level, 1 if it occurred only at termination.
  Floats level_is_terminal;
  // Regression of any other reward, with separate outputs for non-terminal and terminal steps. With
  // one output, a terminal bonus could be collected repeatedly where the two ensembles disagree.
  MlpEnsemble reward;
  Scaler reward_scaler;
  // If nonzero, the target is asinh(reward / `reward_knee`). Used when rewards span orders of
  // magnitude, where the largest would dominate the loss.
  float reward_knee = 0;
  // The mean scaled terminal reward. Terminal steps are few, so the network predicts the residual.
  float terminal_offset = 0;

  // Return the targets of `flags` and of `reward`, one example per row.
  Matrix MakeBinaryTargets(const Schema& schema, const Transitions& transitions) const;
  Matrix MakeRewardTargets(const Transitions& transitions) const;
};

OutcomeModel FitOutcomes(const Schema& schema, const Transitions& transitions,
                         Index individual_count, TrainOptions options, const Random& random,
                         const Context& context);

KYBERN_JSON_FIELDS(OutcomeModel, flags, reward_levels,
                   KYBERN_KEY(level_is_final, level_is_terminal), reward, reward_scaler,
                   reward_knee, KYBERN_KEY(final_offset, terminal_offset))
OutcomeModel RestoreOutcomes(const Json& json, const Encoder& encoder, Index latent_count);

// Evaluates an OutcomeModel with one ModelSample bound to each batch index.
class OutcomeEvaluator {
 public:
  OutcomeEvaluator(const OutcomeModel& model, const Schema& schema,
                   const std::vector<ModelSample>& model_samples, bool with_reward);

  // The rows of `transitions` are the state, the control input and the feature deltas. Those of
  // `outcomes` are the expected reward, each label's probability, and the termination probability.
  void Predict(ConstView transitions, View outcomes);

 private:
  const OutcomeModel& model_;
  Index binary_outcome_count_;
  std::optional<MlpEnsembleEvaluator> flags_;
  std::optional<MlpEnsembleEvaluator> reward_;
  Matrix probabilities_;
  Matrix rewards_;
};

}  // namespace kybern

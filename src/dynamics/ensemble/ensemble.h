#pragma once

#include "dynamics/feature_dynamics.h"

namespace kybern {

// The default dynamics model: a linear (ARX) prediction plus an ensemble of mixture density
// networks for its residual. The linear part leaves the networks' capacity to the nonlinearity. The
// mixture represents multimodal responses, such as a pulse that may or may not trigger a discharge.
class Ensemble : public FeatureDynamics {
 public:
  struct Parts {
    // A dense layer from the model inputs to the feature deltas.
    Matrix linear;
    // Per feature, the standard deviation of the linear residual, which scales the networks'
    // targets.
    Floats residual_units;
    MlpEnsemble mlp_ensemble;
    // For an adapted model: a subsample of the adaptation examples, one per row. Online adaptation
    // rehearses them to avoid forgetting.
    Matrix rehearsal_inputs = {};
    Matrix rehearsal_targets = {};

    // Returns the networks' targets, one example per row: the scaled residuals, then the first
    // label.
    Matrix Targets(const Transitions& transitions) const;
  };

  Ensemble(Common common, Parts parts)
      : FeatureDynamics(std::move(common)), parts_(std::move(parts)) {}

  const Parts& parts() const { return parts_; }
  std::string kind() const override { return "ensemble"; }
  Index member_count() const override { return parts_.mlp_ensemble.size(); }
  Index latent_count() const override { return parts_.mlp_ensemble.members.front().latents.cols(); }
  Json Save() const override;
  std::shared_ptr<const DynamicsModel> Adapt(const AdaptJob& job) const override;
  std::unique_ptr<DeltaPredictor> BindPredictor(
      const std::vector<ModelSample>& model_samples) const override;
  std::unique_ptr<OnlineAdapter> MakeOnlineAdapter(const Encoder& encoder, Index member_count,
                                                   Random random) const override;
  ConstView GetContextLatents() const override { return parts_.mlp_ensemble.members[0].latents; }
  std::shared_ptr<const DynamicsModel> TrainMultistep(const FittedModel& model,
                                                      const std::vector<EncodedEpisode>& episodes,
                                                      const AdaptJob& job) const override;

 private:
  Parts parts_;
};

enum class RolloutStage {
  kFit,
  // The data are from one individual, and the prior is centered on the current weights.
  kAdapt,
};

// Fine-tunes each ensemble member on the multistep free-run (simulation) error plus the one-step
// likelihood, by backpropagation through time. Keeps a member's result only if its held-out
// free-run error decreases. Returns a report, which gives the reason if training was skipped.
Json TrainForRollouts(const FittedModel& model, const std::vector<EncodedEpisode>& encoded_episodes,
                      const Transitions& transitions, RolloutStage stage, Index max_updates,
                      const Random& random, const Context& context, Ensemble& ensemble,
                      const CheckpointConfig& checkpoints = {});

// Calibrates the event rate. One-step maximum likelihood leaves small errors in the odds of
// entering and leaving an event, which compound over a rollout. Adds one offset to the logits of
// the event-labelled mixture components, so that free runs under the logged actions match the
// logged fraction of the first label. Stores the shifted `ensemble` in `model`, and returns the
// offset.
double CalibrateEvents(const Ensemble& ensemble,
                       const std::vector<EncodedEpisode>& encoded_episodes, const Context& context,
                       FittedModel& model);

}  // namespace kybern

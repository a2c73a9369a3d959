// The base class of dynamics models that predict feature deltas.
#pragma once

#include "dynamics/outcomes.h"
#include "dynamics/registry.h"

namespace kybern {

// Predicts feature deltas, with one ModelSample bound to each batch index.
class DeltaPredictor {
 public:
  virtual ~DeltaPredictor() = default;
  // Samples `feature_deltas` with `random`, or writes their means if `random` is null.
  virtual void Predict(ConstView model_inputs, Random* random, View feature_deltas) = 0;
};

class FeatureDynamics : public DynamicsModel {
 public:
  // The parts of a model other than its delta predictor.
  struct Common {
    OutcomeModel outcomes;
    // Per feature, the lower (row 0) and upper (row 1) bound of a rollout. They are slightly wider
    // than the data's range, which prevents divergence out of distribution.
    Matrix bounds;

    static Common Fit(const Encoder& encoder, const FitJob& job);
    // Adapts to a new individual, with `latent_count` posterior samples. A single one is the mean.
    Common Adapt(const AdaptJob& job, Index latent_count) const;
    static Common Restore(const Json& json, const Encoder& encoder, Index latent_count);
  };

  explicit FeatureDynamics(Common common) : common_(std::move(common)) {}

  const Common& common() const { return common_; }
  Json Save() const override;
  std::unique_ptr<BatchDynamics> Bind(const Encoder& encoder,
                                      const std::vector<ModelSample>& model_samples,
                                      const BatchDynamicsOptions& options) const override;
  virtual std::unique_ptr<DeltaPredictor> BindPredictor(
      const std::vector<ModelSample>& model_samples) const = 0;

 private:
  Common common_;
};

}  // namespace kybern

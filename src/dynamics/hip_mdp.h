// The shared parts of the hidden-parameter MDP (HiP-MDP) models, bnn and gp (Killian et al. 2017).
#pragma once

#include "dynamics/feature_dynamics.h"

namespace kybern {

// The individuals' latents (hidden parameters), and how they enter the prediction.
struct Latents {
  // One column per latent index. It has no rows with `--latent none`.
  Matrix values;
  // If true, the latent weights a sum of basis functions. Otherwise it is a model input.
  bool linear = false;

  // Initializes the latents close together, so that they separate only as far as the data require.
  static Latents Start(const FitOptions& options, Index individual_count, Random& random);
  static Latents Restore(const Json& json, Index latent_count);
  Json Save() const;

  Index size() const { return values.rows(); }
  // Returns one column per model sample.
  Matrix Gather(const std::vector<ModelSample>& model_samples) const;
};

// A posterior over the function T in s' - s = T(s, a, w) + noise. Its members are fixed samples.
class DeltaModel {
 public:
  virtual ~DeltaModel() = default;

  virtual std::string kind() const = 0;
  virtual Index member_count() const = 0;
  virtual const Latents& latents() const = 0;
  virtual Json Save() const = 0;
  // The result has one latent, the maximum a posteriori estimate.
  virtual std::shared_ptr<const DeltaModel> Adapt(const AdaptJob& job) const = 0;
  virtual std::unique_ptr<DeltaPredictor> Bind(
      const std::vector<ModelSample>& model_samples) const = 0;

  // Returns `member`'s mean deltas for `transitions`: features x transitions.
  Matrix PredictMean(const Transitions& transitions, Index member) const;
  // Returns the residuals of the members' mean prediction, in change units: transitions x features.
  virtual Matrix ComputeResiduals(const Transitions& transitions) const;
  // Returns the root mean square of the residuals.
  double ComputeRmse(const Transitions& transitions) const;

 protected:
  // Returns the training latent with the lowest error on `transitions`. The likelihood is
  // multimodal, so optimization starts from this latent.
  Latents FindNearestLatent(Transitions transitions) const;
};

struct DeltaFitJob {
  const Transitions& transitions;
  Index individual_count;
  const FitOptions& options;
  Random random;
  const Context& context;
  Json& report;
  CheckpointConfig checkpoints = {};
};

using DeltaFitter = std::shared_ptr<const DeltaModel> (*)(const DeltaFitJob&);
std::shared_ptr<const DeltaModel> FitBnnDeltaModel(const DeltaFitJob& job);
std::shared_ptr<const DeltaModel> FitGpDeltaModel(const DeltaFitJob& job);

// Returns the transitions whose index satisfies `predicate`.
Transitions SelectTransitions(const Transitions& transitions,
                              const std::function<bool(Index)>& predicate);
// Returns at most `max_count` evenly spaced transitions.
inline Transitions SubsampleTransitions(const Transitions& all, Index max_count) {
  return SelectTransitions(
      all, [stride = 1 + all.size() / max_count](Index i) { return i % stride == 0; });
}

// Adds Gaussian noise with standard deviation `noises[row]` to each row, unless `random` is null.
void AddDeltaNoise(std::span<const float> noises, Random* random, Floats& scratch, View deltas);

class HipMdp : public FeatureDynamics {
 public:
  HipMdp(Common common, std::shared_ptr<const DeltaModel> delta_model)
      : FeatureDynamics(std::move(common)), delta_model_(std::move(delta_model)) {}
  template <DeltaFitter kFitDeltaModel>
  static void Fit(const FitJob& job, FittedModel& model) {
    auto delta_model = kFitDeltaModel({job.transitions, job.individual_count(), job.options,
                                       job.random.Fork("dynamics"), job.context, job.result.details,
                                       job.train.checkpoints});
    model.dynamics =
        std::make_shared<HipMdp>(Common::Fit(model.encoder, job), std::move(delta_model));
  }

  const DeltaModel* GetDeltaModel() const override { return delta_model_.get(); }
  std::string kind() const override { return delta_model_->kind(); }
  Index member_count() const override { return delta_model_->member_count(); }
  Index latent_count() const override { return delta_model_->latents().values.cols(); }
  Json Save() const override;
  std::shared_ptr<const DynamicsModel> Adapt(const AdaptJob& job) const override;
  std::unique_ptr<DeltaPredictor> BindPredictor(
      const std::vector<ModelSample>& model_samples) const override {
    return delta_model_->Bind(model_samples);
  }

 private:
  std::shared_ptr<const DeltaModel> delta_model_;
};

}  // namespace kybern

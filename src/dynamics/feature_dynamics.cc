#include "dynamics/feature_dynamics.h"

namespace kybern {
namespace {

constexpr float kBoundMarginFraction = 0.25F;

class FeatureBatchDynamics : public BatchDynamics {
 public:
  FeatureBatchDynamics(const FeatureDynamics& dynamics, const Encoder& encoder,
                       const std::vector<ModelSample>& model_samples,
                       const BatchDynamicsOptions& options)
      : encoder_(encoder),
        bounds_(dynamics.common().bounds),
        noisy_(options.noisy),
        predictor_(dynamics.BindPredictor(model_samples)),
        outcomes_(dynamics.common().outcomes, encoder.schema, model_samples, options.with_reward),
        next_(encoder.extractor.size(), std::ssize(model_samples)) {}

  void Step(Rollouts& rollouts, Random& random) override {
    const View feature_deltas = rollouts.feature_deltas();
    predictor_->Predict(rollouts.model_inputs(), noisy_ ? &random : nullptr, feature_deltas);
    const ConstView present = encoder_.embedding.GetPresentFeatures(rollouts.embedding_state);
    for (Index f = 0; f < next_.rows(); ++f) {
      const float unit = encoder_.change_units[f];
      const float* from = present[f];
      float* change = feature_deltas[f];
      float* to = next_[f];
      if (encoder_.extractor.is_angle(f)) {
        for (Index i = 0; i < feature_deltas.cols; ++i)
          to[i] = WrapAngle(from[i] + unit * change[i]);
        continue;
      }
      const float low = bounds_[0][f];
      const float high = bounds_[1][f];
      for (Index i = 0; i < feature_deltas.cols; ++i) {
        const float unbounded = from[i] + unit * change[i];
        const float lower_bounded = unbounded > low ? unbounded : low;
        to[i] = lower_bounded < high ? lower_bounded : high;
        change[i] = (to[i] - from[i]) / unit;
      }
    }
    outcomes_.Predict(rollouts.transitions, rollouts.outcomes);
    encoder_.embedding.Advance(rollouts.control_input(), next_, rollouts.embedding_state);
    encoder_.embedding.Project(rollouts.embedding_state, rollouts.state());
  }

  void PredictOutcomes(ConstView transitions, View outcomes) override {
    outcomes_.Predict(transitions, outcomes);
  }

 private:
  const Encoder& encoder_;
  const Matrix& bounds_;
  bool noisy_;
  std::unique_ptr<DeltaPredictor> predictor_;
  OutcomeEvaluator outcomes_;
  Matrix next_;
};

}  // namespace

Rollouts::Rollouts(const Encoder& encoder, Index batch_size)
    : state_size(encoder.embedding.state_size()),
      control_input_size(encoder.embedding.control_input_size()),
      embedding_state(encoder.embedding.embedding_state_size(), batch_size),
      transitions(state_size + control_input_size + encoder.extractor.size(), batch_size),
      outcomes(std::ssize(encoder.schema.labels) + 2, batch_size) {}

FeatureDynamics::Common FeatureDynamics::Common::Fit(const Encoder& encoder, const FitJob& job) {
  Matrix bounds(2, encoder.extractor.size());
  for (Index f = 0; f < bounds.cols(); ++f) {
    Moments moments;
    moments.Add(0);
    for (const EncodedEpisode& encoded : job.encoded_episodes)
      moments.AddAll(encoded.features.Row(f));
    const double margin = kBoundMarginFraction * (moments.high() - moments.low());
    bounds[0][f] = moments.low() - margin;
    bounds[1][f] = moments.high() + margin;
  }
  return {FitOutcomes(encoder.schema, job.transitions, job.individual_count(), job.train,
                      job.random.Fork("outcomes"), job.context),
          bounds};
}

FeatureDynamics::Common FeatureDynamics::Common::Restore(const Json& json, const Encoder& encoder,
                                                         Index latent_count) {
  Common common{RestoreOutcomes(json.at("outcomes"), encoder, latent_count), json.at("bounds")};
  Require(common.bounds.rows() == 2 && common.bounds.cols() == encoder.extractor.size(),
          "the bounds do not match the features");
  return common;
}

Json FeatureDynamics::Save() const {
  return {{"outcomes", common_.outcomes}, {"bounds", common_.bounds}};
}

std::unique_ptr<BatchDynamics> FeatureDynamics::Bind(const Encoder& encoder,
                                                     const std::vector<ModelSample>& model_samples,
                                                     const BatchDynamicsOptions& options) const {
  return std::make_unique<FeatureBatchDynamics>(*this, encoder, model_samples, options);
}

}  // namespace kybern

#include "dynamics/ensemble/ensemble.h"

#include "core/ridge.h"

namespace kybern {
namespace {

class EnsemblePredictor : public DeltaPredictor {
 public:
  EnsemblePredictor(const Ensemble::Parts& parts, const std::vector<ModelSample>& model_samples)
      : parts_(parts),
        evaluator_(parts.mlp_ensemble, model_samples),
        residuals_(parts.linear.cols(), std::ssize(model_samples)),
        normals_(residuals_),
        uniforms_(model_samples.size()) {}

  void Predict(ConstView model_inputs, Random* random, View feature_deltas) override {
    if (random == nullptr) {
      evaluator_.PredictMean(model_inputs, residuals_);
    } else {
      FillUniform(random->DrawBits(), uniforms_);
      for (Index f = 0; f < normals_.rows(); ++f) FillNormal(random->DrawBits(), normals_.Row(f));
      evaluator_.Forward(model_inputs, [&](ConstView outputs, Index first) {
        SampleHead(parts_.mlp_ensemble.head, outputs, &uniforms_[first],
                   normals_.Cols(first, outputs.cols), residuals_.Cols(first, outputs.cols));
      });
    }
    DenseForward(parts_.linear, model_inputs, Activation::kNone, feature_deltas);
    for (Index f = 0; f < feature_deltas.rows; ++f) {
      const float unit = parts_.residual_units[f];
      const float* residual = residuals_[f];
      float* change = feature_deltas[f];
      for (Index i = 0; i < feature_deltas.cols; ++i) change[i] += unit * residual[i];
    }
  }

 private:
  const Ensemble::Parts& parts_;
  MlpEnsembleEvaluator evaluator_;
  Matrix residuals_;
  Matrix normals_;
  Floats uniforms_;
};

Ensemble::Parts FitParts(const FitJob& job) {
  const Transitions& transitions = job.transitions;
  const Index modes = job.options.modes.value_or(MixtureDensityHead::kMaxComponentCount);
  Ensemble::Parts parts;
  parts.linear =
      Ridge(transitions.model_inputs(), transitions.feature_deltas(), transitions.Folds(4))
          .SolveWeights();
  parts.residual_units.assign(transitions.feature_size, 1);
  Matrix residuals = parts.Targets(transitions);
  for (Index f = 0; f < transitions.feature_size; ++f) {
    Moments moments;
    for (Index i = 0; i < residuals.rows(); ++i) moments.Add(residuals[i][f]);
    const float unit = parts.residual_units[f] = std::max(moments.standard_deviation(), 1e-5);
    for (Index i = 0; i < residuals.rows(); ++i) residuals[i][f] /= unit;
  }
  const MixtureDensityHead head{modes, transitions.feature_size, 0,
                                transitions.label_size > 0 ? modes / 2 : 0};
  TrainedMlpEnsemble trained = TrainMlpEnsemble(
      {transitions.model_inputs(), residuals.Cols(0, head.target_count()), transitions.origins,
       job.individual_count()},
      head, job.train, job.random.Fork("dynamics"), job.context, "Fitting the dynamics");
  parts.mlp_ensemble = std::move(trained.mlp_ensemble);
  job.result.details["members"] = trained.reports;
  return parts;
}

void FitEnsemble(const FitJob& job, FittedModel& model) {
  Ensemble::Parts parts = FitParts(job);
  Ensemble ensemble(Ensemble::Common::Fit(model.encoder, job), std::move(parts));
  // A multistep update costs about 15 one-step updates.
  job.result.details["rollouts"] = TrainForRollouts(
      model, job.encoded_episodes, job.transitions, RolloutStage::kFit, job.train.max_updates / 15,
      job.random.Fork("rollouts"), job.context, ensemble, job.train.checkpoints);
  model.dynamics = std::make_shared<Ensemble>(ensemble);
  job.result.details["event_odds_shift"] =
      CalibrateEvents(ensemble, job.encoded_episodes, job.context, model);
}

RestoredDynamics RestoreEnsemble(const Json& json, const Encoder& encoder, Index latent_count) {
  const Index input_size = encoder.embedding.state_size() + encoder.embedding.control_input_size();
  const Index feature_count = encoder.extractor.size();
  Ensemble::Parts parts{json.at("linear"), json.at("residual_units"), json.at("committee")};
  ValidateMlpEnsemble(parts.mlp_ensemble, input_size, latent_count);
  Require(parts.linear.rows() == input_size + 1 && parts.linear.cols() == feature_count &&
              std::ssize(parts.residual_units) == feature_count && !parts.mlp_ensemble.empty() &&
              parts.mlp_ensemble.head.value_count == feature_count,
          "the ensemble does not match the embedding");
  if (json.contains("recalled_causes")) {
    json.at("recalled_causes").get_to(parts.rehearsal_inputs);
    json.at("recalled_targets").get_to(parts.rehearsal_targets);
    Require(parts.rehearsal_inputs.cols() == input_size &&
                parts.rehearsal_targets.cols() == feature_count + 1 &&
                parts.rehearsal_targets.rows() == parts.rehearsal_inputs.rows(),
            "the recalled examples do not match the embedding");
  }
  return std::make_shared<Ensemble>(Ensemble::Common::Restore(json, encoder, latent_count),
                                    std::move(parts));
}

}  // namespace

const ModelFamily kEnsembleFamily{"ensemble", FitEnsemble, RestoreEnsemble};

Matrix Ensemble::Parts::Targets(const Transitions& transitions) const {
  const Index feature_count = transitions.feature_size;
  Matrix targets(transitions.size(), feature_count + 1);
  Copy(transitions.feature_deltas(), targets);
  Copy(transitions.outcomes().Cols(1, 1), targets.Cols(feature_count, 1));
  const ConstView model_inputs = transitions.model_inputs();
  for (Index i = 0; i < targets.rows(); ++i) {
    for (Index row = 0; row <= model_inputs.cols; ++row) {
      const float regressor = row < model_inputs.cols ? model_inputs[i][row] : 1;
      for (Index f = 0; f < feature_count; ++f) targets[i][f] -= regressor * linear[row][f];
    }
    for (Index f = 0; f < feature_count; ++f) targets[i][f] /= residual_units[f];
  }
  return targets;
}

Json Ensemble::Save() const {
  Json json = FeatureDynamics::Save();
  json["linear"] = parts_.linear;
  json["residual_units"] = parts_.residual_units;
  json["committee"] = parts_.mlp_ensemble;
  if (parts_.rehearsal_inputs.rows() > 0) {
    json["recalled_causes"] = parts_.rehearsal_inputs;
    json["recalled_targets"] = parts_.rehearsal_targets;
  }
  return json;
}

std::unique_ptr<DeltaPredictor> Ensemble::BindPredictor(
    const std::vector<ModelSample>& model_samples) const {
  return std::make_unique<EnsemblePredictor>(parts_, model_samples);
}

}  // namespace kybern

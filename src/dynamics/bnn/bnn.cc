// The Bayesian neural network (BNN) dynamics model of Killian et al. 2017.
#include "dynamics/bnn/bnn_training.h"
#include "nn/posterior_mean.h"

namespace kybern {
namespace {

struct BnnFineTuning {
  // The prior standard deviation of an individual's weights around the population's.
  float drift;
  float rate;
};

// If a latent explains most individual variation, a wider prior only causes forgetting.
constexpr BnnFineTuning kFineTuningWithLatent{0.02F, 1e-3F};
constexpr BnnFineTuning kFineTuningWithoutLatent{0.1F, 4e-3F};

struct BnnParts {
  WeightPosterior posterior;
  Latents latents;
  // See MlpEnsemble::input_bounds.
  Matrix input_bounds;
  float alpha;
  Index weight_samples;
  Index members;
  // If nonzero, a noisy step averages this many new weight samples and ignores the member index.
  Index mean_of;
};

class BnnPredictor : public DeltaPredictor {
 public:
  BnnPredictor(const BnnParts& parts, const MlpEnsemble& sampled_networks,
               const std::vector<ModelSample>& model_samples)
      : parts_(parts),
        evaluator_(sampled_networks, model_samples),
        latents_(parts.latents.Gather(model_samples)) {
    for (const float log_noise : parts.posterior.log_noises())
      noises_.push_back(std::exp(log_noise));
    if (parts.mean_of == 0) return;
    mean_.emplace(parts.posterior, parts.mean_of);
    inputs_ = Matrix(parts.posterior.shape.input_count(), latents_.cols());
    outputs_ = Matrix(parts.posterior.shape.output_count(), latents_.cols());
    if (!parts.latents.linear) Copy(latents_, inputs_);
  }

  void Predict(ConstView model_inputs, Random* random, View feature_deltas) override {
    const auto write_deltas = [&](ConstView outputs, Index first) {
      const View to = feature_deltas.Cols(first, outputs.cols);
      if (parts_.latents.linear) {
        MixBases(outputs, latents_.Cols(first, outputs.cols), to);
      } else {
        Copy(outputs, to);
      }
    };
    if (mean_ && random != nullptr) {
      ClampRows(model_inputs, parts_.input_bounds,
                inputs_.Rows(inputs_.rows() - model_inputs.rows, model_inputs.rows));
      mean_->Forward(inputs_, *random, outputs_);
      write_deltas(outputs_, 0);
    } else {
      evaluator_.Forward(model_inputs, write_deltas);
    }
    AddDeltaNoise(noises_, random, normals_, feature_deltas);
  }

 private:
  const BnnParts& parts_;
  MlpEnsembleEvaluator evaluator_;
  Matrix latents_;
  std::optional<PosteriorMean> mean_;
  Matrix inputs_;
  Matrix outputs_;
  Floats noises_;
  Floats normals_;
};

class Bnn : public DeltaModel {
 public:
  explicit Bnn(BnnParts parts) : parts_(std::move(parts)) {
    sampled_networks_.input_bounds = parts_.input_bounds;
    const Matrix& values = parts_.latents.values;
    Random random(0);
    for (Index member = 0; member < parts_.members; ++member) {
      sampled_networks_.members.push_back(
          {parts_.posterior.Draw(random),
           parts_.latents.linear ? Matrix(0, values.cols()) : values});
    }
  }

  std::string kind() const override { return "bnn"; }
  Index member_count() const override { return parts_.members; }
  const Latents& latents() const override { return parts_.latents; }

  Json Save() const override {
    const WeightPosterior& posterior = parts_.posterior;
    const auto to_floats = [](std::span<const float> part) {
      return Floats(part.begin(), part.end());
    };
    return {{"means", Network{posterior.shape, to_floats(posterior.means())}},
            {"log_spreads", to_floats(posterior.log_scales())},
            {"log_noises", to_floats(posterior.log_noises())},
            {"latents", parts_.latents.Save()},
            {"input_bounds", parts_.input_bounds},
            {"alpha", parts_.alpha},
            {"weight_samples", parts_.weight_samples},
            {"members", parts_.members},
            {"mean_of", parts_.mean_of}};
  }

  std::shared_ptr<const DeltaModel> Adapt(const AdaptJob& job) const override {
    const BnnFineTuning fine_tuning =
        latents().size() > 0 ? kFineTuningWithLatent : kFineTuningWithoutLatent;
    BnnParts adapted = parts_;
    adapted.latents = FindNearestLatent(job.transitions);
    ExpandInputBounds(job.transitions.model_inputs(), adapted.input_bounds);
    BnnTraining training{.alpha = adapted.alpha,
                         .weight_samples = adapted.weight_samples,
                         .updates = 400,
                         .latent_rate = 0.03F,
                         .forbids_widening = true};
    const auto train = [&](const std::string& task) {
      job.result.details["energy"] =
          TrainBnn(job.transitions, MakePopulationPrior(fine_tuning.drift), training,
                   job.random.Fork(task), job.context, task, adapted.posterior, adapted.latents);
    };
    if (adapted.latents.size() > 0) train("Fitting the latent");
    if (job.refine) {
      training.updates = std::clamp<Index>(job.transitions.size(), 1500, 10'000);
      training.mean_rate = fine_tuning.rate;
      // This rate applies to log scales, and one individual may be far less noisy than the
      // population.
      training.deviation_rate = 1e-2F;
      training.latent_rate = 1e-3F;
      train("Refining the network");
    }
    return std::make_shared<Bnn>(std::move(adapted));
  }

  std::unique_ptr<DeltaPredictor> Bind(
      const std::vector<ModelSample>& model_samples) const override {
    return std::make_unique<BnnPredictor>(parts_, sampled_networks_, model_samples);
  }

 private:
  // Returns the posterior, widened by `drift`, as the prior for fine-tuning. It replaces the
  // population's training data, which are not stored.
  WeightPrior MakePopulationPrior(float drift) const {
    const std::span<const float> means = parts_.posterior.means();
    WeightPrior prior{{means.begin(), means.end()}, {}};
    for (const float log_spread : parts_.posterior.log_scales()) {
      prior.precisions.push_back(1 / (std::exp(2 * log_spread) + drift * drift));
    }
    return prior;
  }

  BnnParts parts_;
  MlpEnsemble sampled_networks_;
};

}  // namespace

std::shared_ptr<const DeltaModel> FitBnnDeltaModel(const DeltaFitJob& job) {
  constexpr float kInitialLogDeviation = -6;
  constexpr float kInitialLogNoise = -1;
  const FitOptions& options = job.options;
  const Transitions& transitions = job.transitions;
  BnnTraining training{
      .alpha = static_cast<float>(options.alpha),
      .updates = options.max_updates.value_or(std::clamp<Index>(transitions.size(), 4000, 60'000)),
      .mean_rate = 4e-3F,
      .deviation_rate = 4e-3F,
      .latent_rate = 2e-3F,
      .checkpoints = job.checkpoints};
  training.weight_samples = options.weight_samples.value_or(training.weight_samples);
  RequireWithin("--alpha", options.alpha, 1e-4, 1);
  RequireWithin("--weight-samples", training.weight_samples, 1, 1000);
  RequireWithin("--mean-of", options.mean_of.value_or(1), 1, 1000);

  Random random = job.random;
  Latents latents = Latents::Start(options, job.individual_count, random);
  const Index feature_count = transitions.feature_size;
  Network start = InitializeNetwork(
      MakeMlpArchitecture(transitions.model_input_size() + (latents.linear ? 0 : latents.size()),
                          MakeTrainOptions(options).hidden,
                          feature_count * (latents.linear ? latents.size() : 1)),
      random);
  WeightPosterior posterior{std::move(start.shape), std::move(start.parameters)};
  const Index weight_count = posterior.weight_count();
  posterior.parameters.resize(2 * weight_count, kInitialLogDeviation);
  posterior.parameters.resize(2 * weight_count + feature_count, kInitialLogNoise);
  const double energy =
      TrainBnn(transitions, WeightPrior::MakeStandardNormal(weight_count), training, random,
               job.context, "Fitting the dynamics", posterior, latents);
  job.report["bnn"] = {{"alpha", options.alpha},
                       {"weight_samples", training.weight_samples},
                       {"updates", training.updates},
                       {"energy", energy}};

  return std::make_shared<Bnn>(BnnParts{
      std::move(posterior), std::move(latents), ComputeInputBounds(transitions.model_inputs()),
      training.alpha, training.weight_samples, options.members, options.mean_of.value_or(0)});
}

namespace {

RestoredDynamics RestoreBnn(const Json& json, const Encoder& encoder, Index latent_count) {
  const Network means = json.at("means");
  const Floats log_scales = json.at("log_spreads");
  const Floats log_noises = json.at("log_noises");
  BnnParts parts{
      {means.shape, means.parameters}, Latents::Restore(json.at("latents"), latent_count),
      json.at("input_bounds"),         json.at("alpha"),
      json.at("weight_samples"),       json.at("members"),
      json.value("mean_of", 0)};
  const Index input_size = encoder.embedding.state_size() + encoder.embedding.control_input_size();
  const Index feature_count = encoder.extractor.size();
  const Latents& latents = parts.latents;
  Require(log_scales.size() == means.parameters.size() && std::ssize(log_noises) == feature_count &&
              means.shape.input_count() == input_size + (latents.linear ? 0 : latents.size()) &&
              means.shape.output_count() == feature_count * (latents.linear ? latents.size() : 1) &&
              parts.input_bounds.rows() == 2 && parts.input_bounds.cols() == input_size,
          "the Bayesian network does not match the embedding");
  Require(parts.alpha > 0 && parts.alpha <= 1 && parts.weight_samples >= 1 &&
              parts.weight_samples <= 1000 && parts.members >= 1 && parts.members <= 32 &&
              parts.mean_of >= 0 && parts.mean_of <= 1000,
          "the Bayesian network's settings are out of range");
  Floats& parameters = parts.posterior.parameters;
  parameters.insert(parameters.end(), log_scales.begin(), log_scales.end());
  parameters.insert(parameters.end(), log_noises.begin(), log_noises.end());
  return std::make_shared<HipMdp>(HipMdp::Common::Restore(json, encoder, latent_count),
                                  std::make_shared<Bnn>(std::move(parts)));
}

}  // namespace

const ModelFamily kBnnFamily{.name = "bnn",
                             .fit = HipMdp::Fit<FitBnnDeltaModel>,
                             .restore = RestoreBnn,
                             .supports_linear_latent = true};

}  // namespace kybern

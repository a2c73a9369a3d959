// Hidden-parameter MDPs with Gaussian processes: the original of Doshi-Velez and Konidaris 2016,
// and the one with embedded latents of Killian et al. 2017.

#include "dynamics/gp/gp_training.h"
#include "nn/adam.h"

namespace kybern {
namespace {

constexpr Index kMaxPseudoInputCount = 4000;
constexpr Index kAdaptationPseudoInputCount = 50;

struct GpParts {
  // A feature's delta is the sum of its terms. Terms added by adaptation have no latent rows.
  std::vector<GpTerm> terms;
  Latents latents;
  Floats noises;
  Index members;
};

// Serializes in double precision, because the weights are large and mostly cancel.
Json StoreDoubles(const Eigen::MatrixXd& matrix) {
  return {{"rows", matrix.rows()},
          {"values", std::vector<double>(matrix.data(), matrix.data() + matrix.size())}};
}

Eigen::MatrixXd RestoreDoubles(const Json& json) {
  const Index rows = json.at("rows");
  const std::vector<double> values = json.at("values");
  Require(rows > 0 && !values.empty() && std::ssize(values) % rows == 0,
          "a matrix's value count is not a positive multiple of its rows");
  return Eigen::Map<const Eigen::MatrixXd>(values.data(), rows, std::ssize(values) / rows);
}

class GpPredictor : public DeltaPredictor {
 public:
  GpPredictor(const GpParts& parts, const std::vector<ModelSample>& model_samples)
      : parts_(parts),
        model_samples_(model_samples),
        latents_(parts.latents.Gather(model_samples)) {}

  void Predict(ConstView model_inputs, Random* random, View feature_deltas) override {
    constexpr Index kBlockSize = 64;
    Fill(feature_deltas, 0);
    for (Index first = 0; first < model_inputs.cols; first += kBlockSize) {
      Eigen::MatrixXd points(latents_.rows() + model_inputs.rows,
                             std::min(kBlockSize, model_inputs.cols - first));
      for (Index row = 0; row < points.rows(); ++row) {
        const float* from =
            row < latents_.rows() ? latents_[row] : model_inputs[row - latents_.rows()];
        for (Index i = 0; i < points.cols(); ++i) points(row, i) = from[first + i];
      }
      for (const GpTerm& term : parts_.terms) {
        const Eigen::MatrixXd covariances = term.kernel.ComputeCovariance(
            term.pseudo_inputs, points.bottomRows(term.pseudo_inputs.rows()));
        for (Index i = 0; i < points.cols(); ++i) {
          feature_deltas[term.feature][first + i] += covariances.col(i).dot(
              term.weights.col(model_samples_[first + i].member % parts_.members));
        }
      }
    }
    AddDeltaNoise(parts_.noises, random, normals_, feature_deltas);
  }

 private:
  const GpParts& parts_;
  std::vector<ModelSample> model_samples_;
  Matrix latents_;
  Floats normals_;
};

class Gp : public DeltaModel {
 public:
  explicit Gp(GpParts parts) : parts_(std::move(parts)) {}

  // Returns a model whose noise is the RMS residual on `transitions`.
  static std::shared_ptr<const DeltaModel> MakeCalibrated(GpParts parts,
                                                          const Transitions& transitions) {
    auto model = std::make_shared<Gp>(std::move(parts));
    const Matrix residuals = model->ComputeResiduals(transitions);
    for (Index f = 0; f < residuals.cols(); ++f) {
      Moments squares;
      for (Index i = 0; i < residuals.rows(); ++i) squares.Add(residuals[i][f] * residuals[i][f]);
      if (squares.count() > 0) model->parts_.noises[f] = std::sqrt(squares.mean());
    }
    return model;
  }

  std::string kind() const override { return "gp"; }
  Index member_count() const override { return parts_.members; }
  const Latents& latents() const override { return parts_.latents; }

  Json Save() const override {
    Json terms = Json::array();
    for (const GpTerm& term : parts_.terms) {
      terms.push_back({{"feature", term.feature},
                       {"kernel", StoreDoubles(term.kernel.logs)},
                       {"pseudo_inputs", StoreDoubles(term.pseudo_inputs)},
                       {"weights", StoreDoubles(term.weights)}});
    }
    return {{"terms", terms},
            {"latents", parts_.latents.Save()},
            {"noises", parts_.noises},
            {"members", parts_.members}};
  }

  std::shared_ptr<const DeltaModel> Adapt(const AdaptJob& job) const override {
    Gp adapted = *this;
    adapted.parts_.latents = FindNearestLatent(job.transitions);
    if (latents().size() > 0) adapted.FitLatent(job.transitions);
    if (!job.refine) return std::make_shared<Gp>(std::move(adapted));
    Latents no_latents{Matrix(0, 1)};
    for (GpTerm& term : TrainGp(job.transitions, adapted.ComputeResiduals(job.transitions),
                                {kAdaptationPseudoInputCount, member_count()}, job.random,
                                job.context, "Refining the processes", no_latents)) {
      adapted.parts_.terms.push_back(std::move(term));
    }
    return MakeCalibrated(std::move(adapted.parts_), job.transitions);
  }

  std::unique_ptr<DeltaPredictor> Bind(
      const std::vector<ModelSample>& model_samples) const override {
    return std::make_unique<GpPredictor>(parts_, model_samples);
  }

 private:
  // Finds the maximum a posteriori (MAP) latent by gradient descent. The latent has few dimensions,
  // so central differences are affordable, and they work for both kernels.
  void FitLatent(const Transitions& transitions) {
    constexpr Index kUpdateCount = 60;
    constexpr float kRate = 0.05F;
    constexpr float kDifferenceStep = 0.01F;
    const Transitions subset = SubsampleTransitions(transitions, 300);
    Floats latent(latents().size());
    Floats gradient(latent.size());
    Copy(latents().values, AsColumn(latent));
    const auto compute_loss = [&](Index row, float offset) {
      Copy(AsColumn(latent), parts_.latents.values);
      const float perturbed = parts_.latents.values[row][0] += offset;
      const Matrix residuals = ComputeResiduals(subset);
      double loss = perturbed * perturbed / 2;
      for (Index i = 0; i < residuals.rows(); ++i) {
        for (Index f = 0; f < residuals.cols(); ++f) {
          const double scaled = residuals[i][f] / std::max(parts_.noises[f], 1e-3F);
          if (!std::isnan(scaled)) loss += scaled * scaled / 2;
        }
      }
      return loss;
    };
    Adam adam(std::ssize(latent), {});
    for (Index update = 0; update < kUpdateCount; ++update) {
      for (Index row = 0; row < std::ssize(latent); ++row) {
        gradient[row] = (compute_loss(row, kDifferenceStep) - compute_loss(row, -kDifferenceStep)) /
                        (2 * kDifferenceStep);
      }
      adam.set_rate(kRate * (1 - static_cast<float>(update) / kUpdateCount));
      adam.Step(gradient, 1, latent);
    }
    Copy(AsColumn(latent), parts_.latents.values);
  }

  Matrix ComputeResiduals(const Transitions& transitions) const override {
    // The members' mean is linear in their weights, so one pass gives it.
    GpParts mean = parts_;
    mean.members = 1;
    for (GpTerm& term : mean.terms) term.weights = term.weights.rowwise().mean().eval();
    return Gp(std::move(mean)).DeltaModel::ComputeResiduals(transitions);
  }

  GpParts parts_;
};

}  // namespace

std::shared_ptr<const DeltaModel> FitGpDeltaModel(const DeltaFitJob& job) {
  GpTraining training{.members = job.options.members};
  training.pseudo_inputs = job.options.pseudo_inputs.value_or(training.pseudo_inputs);
  RequireWithin("--pseudo-inputs", training.pseudo_inputs, 1, kMaxPseudoInputCount);
  Random random = job.random;
  GpParts parts{{},
                Latents::Start(job.options, job.individual_count, random),
                Floats(job.transitions.feature_size),
                training.members};
  parts.terms = TrainGp(job.transitions, job.transitions.feature_deltas(), training, random,
                        job.context, "Fitting the dynamics", parts.latents);
  Json& used = job.report["gp"]["pseudo_inputs"] = Json::array();
  for (const GpTerm& term : parts.terms) used.push_back(term.pseudo_inputs.cols());
  return Gp::MakeCalibrated(std::move(parts), job.transitions);
}

namespace {

RestoredDynamics RestoreGp(const Json& json, const Encoder& encoder, Index latent_count) {
  GpParts parts{{},
                Latents::Restore(json.at("latents"), latent_count),
                json.at("noises"),
                json.at("members")};
  const Index input_size = encoder.embedding.state_size() + encoder.embedding.control_input_size();
  const Index feature_count = encoder.extractor.size();
  Require(std::ssize(parts.noises) == feature_count && parts.members >= 1 && parts.members <= 32,
          "the Gaussian processes do not match the features");
  for (const Json& stored : json.at("terms")) {
    const Eigen::MatrixXd logs = RestoreDoubles(stored.at("kernel"));
    GpTerm& term = parts.terms.emplace_back();
    term.feature = stored.at("feature");
    term.kernel.logs = logs.col(0);
    term.pseudo_inputs = RestoreDoubles(stored.at("pseudo_inputs"));
    term.weights = RestoreDoubles(stored.at("weights"));
    const Index latent_rows = term.pseudo_inputs.rows() - input_size;
    Require(term.feature >= 0 && term.feature < feature_count &&
                (latent_rows == 0 || latent_rows == parts.latents.size()) &&
                logs.rows() == 2 + term.pseudo_inputs.rows() &&
                term.weights.rows() == term.pseudo_inputs.cols() &&
                term.weights.cols() == parts.members,
            "a Gaussian process does not match the embedding");
    term.kernel.linear_rows = parts.latents.linear ? latent_rows : 0;
  }
  return std::make_shared<HipMdp>(HipMdp::Common::Restore(json, encoder, latent_count),
                                  std::make_shared<Gp>(std::move(parts)));
}

}  // namespace

const ModelFamily kGpFamily{.name = "gp",
                            .fit = HipMdp::Fit<FitGpDeltaModel>,
                            .restore = RestoreGp,
                            .supports_linear_latent = true};

}  // namespace kybern

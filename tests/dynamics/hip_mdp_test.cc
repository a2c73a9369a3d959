#include <Eigen/Cholesky>

#include "core/kyb_file.h"
#include "core/parallel.h"
#include "core/serial.h"
#include "dynamics/bnn/bnn_training.h"
#include "dynamics/gp/sparse_gp.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

Eigen::MatrixXd SampleNormalPoints(Index rows, Index cols, Random& random) {
  Eigen::MatrixXd points(rows, cols);
  for (Index i = 0; i < points.size(); ++i) points(i) = random.DrawNormal();
  return points;
}

// The mean-field posterior has the exact means, and the inverse of the precision's diagonal as its
// variances (Bishop 2006, section 10.1.2).
TEST(Bnn, MatchesMeanFieldPosteriorOfLinearModelAtSmallAlpha) {
  constexpr Index kExamples = 40;
  Random random(2);
  Eigen::MatrixXd design = SampleNormalPoints(3, kExamples, random);
  design.row(1) += design.row(0);
  design.row(2).setOnes();
  const Eigen::VectorXd targets = design.transpose() * Eigen::Vector3d(1, -0.5, 0.3) +
                                  0.7 * SampleNormalPoints(kExamples, 1, random);
  Transitions data{2, 0, 1, 0, Matrix(kExamples, 3), std::vector<Transitions::Origin>(kExamples)};
  for (Index i = 0; i < kExamples; ++i) {
    std::ranges::copy(std::array{design(0, i), design(1, i), targets[i]}, data.table[i]);
  }
  WeightPosterior posterior{MakeMlpArchitecture(2, {}, 1), {0, 0, 0, -1, -1, -1, 0}};
  Latents no_latents{Matrix(0, 1)};
  TrainBnn(data, WeightPrior::MakeStandardNormal(3),
           {.alpha = 1e-3F,
            .weight_samples = 8,
            .updates = 30'000,
            .mean_rate = 2e-3F,
            .deviation_rate = 2e-3F},
           random, {}, "", posterior, no_latents);

  const double noise = std::exp(2 * posterior.log_noises()[0]);
  const Eigen::MatrixXd precision =
      design * design.transpose() / noise + Eigen::MatrixXd::Identity(3, 3);
  const Eigen::VectorXd means = precision.llt().solve(design * targets / noise);
  for (Index i = 0; i < 3; ++i) {
    EXPECT_NEAR(posterior.means()[i], means[i], 0.01);
    EXPECT_NEAR(std::exp(posterior.log_scales()[i]) * std::sqrt(precision(i, i)), 1, 0.03);
  }
}

struct GpCase {
  explicit GpCase(Index linear_rows) : kernel{0.3 * SampleNormalPoints(6, 1, random), linear_rows} {
    kernel.logs[1] = -1.5;
  }

  double Covariance(const Eigen::VectorXd& a, const Eigen::VectorXd& b) const {
    double product = kernel.linear_rows > 0 ? 0 : 1;
    double distance = 0;
    for (Index row = 0; row < a.size(); ++row) {
      const double gain = std::exp(2 * kernel.logs[2 + row]);
      if (row < kernel.linear_rows) {
        product += gain * a[row] * b[row];
      } else {
        distance += gain * std::pow(a[row] - b[row], 2);
      }
    }
    return product * std::exp(2 * kernel.logs[0] - distance / 2);
  }

  Random random{3};
  GpKernel kernel;
  Eigen::MatrixXd points = SampleNormalPoints(4, 30, random);
  Eigen::VectorXd targets = SampleNormalPoints(30, 1, random);
};

TEST(SparseGp, IsExactWhenEveryPointIsAPseudoInput) {
  for (const Index linear_rows : {0, 2}) {
    GpCase gp(linear_rows);
    const Index count = gp.points.cols();
    const auto compute_covariances = [&](const Eigen::VectorXd& point) {
      Eigen::VectorXd column(count);
      for (Index i = 0; i < count; ++i) column[i] = gp.Covariance(gp.points.col(i), point);
      return column;
    };
    Eigen::MatrixXd covariance =
        std::pow(gp.kernel.noise(), 2) * Eigen::MatrixXd::Identity(count, count);
    for (Index i = 0; i < count; ++i) covariance.col(i) += compute_covariances(gp.points.col(i));
    const Eigen::LLT<Eigen::MatrixXd> exact(covariance);

    const Eigen::MatrixXd pseudo_inputs = SelectPseudoInputs(gp.kernel, gp.points, 100);
    ASSERT_EQ(pseudo_inputs.cols(), count);
    const SparseGp sparse(gp.kernel, pseudo_inputs, gp.points, gp.targets);
    for (int query = 0; query < 10; ++query) {
      const Eigen::VectorXd point = SampleNormalPoints(4, 1, gp.random);
      const Eigen::VectorXd covariances = compute_covariances(point);
      EXPECT_NEAR(gp.kernel.ComputeCovariance(pseudo_inputs, point).col(0).dot(sparse.weights()),
                  covariances.dot(exact.solve(gp.targets)), 1e-5);
      EXPECT_NEAR(sparse.Variances(point)[0],
                  gp.Covariance(point, point) - covariances.dot(exact.solve(covariances)), 1e-5);
    }
    const Eigen::VectorXd covariances =
        gp.kernel.ComputeCovariance(pseudo_inputs, gp.points.col(0));
    Moments draws;
    for (int i = 0; i < 4000; ++i) draws.Add(covariances.dot(sparse.DrawWeights(gp.random)));
    EXPECT_NEAR(draws.standard_deviation() / std::sqrt(sparse.Variances(gp.points.col(0))[0]), 1,
                0.05);
  }
}

TEST(SparseGp, MarginalLikelihoodGradientMatchesFiniteDifferences) {
  for (const Index linear_rows : {0, 2}) {
    GpCase gp(linear_rows);
    const GpMarginalLikelihood likelihood(gp.kernel, gp.points, gp.targets);
    const auto differentiate = [&](double& variable) {
      variable += 1e-6;
      const double up = GpMarginalLikelihood(gp.kernel, gp.points, gp.targets).loss;
      variable -= 1e-6;
      return (up - likelihood.loss) / 1e-6;
    };
    for (Index i = 0; i < gp.kernel.logs.size(); ++i)
      EXPECT_NEAR(likelihood.hyperparameter_gradient[i], differentiate(gp.kernel.logs[i]), 1e-2);
    for (Index i = 0; i < gp.points.size(); ++i)
      EXPECT_NEAR(likelihood.point_gradient(i), differentiate(gp.points(i)), 1e-2);
  }
}

// Each individual has its own input gain, which may be negative.
Dataset MakeLogsWithGains(const std::vector<double>& gains, Index steps) {
  return MakeLogs(MakeSchema({MakeContinuousAction(-1, 1)}), std::ssize(gains), steps,
                  [&](Episode& episode, Random& random) {
                    float* x = episode.samples[0];
                    for (Index t = 0; t + 1 < steps; ++t) {
                      const float u = episode.actions[0][t] = random.DrawUniform(-1, 1);
                      x[t + 1] =
                          0.7 * x[t] + gains[episode.individual] * u + 0.02 * random.DrawNormal();
                    }
                    episode.samples[0][steps / 2] = kMissing;
                  });
}

double ComputeModelError(const FittedModel& model, const Dataset& logs) {
  return model.dynamics->GetDeltaModel()->ComputeRmse(
      CollectTransitions(model.encoder, model.encoder.EncodeEpisodes(logs), 10'000));
}

class EachHipMdp : public ::testing::TestWithParam<std::tuple<const char*, const char*>> {
 protected:
  static FittedModel Fit() {
    FitOptions options;
    std::tie(options.model, options.latent) = GetParam();
    options.delays = 1;
    options.averages_s.emplace();
    options.hidden = {24, 24};
    options.members = 2;
    return FitModel(MakeLogsWithGains({-1, -0.4, 0.2, 1}, 300), options, {});
  }
};

TEST_P(EachHipMdp, AdaptsToNewIndividualAndRoundTrips) {
  const FittedModel population = Fit();
  const Dataset first = MakeLogsWithGains({0.6}, 60);
  const Dataset later = MakeLogsWithGains({0.6}, 400);
  EXPECT_GT(ComputeModelError(population, later), 0.3);
  if (std::get<1>(GetParam()) == std::string("none")) {
    EXPECT_THAT([&] { AdaptModel(population, first, {false}, {}); }, ThrowsInputError("no latent"));
  } else {
    EXPECT_LT(ComputeModelError(AdaptModel(population, first, {false}, {}), later), 0.1);
  }
  const FittedModel adapted = AdaptModel(population, first, {}, {});
  EXPECT_LT(ComputeModelError(adapted, later), 0.2);

  const std::string bytes = EncodeKyb("model", adapted);
  Json stored;
  DecodeKyb(bytes, "model", "model", [&](const Json& json) { stored = json; });
  EXPECT_EQ(ComputeModelError(stored.get<FittedModel>(), later), ComputeModelError(adapted, later));
  for (const auto& entry : stored.at("dynamics").items()) {
    for (const Json& invalid : {Json(-1), Json(Floats(7)), Json(Matrix(3, 9))}) {
      Json corrupted = stored;
      corrupted["dynamics"][entry.key()] = invalid;
      EXPECT_ANY_THROW(corrupted.get<FittedModel>()) << entry.key();
    }
  }
  RunInTaskArena(
      1, [&] { EXPECT_TRUE(EncodeKyb("model", AdaptModel(Fit(), first, {}, {})) == bytes); });
}

INSTANTIATE_TEST_SUITE_P(Models, EachHipMdp,
                         ::testing::Combine(::testing::Values("bnn", "gp"),
                                            ::testing::Values("embedded", "linear", "none")));

}  // namespace
}  // namespace kybern::testing

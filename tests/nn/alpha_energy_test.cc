#include "nn/alpha_energy.h"

#include "nn/array_kernels.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

using Doubles = std::vector<double>;

// A small problem, with a float64 reference implementation of the energy.
struct EnergyCase {
  static constexpr Index kLatentSize = 2;
  static constexpr Index kInputCount = 3;
  static constexpr Index kTargetCount = 2;
  static constexpr Index kBatchSize = 19;
  static constexpr std::uint64_t kKey = 12345;

  EnergyCase(bool linear, float alpha) : options{alpha, 5, kBatchSize, 160, kLatentSize, linear} {
    Random random(1);
    const Network start =
        InitializeNetwork(MakeMlpArchitecture(kInputCount + (linear ? 0 : kLatentSize), {7, 5},
                                              kTargetCount * (linear ? kLatentSize : 1)),
                          random, 1);
    posterior = {start.shape, start.parameters};
    for (Index i = 0; i < posterior.weight_count(); ++i) {
      posterior.parameters.push_back(random.DrawUniform(-3, -1.5));
      prior.means.push_back(0.3 * random.DrawNormal());
      prior.precisions.push_back(random.DrawUniform(0.5, 2));
    }
    posterior.parameters.insert(posterior.parameters.end(), {-0.2F, 0.3F});
    inputs = NormalMatrix(kLatentSize + kInputCount, kBatchSize, random);
    targets = NormalMatrix(kTargetCount, kBatchSize, random);
    targets[1][4] = kMissing;
  }

  static double ComputeLogDensity(double x, double mean, double scale) {
    return -std::pow((x - mean) / scale, 2) / 2 - std::log(scale * std::sqrt(2 * std::numbers::pi));
  }

  Doubles Predict(const Doubles& weights, const double* latent, Index example) const {
    Doubles x(latent, latent + (options.linear ? 0 : kLatentSize));
    for (Index row = 0; row < kInputCount; ++row) x.push_back(inputs[kLatentSize + row][example]);
    const Architecture& shape = posterior.shape;
    for (Index layer = 0; layer < shape.layer_count(); ++layer) {
      const auto table = shape.GetWeights(weights.data(), layer);
      Doubles y(table[table.rows - 1], table[table.rows]);
      for (Index out = 0; out < table.cols; ++out) {
        for (Index in = 0; in + 1 < table.rows; ++in) y[out] += table[in][out] * x[in];
        const double gate = std::clamp(y[out] / 4 + 0.5, 0.0, 1.0);
        if (layer + 1 < shape.layer_count()) y[out] *= gate * gate * (3 - 2 * gate);
      }
      x = y;
    }
    if (!options.linear) return x;
    return {latent[0] * x[0] + latent[1] * x[2], latent[0] * x[1] + latent[1] * x[3]};
  }

  // `variables` holds the posterior's parameters, and then each example's latent.
  double ComputeEnergy(const Doubles& variables) const {
    const Index count = posterior.weight_count();
    Doubles means(kBatchSize);
    for (Index draw = 0; draw < options.draws; ++draw) {
      Floats normals(count);
      FillNormal(kKey + draw * AlphaEnergy::kKeyStride, normals);
      Doubles weights(count);
      double log_ratio = 0;
      for (Index i = 0; i < count; ++i) {
        const double scale = std::exp(variables[count + i]);
        weights[i] = variables[i] + scale * normals[i];
        log_ratio +=
            ComputeLogDensity(weights[i], variables[i], scale) -
            ComputeLogDensity(weights[i], prior.means[i], 1 / std::sqrt(prior.precisions[i]));
      }
      for (Index n = 0; n < kBatchSize; ++n) {
        const Doubles y =
            Predict(weights, &variables[2 * count + kTargetCount + n * kLatentSize], n);
        double log_likelihood = 0;
        for (Index f = 0; f < kTargetCount; ++f) {
          if (std::isnan(targets[f][n])) continue;
          log_likelihood +=
              ComputeLogDensity(targets[f][n], y[f], std::exp(variables[2 * count + f]));
        }
        means[n] += std::exp(options.alpha * (log_likelihood - log_ratio / options.examples)) /
                    options.draws;
      }
    }
    double energy = 0;
    for (const double mean : means)
      energy -= options.examples / (options.alpha * kBatchSize) * std::log(mean);
    return energy;
  }

  AlphaEnergy::Options options;
  WeightPosterior posterior;
  WeightPrior prior;
  Matrix inputs;
  Matrix targets;
};

TEST(AlphaEnergy, MatchesFloat64AndItsFiniteDifferences) {
  for (const bool linear : {false, true}) {
    for (const float alpha : {0.05F, 0.5F, 1.0F}) {
      const EnergyCase problem(linear, alpha);
      AlphaEnergy energy(problem.posterior, problem.prior, problem.options);
      const double value =
          energy.Evaluate(problem.posterior, problem.inputs, problem.targets, EnergyCase::kKey);
      Doubles variables(problem.posterior.parameters.begin(), problem.posterior.parameters.end());
      Doubles gradient(energy.gradient().begin(), energy.gradient().end());
      for (Index n = 0; n < EnergyCase::kBatchSize; ++n) {
        for (Index l = 0; l < EnergyCase::kLatentSize; ++l) {
          variables.push_back(problem.inputs[l][n]);
          gradient.push_back(energy.latent_gradient()[l][n]);
        }
      }
      EXPECT_NEAR(value / problem.ComputeEnergy(variables), 1, 1e-6);
      for (std::size_t i = 0; i < variables.size(); ++i) {
        constexpr double kEpsilon = 1e-6;
        Doubles up = variables;
        Doubles down = variables;
        up[i] += kEpsilon;
        down[i] -= kEpsilon;
        const double slope =
            (problem.ComputeEnergy(up) - problem.ComputeEnergy(down)) / (2 * kEpsilon);
        ASSERT_NEAR(gradient[i], slope, 1e-4 * (1 + std::abs(slope))) << i << " at alpha " << alpha;
      }
    }
  }
}

TEST(AlphaEnergy, SumsItsDrawsOverThreads) {
  EnergyCase problem(false, 0.5F);
  problem.options.draws = 1200;
  AlphaEnergy energy(problem.posterior, problem.prior, problem.options);
  energy.Evaluate(problem.posterior, problem.inputs, problem.targets, EnergyCase::kKey);
  Doubles up(problem.posterior.parameters.begin(), problem.posterior.parameters.end());
  const std::size_t first_latent = up.size();
  for (Index n = 0; n < EnergyCase::kBatchSize; ++n) {
    for (Index l = 0; l < EnergyCase::kLatentSize; ++l) up.push_back(problem.inputs[l][n]);
  }
  for (const auto& [i, gradient] : {std::pair(std::size_t{3}, energy.gradient()[3]),
                                    std::pair(first_latent, energy.latent_gradient()[0][0])}) {
    const Doubles down = up;
    up[i] += 1e-6;
    const double slope = (problem.ComputeEnergy(up) - problem.ComputeEnergy(down)) / 1e-6;
    EXPECT_NEAR(gradient, slope, 1e-3 * (1 + std::abs(slope)));
  }
}

}  // namespace
}  // namespace kybern::testing

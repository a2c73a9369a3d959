// Every vector kernel, on each instruction set that is compiled and that this CPU has.
#include "nn/targets.h"
// The list of targets must come first.
#include <hwy/targets.h>

#include "core/statistics.h"
#include "features/neighbor_index.h"
#include "nn/adam.h"
#include "nn/head_kernels.h"
#include "nn/network.h"
#include "nn/posterior_mean.h"
#include "simulators/slice_kernels.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

class Kernels : public ::testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(Simd, Kernels, ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// An unaligned view with a guard region that no kernel may write to.
class GuardedMatrix {
 public:
  GuardedMatrix(Index rows, Index cols) : all_(rows + 2, cols + kLanes + 1, kGuardValue) {}

  View view() { return all_.Rows(1, all_.rows() - 2).Cols(1, all_.cols() - kLanes - 1); }

  void ExpectNear(const std::function<double(Index, Index)>& get_expected,
                  double tolerance = 1e-4) {
    for (Index row = -1; row <= view().rows; ++row) {
      for (Index col = -1; col < view().cols + kLanes; ++col) {
        const bool inside = row >= 0 && row < view().rows && col >= 0 && col < view().cols;
        const double value = inside ? get_expected(row, col) : kGuardValue;
        ASSERT_NEAR(all_[row + 1][col + 1], value, inside ? tolerance * (1 + std::abs(value)) : 0)
            << row << ", " << col << " of " << view().rows << " x " << view().cols;
      }
    }
  }

 private:
  static constexpr float kGuardValue = 777;
  Matrix all_;
};

double ApplyActivation(Activation activation, double x) {
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kRelu) return std::max(x, 0.0);
  const double gate = std::clamp(x / 4 + 0.5, 0.0, 1.0);
  return x * gate * gate * (3 - 2 * gate);
}

double SumOver(Index count, const std::function<double(Index)>& term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

double ComputeReferenceLogistic(double x) { return 1 / (1 + std::exp(-x)); }
double ComputeReferenceScale(double raw) { return std::exp(raw / std::sqrt(1 + raw * raw / 49)); }

double ComputeMixtureWeight(const MixtureDensityHead& head, ConstView outputs, Index component,
                            Index col) {
  return std::exp(outputs[component][col]) /
         SumOver(head.component_count, [&](Index k) { return std::exp(outputs[k][col]); });
}

double ComputeReferenceLoss(const MixtureDensityHead& head, ConstView outputs, ConstView targets,
                            Index col) {
  const double density = SumOver(head.component_count, [&](Index k) {
    double product = ComputeMixtureWeight(head, outputs, k, col);
    for (Index v = 0; v < head.value_count; ++v) {
      const double scale = ComputeReferenceScale(outputs[head.scale(k, v)][col]);
      const double z = (double{targets[v][col]} - outputs[head.mean(k, v)][col]) / scale;
      if (!std::isnan(z)) product *= std::exp(-z * z / 2) / scale;
    }
    return product;
  });
  return (head.component_count > 0 ? -std::log(density) : 0) -
         SumOver(head.binary_output_count, [&](Index f) {
           const double probability =
               ComputeReferenceLogistic(outputs[head.first_binary_output() + f][col]);
           const float truth = targets[head.value_count + f][col];
           return std::isnan(truth) ? 0 : std::log(truth > 0 ? probability : 1 - probability);
         });
}

double ComputeCentralDifference(float& variable, const std::function<double()>& function) {
  const float original = variable;
  const double high = variable = original + 1e-3F;
  const double above = function();
  const double low = variable = original - 1e-3F;
  const double below = function();
  variable = original;
  return (above - below) / (high - low);
}

TEST_P(Kernels, DenseLayersMatchScalarLoops) {
  const Index shapes[][3] = {{1, 1, 1},     {3, 7, 5},    {17, 15, 33}, {9, 67, 49},
                             {23, 16, 131}, {5, 131, 50}, {13, 3, 91},  {2, 1030, 2}};
  for (const auto& shape : shapes) {
    const Index inputs = shape[0];
    const Index outputs = shape[1];
    const Index cols = shape[2];
    const Matrix w = NormalMatrix(inputs + 1, outputs, random);
    const Matrix x = NormalMatrix(inputs, cols, random);
    const Matrix dy = NormalMatrix(outputs, cols, random);
    const auto affine = [&](Index o, Index c) {
      return w[inputs][o] + SumOver(inputs, [&](Index i) { return w[i][o] * x[i][c]; });
    };
    for (const auto activation : {Activation::kNone, Activation::kRelu, Activation::kSmooth}) {
      GuardedMatrix y(outputs, cols);
      GuardedMatrix preactivations(outputs, cols);
      DenseForward(w, x, activation, y.view(), preactivations.view());
      y.ExpectNear([&](Index o, Index c) { return ApplyActivation(activation, affine(o, c)); });
      if (activation == Activation::kSmooth) preactivations.ExpectNear(affine);

      GuardedMatrix dx(inputs, cols);
      DenseBackward(w, dy, activation, x, dx.view());
      dx.ExpectNear([&](Index i, Index c) {
        const double rise = ApplyActivation(activation, x[i][c] + 1e-7) -
                            ApplyActivation(activation, x[i][c] - 1e-7);
        return rise / 2e-7 * SumOver(outputs, [&](Index o) { return w[i][o] * dy[o][c]; });
      });
    }
    GuardedMatrix gradient(inputs + 1, outputs);
    Floats scratch(PadToLanes(outputs) * PadToLanes(cols));
    DenseGradient(x, dy, gradient.view(), scratch.data());
    gradient.ExpectNear([&](Index i, Index o) {
      return SumOver(cols, [&](Index c) { return (i < inputs ? x[i][c] : 1) * dy[o][c]; });
    });

    std::vector<Index> rows(cols);
    for (Index& row : rows) row = random.DrawIndex(inputs);
    GuardedMatrix gathered(outputs, cols);
    GatherColumns(w, rows, gathered.view());
    gathered.ExpectNear([&](Index o, Index c) { return w[rows[c]][o]; }, 0);
  }
}

TEST_P(Kernels, ElementwiseFunctionsMatchScalarLoops) {
  for (const Index size : {1, 3, 16, 37}) {
    Floats x(size);
    for (float& value : x) value = random.DrawUniform(0.01, 9);
    GuardedMatrix y(1, size);
    ComputeLog(x, y.view().Row(0));
    y.ExpectNear([&](Index, Index i) { return std::log(x[i]); }, 1e-6);
    Logistic(x, y.view().Row(0));
    y.ExpectNear([&](Index, Index i) { return ComputeReferenceLogistic(x[i]); }, 1e-6);
    UpdateMovingAverage(x, 0.25F, y.view().Row(0));
    y.ExpectNear(
        [&](Index, Index i) { return 0.75 * ComputeReferenceLogistic(x[i]) + 0.25 * x[i]; }, 1e-6);
    EXPECT_NEAR(ComputeSquaredNorm(std::span(x).first(size - 1)),
                SumOver(size - 1, [&](Index i) { return x[i] * x[i]; }), 1e-3);
    for (const auto fill : {FillNormal, FillUniform}) {
      Floats longer(100);
      fill(5, longer);
      fill(5, y.view().Row(0));
      y.ExpectNear([&](Index, Index i) { return longer[i]; }, 0);
    }
  }
}

TEST_P(Kernels, NormalsHaveTheRightMomentsAndAreIndependent) {
  constexpr Index kCount = 100'000;
  const double error = 4.5 / std::sqrt(kCount);
  Floats x(kCount + 32);
  Floats other(kCount);
  FillNormal(random.DrawBits(), x);
  FillNormal(random.DrawBits(), other);
  const auto mean = [&](const auto& term) { return SumOver(kCount, term) / kCount; };
  EXPECT_NEAR(mean([&](Index i) { return x[i]; }), 0, error);
  EXPECT_NEAR(mean([&](Index i) { return x[i] * x[i]; }), 1, std::sqrt(2) * error);
  EXPECT_NEAR(mean([&](Index i) { return std::pow(x[i], 3); }), 0, std::sqrt(15) * error);
  EXPECT_NEAR(mean([&](Index i) { return std::pow(x[i], 4); }), 3, std::sqrt(96) * error);
  EXPECT_NEAR(mean([&](Index i) { return x[i] * other[i]; }), 0, error);
  for (const Index lag : {1, 2, 4, 8, 16, 32}) {
    EXPECT_NEAR(mean([&](Index i) { return x[i] * x[i + lag]; }), 0, error) << lag;
    EXPECT_NEAR(mean([&](Index i) { return (x[i] * x[i] - 1) * (x[i + lag] * x[i + lag] - 1); }), 0,
                2 * error)
        << lag;
  }
}

TEST_P(Kernels, HeadLossAndGradientMatchTheDensity) {
  constexpr Index kCols = 19;
  for (const MixtureDensityHead head : {MixtureDensityHead{1, 1, 0}, MixtureDensityHead{3, 2, 2},
                                        MixtureDensityHead{0, 0, 3}, MixtureDensityHead{8, 1, 1}}) {
    Matrix outputs = NormalMatrix(head.output_count(), kCols, random);
    for (Index k = 0; k < head.component_count; ++k) {
      for (Index v = 0; v < head.value_count; ++v) {
        for (float& raw : outputs.Row(head.scale(k, v))) raw /= 3;
      }
    }
    Matrix targets = NormalMatrix(head.target_count(), kCols, random);
    for (Index row = 0; row < head.target_count(); ++row) {
      for (float& value : targets.Row(row)) {
        if (row >= head.value_count) value = static_cast<float>(value > 0);
        if (random.DrawIndex(5) == 0) value = kMissing;
      }
    }
    GuardedMatrix losses(1, kCols);
    GuardedMatrix gradient(head.output_count(), kCols);
    ComputeHeadLoss(head, outputs, targets, losses.view().data, gradient.view());
    losses.ExpectNear(
        [&](Index, Index col) { return ComputeReferenceLoss(head, outputs, targets, col); });
    gradient.ExpectNear([&](Index row, Index col) {
      return ComputeCentralDifference(
          outputs[row][col], [&] { return ComputeReferenceLoss(head, outputs, targets, col); });
    });
    GuardedMatrix expected(head.target_count(), kCols);
    ComputeHeadMean(head, outputs, expected.view());
    expected.ExpectNear([&](Index row, Index col) {
      if (row >= head.value_count) {
        return ComputeReferenceLogistic(
            outputs[head.first_binary_output() + row - head.value_count][col]);
      }
      return SumOver(head.component_count, [&](Index k) {
        return ComputeMixtureWeight(head, outputs, k, col) * outputs[head.mean(k, row)][col];
      });
    });
  }
}

TEST_P(Kernels, HeadSamplesFollowTheMixture) {
  constexpr Index kCols = 20'001;
  const MixtureDensityHead head{3, 1, 0};
  Matrix outputs(head.output_count(), kCols);
  for (Index k = 0; k < head.component_count; ++k) {
    Fill(outputs.Rows(k, 1), k);
    Fill(outputs.Rows(head.mean(k, 0), 1), 100 * k);
    Fill(outputs.Rows(head.scale(k, 0), 1), k - 1);
  }
  Floats uniforms(kCols);
  FillUniform(random.DrawBits(), uniforms);
  Matrix values(1, kCols);
  SampleHead(head, outputs, uniforms.data(), NormalMatrix(1, kCols, random), values);
  std::vector<Moments> components(head.component_count);
  for (const float value : values.Row(0)) components.at(std::lround(value / 100)).Add(value);
  for (Index k = 0; k < head.component_count; ++k) {
    EXPECT_NEAR(1.0 * components[k].count() / kCols, ComputeMixtureWeight(head, outputs, k, 0),
                0.015);
    EXPECT_NEAR(components[k].mean(), 100 * k, 0.1);
    EXPECT_NEAR(components[k].standard_deviation() / ComputeReferenceScale(k - 1), 1, 0.06);
  }
}

TEST_P(Kernels, NetworkGradientsMatchFiniteDifferences) {
  for (const auto activation : {Activation::kSmooth, Activation::kRelu}) {
    Network network = InitializeNetwork(MakeMlpArchitecture(3, {7, 5}, 2, activation), random, 1);
    // Zero biases would put inactive units exactly at the non-differentiable point of ReLU.
    for (float& parameter : network.parameters) parameter += 0.1 * random.DrawNormal();
    Matrix x = NormalMatrix(3, 5, random);
    const Matrix dy = NormalMatrix(2, 5, random);
    MlpWorkspace workspace(network.shape, 9, MlpWorkspace::Use::kTrain);
    const auto loss = [&] {
      const ConstView y = workspace.Forward(network.parameters.data(), x);
      return SumOver(5, [&](Index c) { return y[0][c] * dy[0][c] + y[1][c] * dy[1][c]; });
    };
    loss();
    Copy(dy, workspace.output_gradient());
    GuardedMatrix gradient(1, network.shape.parameter_count());
    GuardedMatrix dx(2, 5);
    workspace.Backward(network.parameters.data(), gradient.view().data, dx.view());
    gradient.ExpectNear(
        [&](Index, Index i) { return ComputeCentralDifference(network.parameters[i], loss); },
        3e-3);
    dx.ExpectNear([&](Index row, Index col) { return ComputeCentralDifference(x[row][col], loss); },
                  3e-3);
  }
}

TEST_P(Kernels, AdamMatchesTheReference) {
  constexpr Index kSize = 21;
  Adam adam(kSize, {.rate = 0.01F, .weight_decay = 0.1F, .max_norm = 2.2F});
  GuardedMatrix parameters(1, kSize);
  Fill(parameters.view(), 1);
  std::vector<double> reference(kSize, 1);
  std::vector<double> mean(kSize);
  std::vector<double> square(kSize);
  for (int step = 1; step <= 30; ++step) {
    const Matrix gradient = NormalMatrix(1, kSize, random);
    ASSERT_TRUE(adam.Step(gradient.Row(0), 0.5F, parameters.view().Row(0)));
    ASSERT_FALSE(adam.Step(Floats(kSize, kMissing), 1, parameters.view().Row(0)));
    const double norm =
        std::sqrt(SumOver(kSize, [&](Index i) { return std::pow(gradient[0][i], 2); }));
    for (Index i = 0; i < kSize; ++i) {
      const double g = gradient[0][i] * std::min(0.5, 2.2 / norm);
      mean[i] = 0.9 * mean[i] + 0.1 * g;
      square[i] = 0.999 * square[i] + 0.001 * g * g;
      reference[i] -=
          0.01 * (0.1 * reference[i] + mean[i] / (1 - std::pow(0.9, step)) /
                                           std::sqrt(square[i] / (1 - std::pow(0.999, step))));
    }
  }
  parameters.ExpectNear([&](Index, Index i) { return reference[i]; }, 5e-4);
}

TEST_P(Kernels, ForwardIsIndependentOfBatchSize) {
  const Network network = InitializeNetwork(MakeMlpArchitecture(9, {37}, 5), random, 1);
  const Matrix inputs = NormalMatrix(9, 32, random);
  MlpWorkspace workspace(network.shape, inputs.cols(), MlpWorkspace::Use::kPredict);
  const Matrix together(workspace.Forward(network.parameters.data(), inputs));
  EXPECT_EQ(Flat(workspace.Forward(network.parameters.data(), inputs.Cols(7, 1))),
            Flat(together.Cols(7, 1)));
}

TEST_P(Kernels, LocalReparameterizationMatchesWeightSampling) {
  constexpr Index kDraws = 3;
  constexpr Index kTrials = 4000;
  const Network means = InitializeNetwork(MakeMlpArchitecture(3, {6}, 1), random, 1);
  WeightPosterior posterior{means.shape, means.parameters};
  posterior.parameters.resize(2 * means.parameters.size(), -0.7F);
  const Matrix input = NormalMatrix(3, 1, random);
  PosteriorMean mean(posterior, kDraws);
  MlpWorkspace workspace(means.shape, 1, MlpWorkspace::Use::kPredict);
  Matrix output(1, 1);
  Moments unit_sampling;
  Moments weight_sampling;
  for (Index trial = 0; trial < kTrials; ++trial) {
    mean.Forward(input, random, output);
    unit_sampling.Add(output[0][0]);
    weight_sampling.Add(SumOver(kDraws, [&](Index) {
      return workspace.Forward(posterior.Draw(random).parameters.data(), input)[0][0] / kDraws;
    }));
  }
  EXPECT_NEAR(unit_sampling.mean(), weight_sampling.mean(),
              0.08 * weight_sampling.standard_deviation());
  EXPECT_NEAR(unit_sampling.standard_deviation() / weight_sampling.standard_deviation(), 1, 0.08);
}

TEST_P(Kernels, NearestPointsMatchBruteForce) {
  for (const Index count : {2, 16, 17, 257, 4200}) {
    const PointIndex index(NormalMatrix(count, 3, random));
    for (Index query = 0; query < count; query += 1 + count / 20) {
      const float* at = index.points()[query];
      const Index last = query + count / 4;
      std::pair<double, Index> nearest{INFINITY, -1};
      for (Index point = 0; point < count; ++point) {
        const double distance =
            SumOver(3, [&](Index i) { return std::pow(at[i] - index.points()[point][i], 2); });
        if (point < query || point > last) nearest = std::min(nearest, {distance, point});
      }
      EXPECT_EQ(index.NearestOutside(at, query, last).point, nearest.second);
    }
  }
}

// A sustained discharge is far enough from threshold for the noise to average out.
TEST_P(Kernels, SlicesFollowTheirEquations) {
  constexpr Index kSlices = 67;
  const float start[kSliceRows] = {30, 0.9F, 9, 18, 0, 2, 8, 0.3F};
  GuardedMatrix slices(kSliceRows, kSlices);
  for (Index row = 0; row < kSliceRows; ++row) Fill(slices.view().Rows(row, 1), start[row]);
  std::vector<std::uint32_t> keys(2 * kSlices + kLanes);
  for (std::uint32_t& key : keys) key = random.DrawBits();
  GuardedMatrix potentials(kSliceSamplesPerStep, kSlices);
  GuardedMatrix fields(kSliceSamplesPerStep, kSlices);
  IntegrateSlices(slices.view(), keys.data(), &keys[kSlices], potentials.view(), fields.view());

  double end[kSliceRows];
  std::ranges::copy(start, end);
  auto& [v, x, k, na, w, baseline, k_bath, g_exc] = end;
  double means[kSliceSamplesPerStep] = {};
  double expected_fields[kSliceSamplesPerStep] = {};
  for (Index sample = 0; sample < kSliceSamplesPerStep; ++sample) {
    for (int tick = 0; tick < 20; ++tick) {
      const double rate = 70 * ComputeReferenceLogistic(v - 10);
      const double pump =
          0.2 / 1.75 * ComputeReferenceLogistic(k - 3.5) * ComputeReferenceLogistic((na - 25) / 3);
      v += 0.5 * (13.3 * std::log(k / 3) + g_exc * rate * x + 0.05 * (-15 - v) + w - v);
      x += 0.001 * ((1 - x) / 2 - 0.01 * x * rate);
      k += 0.001 * ((k_bath - k) / 17.5 - 20 * pump + 0.02 * rate);
      na += 0.001 * ((10 - na) / 35 - 3 * pump + 0.03 * rate);
      means[sample] += v / 20;
    }
    baseline += (means[sample] - baseline) * 0.02 / 5;
    expected_fields[sample] = means[sample] - baseline;
  }
  potentials.ExpectNear([&](Index sample, Index) { return means[sample]; }, 0.04);
  fields.ExpectNear([&](Index sample, Index) { return expected_fields[sample]; }, 0.1);
  slices.ExpectNear(
      [&](Index row, Index col) {
        const bool noisy = row == kPotential || row == kSlowDrive || row == kBaseline;
        return noisy ? slices.view()[row][col] : end[row];
      },
      1e-4);
  Moments potential;
  potential.AddAll(slices.view().Row(kPotential));
  EXPECT_NEAR(potential.standard_deviation(), 0.5 / std::sqrt(1 - 0.475 * 0.475), 0.15);
}

}  // namespace
}  // namespace kybern::testing

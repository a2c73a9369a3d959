#include <Eigen/SVD>

#include "core/serial.h"
#include "evaluation/embedding_analysis.h"
#include "features/delay_gram.h"
#include "features/delay_space.h"
#include "features/neighbor_index.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

using FlowField = Eigen::Vector3d (*)(const Eigen::Vector3d&);

Eigen::Vector3d LorenzField(const Eigen::Vector3d& s) {
  return {10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8.0 / 3 * s[2]};
}

Eigen::Vector3d RosslerField(const Eigen::Vector3d& s) {
  return {-s[1] - s[2], s[0] + 0.2 * s[1], 0.2 + s[2] * (s[0] - 5.7)};
}

Dataset SimulateFirstCoordinate(FlowField field, double dt, Index steps, double start) {
  return MakeLogs(MakeSchema({}), 1, steps, [&](Episode& episode, Random&) {
    Eigen::Vector3d s(start, 1, 1);
    for (Index step = -2000; step < steps; ++step) {
      const Eigen::Vector3d a = field(s);
      const Eigen::Vector3d b = field(s + dt / 2 * a);
      const Eigen::Vector3d c = field(s + dt / 2 * b);
      s += dt / 6 * (a + 2 * b + 2 * c + field(s + dt * c));
      if (step >= 0) episode.samples[0][step] = s[0];
    }
  });
}

TEST(DelayGram, MatchesADirectDecomposition) {
  const Dataset smooth = SimulateFirstCoordinate(LorenzField, 0.01, 20'000, 1);
  const auto all = smooth.episodes[0].samples.Row(0);
  const std::vector<std::span<const float>> segments = {all.first(17'001), all.last(777)};
  const DelayGram gram(segments, 128);
  for (const Index window : {1, 6, 14, 33, 128}) {
    const std::vector<Index> taps = ComputeTaps(window);
    Eigen::MatrixXd vectors(gram.Rows(window), kTaps);
    Index row = 0;
    for (const auto segment : segments) {
      for (Index t = window; t < std::ssize(segment); ++t, ++row) {
        for (Index k = 0; k < kTaps; ++k) vectors(row, k) = segment[t - taps[k]];
      }
    }
    vectors.rowwise() -= vectors.colwise().mean().eval();
    const Eigen::VectorXd direct = vectors.jacobiSvd().singularValues();
    const std::vector<double> fast = gram.SingularValues(window);
    for (Index k = 0; k < kTaps; ++k) EXPECT_NEAR(fast[k], direct[k], 1e-6 * direct[0]) << window;
  }
}

TEST(DelayGram, AutocorrelationMatchesDirectSum) {
  Random random(1);
  const Matrix noise = NormalMatrix(1, 70'001, random);
  const auto signal = noise.Row(0);
  const DelayGram gram({signal}, 512);
  Moments moments;
  moments.AddAll(signal);
  const auto product = [&](Index lag) {
    double sum = 0;
    for (Index t = lag; t < std::ssize(signal); ++t)
      sum += (signal[t] - moments.mean()) * (signal[t - lag] - moments.mean());
    return sum;
  };
  for (const Index lag : {1, 2, 77, 511, 512})
    EXPECT_NEAR(gram.Autocorrelation(lag), product(lag) / product(0), 1e-12) << lag;
}

TEST(SequentialNeighborIndex, AgreesWithBruteForceFromAnyHint) {
  Random random(1);
  for (const Index width : {1, 5, 12, 20}) {
    const SequentialNeighborIndex index(NormalMatrix(500, width, random));
    Matrix queries = NormalMatrix(200, width, random);
    for (Index q = 0; q < queries.rows(); ++q) {
      // From nearly on the hinted point to far from it.
      for (Index i = 0; i < width; ++i) {
        queries[q][i] = index.points()[q + 1][i] + queries[q][i] * q / 100;
      }
      std::vector<double> distances(index.size());
      for (Index p = 0; p < index.size(); ++p) {
        for (Index i = 0; i < width; ++i) {
          distances[p] += std::pow(queries[q][i] - index.points()[p][i], 2);
        }
      }
      EXPECT_EQ(index.Nearest(queries[q], q).point,
                std::ranges::min_element(distances) - distances.begin());
    }
  }
}

// The window is selected on one trajectory and evaluated on another.
TEST(SpectralSelection, SelectsNearOptimalWindowForChaoticFlows) {
  for (const auto& [field, dt] : {std::pair(&LorenzField, 0.01), std::pair(&RosslerField, 0.1)}) {
    const EmbeddingResult result =
        AnalyzeEmbedding(SimulateFirstCoordinate(field, dt, 20'000, 1), {}, {});
    EXPECT_TRUE(result.usable_peak);
    const Dataset test_data = SimulateFirstCoordinate(field, dt, 20'000, 2);
    const DelaySpace space(test_data, FeatureExtractor::Fit(test_data));
    const auto error_at = [&](Index window) {
      return space.ForecastError(space.FitConfig({0}, window, result.dimension),
                                 space.Sample(200, 40, 20'000), 0, 40);
    };
    const double selected_error = error_at(std::lround(result.window_s));
    for (Index window = 2; window <= 200; window += 1 + window / 4) {
      EXPECT_LT(selected_error, 1.1 * error_at(window)) << window;
    }
  }
}

TEST(SpectralSelection, ReportsNoPeakForWhiteNoise) {
  const EmbeddingResult result = AnalyzeEmbedding(MakeNoiseLogs(MakeSchema({}), 2, 3000), {}, {});
  EXPECT_FALSE(result.usable_peak);
  EXPECT_THAT(result.reason, ::testing::HasSubstr("white noise"));
}

TEST(SpectralSelection, RejectsConstantAndShortRecordings) {
  const Dataset constant = MakeLogs(MakeSchema({}), 1, 500,
                                    [](Episode& episode, Random&) { Fill(episode.samples, 0.1F); });
  EXPECT_THAT([&] { AnalyzeEmbedding(constant, {}, {}); }, ThrowsInputError("is constant"));
  EmbedOptions options;
  options.window_s = 300;
  EXPECT_THAT([&] { AnalyzeEmbedding(MakeNoiseLogs(MakeSchema({}), 1, 200), options, {}); },
              ThrowsInputError("shorter than the window"));
}

}  // namespace
}  // namespace kybern::testing

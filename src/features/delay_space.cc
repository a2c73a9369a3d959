#include "features/delay_space.h"

#include <ranges>

#include <Eigen/Eigenvalues>

#include "features/delay_gram.h"
#include "features/neighbor_index.h"

namespace kybern {
namespace {

constexpr Index kPcaValueCount = 750'000;
constexpr Index kMaxForecastCount = 8000;

// Returns the number of components above the noise floor, which is estimated from the trailing
// components. For a noise-free signal the floor is a fraction of the first. A chaotic flow needs at
// least three dimensions, and beyond a few no recording is long enough to have near neighbors.
Index CountAboveFloor(const Eigen::VectorXd& deviations, Index features) {
  const Index count = deviations.size();
  const double floor = std::max(1.25 * deviations[3 * count / 4], 0.005 * deviations[0]);
  const Index above = (deviations.array() > floor).count();
  return std::min(count, std::clamp<Index>(above, 3, std::min(kLanes, 4 + 2 * features)));
}

}  // namespace

DelaySpace::DelaySpace(const Dataset& dataset, const FeatureExtractor& extractor) {
  for (const Episode& episode : dataset.episodes) {
    Matrix& features = features_.emplace_back(extractor.Extract(dataset.schema, episode));
    for (Index f = 0; f < features.rows(); ++f) {
      float last_value = 0;
      for (float& value : features.Row(f))
        value = last_value = std::isfinite(value) ? value : last_value;
    }
  }
}

std::vector<std::span<const float>> DelaySpace::GetSegments(Index feature) const {
  return {std::from_range, features_ | std::views::transform([=](const Matrix& features) {
                             return features.Row(feature);
                           })};
}

std::vector<DelaySpace::TimeIndex> DelaySpace::Sample(Index before, Index after,
                                                      Index limit) const {
  const auto count_valid_steps = [&](Index e) {
    return std::max<Index>(0, features_[e].cols() - before - after);
  };
  Index total = 0;
  for (Index e = 0; e < std::ssize(features_); ++e) total += count_valid_steps(e);
  const Index count = std::min(total, limit);
  std::vector<TimeIndex> time_indices(count);
  for (Index i = 0, episode = 0, episode_offset = 0; i < count; ++i) {
    const Index position = i * total / count;
    while (position >= episode_offset + count_valid_steps(episode))
      episode_offset += count_valid_steps(episode++);
    time_indices[i] = {episode, before + position - episode_offset};
  }
  return time_indices;
}

EmbeddingConfig DelaySpace::FitConfig(const std::vector<Index>& feature_indices, Index window,
                                      std::optional<Index> dimension) const {
  EmbeddingConfig config;
  config.delays = window + 1;
  config.taps = ComputeTaps(window);
  config.taps.erase(std::ranges::unique(config.taps).begin(), config.taps.end());
  const Index count = std::ssize(feature_indices);
  const Index width = std::ssize(config.taps) * count;
  const std::vector<TimeIndex> time_indices =
      Sample(window, 0, std::max(kPcaValueCount / width, width));
  Eigen::MatrixXd vectors(width, std::ssize(time_indices));
  for (Index i = 0; i < vectors.cols(); ++i) {
    for (Index k = 0; k < width; ++k) {
      vectors(k, i) = At(time_indices[i], feature_indices[k % count], -config.taps[k / count]);
    }
  }
  const Eigen::VectorXd mean = vectors.rowwise().mean();
  vectors.colwise() -= mean;
  const Eigen::MatrixXd gram = vectors * vectors.transpose();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(gram);
  const Index component_count =
      std::min(width, dimension.value_or(CountAboveFloor(
                          solver.eigenvalues().reverse().cwiseMax(0).cwiseSqrt(), count)));
  const Index features = features_.front().rows();
  config.components = Matrix(component_count, std::ssize(config.taps) * features);
  for (Index row = 0; row < component_count; ++row) {
    const auto component = solver.eigenvectors().col(width - 1 - row);
    const double sign = component[0] < 0 ? -1 : 1;
    for (Index k = 0; k < width; ++k) {
      config.components[row][k / count * features + feature_indices[k % count]] =
          sign * component[k];
    }
  }
  return config;
}

Matrix DelaySpace::Project(const EmbeddingConfig& config,
                           const std::vector<TimeIndex>& time_indices) const {
  Matrix states(std::ssize(time_indices), config.components.rows());
  for (Index i = 0; i < states.rows(); ++i) {
    Index col = 0;
    for (const Index lag : config.taps) {
      for (Index f = 0; f < features_.front().rows(); ++f, ++col) {
        const float value = At(time_indices[i], f, -lag);
        for (Index c = 0; c < states.cols(); ++c) states[i][c] += config.components[c][col] * value;
      }
    }
  }
  return states;
}

double DelaySpace::ForecastError(const EmbeddingConfig& config,
                                 const std::vector<TimeIndex>& time_indices, Index feature,
                                 Index horizon) const {
  if (time_indices.empty()) return kMissing;
  const PointIndex index(Project(config, time_indices));
  const auto find_first = [&](Index episode, Index step) {
    const auto position = [](TimeIndex time_index) {
      return std::pair(time_index.episode, time_index.step);
    };
    return std::ranges::lower_bound(time_indices, std::pair(episode, step), {}, position) -
           time_indices.begin();
  };
  // Excludes neighbors whose window or future overlaps the query's (a Theiler window).
  const Index overlap = config.delays + horizon;
  Moments errors;
  for (Index i = 0; i < index.size(); i += index.size() / kMaxForecastCount + 1) {
    const auto [episode, step] = time_indices[i];
    const Index match = index
                            .NearestOutside(index.points()[i], find_first(episode, step - overlap),
                                            find_first(episode, step + overlap) - 1)
                            .point;
    for (Index quarter = 1; quarter <= 4 && match >= 0; ++quarter) {
      const Index ahead = (horizon * quarter + 3) / 4;
      errors.Add(
          std::abs(At(time_indices[i], feature, ahead) - At(time_indices[match], feature, ahead)));
    }
  }
  return errors.count() > 0 ? errors.mean() : kMissing;
}

}  // namespace kybern

#include "dynamics/diagnostics/behavior_policy.h"

#include "core/ridge.h"
#include "features/select_embedding.h"
#include "features/transitions.h"

namespace kybern {
namespace {

constexpr Index kMaxTransitionCount = 30'000;
// The significance threshold is high because steps are autocorrelated and channels may be many.
constexpr double kMinTStatistic = 4;
constexpr double kMinCorrelation = 0.04;
// An action whose history leaves less than this fraction of its variance is a smooth schedule.
constexpr double kMaxScheduleResidual = 1e-3;

class CorrelationAccumulator {
 public:
  void Add(double x, double y) {
    if (!std::isfinite(x + y)) return;
    x_.Add(x);
    y_.Add(y);
    products_.Add(x * y);
  }

  Index count() const { return x_.count(); }
  double y_deviation() const { return y_.standard_deviation(); }
  double GetSignificantCorrelation() const {
    const auto count = static_cast<double>(x_.count());
    const double r = (products_.mean() - x_.mean() * y_.mean()) * count / (count - 1) /
                     (x_.standard_deviation() * y_.standard_deviation());
    const bool is_significant = count > 5 && std::isfinite(r) && std::abs(r) > kMinCorrelation &&
                                r * r * (count - 2) > kMinTStatistic * kMinTStatistic * (1 - r * r);
    return is_significant ? r : 0;
  }

 private:
  Moments x_;
  Moments y_;
  Moments products_;
};

// Correlates an episode's first observation with its mean action. This detects a dose chosen once
// per episode, which the action's history would explain entirely.
double CorrelateWithInitialValue(const std::vector<EncodedEpisode>& encoded_episodes, Index action,
                                 Index channel) {
  CorrelationAccumulator pairs;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    Moments doses;
    doses.AddAll(encoded.episode->actions.Row(action));
    if (doses.count() > 0) pairs.Add(encoded.features[channel][0], doses.mean());
  }
  return pairs.GetSignificantCorrelation();
}

}  // namespace

bool IsRandomWalk(const Dataset& dataset, Index action) {
  CorrelationAccumulator levels;
  CorrelationAccumulator increments;
  std::vector<double> sizes;
  for (const Episode& episode : dataset.episodes) {
    const float* value = episode.actions[action];
    for (Index t = 2; t < episode.step_count(); ++t) {
      const double delta = value[t] - value[t - 1];
      levels.Add(value[t - 1], value[t]);
      increments.Add(value[t - 1] - value[t - 2], delta);
      if (std::isfinite(delta) && delta != 0) sizes.push_back(std::abs(delta));
    }
  }
  if (3 * std::ssize(sizes) < levels.count()) return false;
  return levels.GetSignificantCorrelation() > 0.6 &&
         std::abs(increments.GetSignificantCorrelation()) < 0.25 &&
         ComputeQuantile(std::move(sizes), 0.5) > 0.4 * increments.y_deviation();
}

std::vector<double> ComputeFeedbackCorrelations(const Dataset& dataset,
                                                const FeatureExtractor& extractor, Index action) {
  // Uses a long action history. With the model's shorter one, observations would be a proxy for
  // past actions.
  EmbeddingConfig config;
  config.control_input_delays = 16;
  config.averages = {10, 30, 100};
  const Encoder encoder = MakeEncoder(dataset, extractor, config);
  const std::vector<EncodedEpisode> encoded_episodes = encoder.EncodeEpisodes(dataset);
  const Transitions transitions =
      CollectTransitions(encoder, encoded_episodes, kMaxTransitionCount);
  const auto& rows = encoder.embedding.state_rows();
  const Index channel_count = std::ssize(dataset.schema.observations);
  std::vector<double> correlations(channel_count);
  if (transitions.size() == 0) return correlations;

  Matrix past(transitions.size(), std::ranges::count(rows, true, &StateRow::is_control_input));
  // The channels, and then the action.
  Matrix residuals(transitions.size(), channel_count + 1);
  Moments actions;
  for (Index i = 0; i < transitions.size(); ++i) {
    for (Index s = 0, col = 0; s < transitions.state_size; ++s) {
      if (rows[s].is_control_input) past[i][col++] = transitions.table[i][s];
    }
    const EncodedEpisode& encoded = encoded_episodes[transitions.origins[i].episode_index];
    const Index step = transitions.origins[i].step;
    Copy(encoded.features.Rows(0, channel_count).Cols(step, 1),
         {residuals[i], channel_count, 1, 1});
    actions.Add(residuals[i][channel_count] = encoded.episode->actions[action][step]);
  }
  const Matrix weights = Ridge(past, residuals, transitions.Folds(1)).SolveWeights();
  std::vector<CorrelationAccumulator> pairs(channel_count);
  for (Index i = 0; i < transitions.size(); ++i) {
    for (Index row = 0; row <= past.cols(); ++row) {
      const float regressor = row < past.cols() ? past[i][row] : 1;
      for (Index c = 0; c <= channel_count; ++c) residuals[i][c] -= regressor * weights[row][c];
    }
    for (Index c = 0; c < channel_count; ++c)
      pairs[c].Add(residuals[i][c], residuals[i][channel_count]);
  }
  for (Index c = 0; c < channel_count; ++c) {
    if (std::pow(pairs[c].y_deviation() / actions.standard_deviation(), 2) > kMaxScheduleResidual)
      correlations[c] = pairs[c].GetSignificantCorrelation();
    if (correlations[c] == 0)
      correlations[c] = CorrelateWithInitialValue(encoded_episodes, action, c);
  }
  return correlations;
}

}  // namespace kybern

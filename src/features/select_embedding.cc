#include "features/select_embedding.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/ridge.h"
#include "data/schedule.h"
#include "features/transitions.h"

namespace kybern {
namespace {

constexpr Index kDelayCandidates[] = {1, 2, 3, 4, 6, 8, 12, 16};
constexpr float kTimeConstantCandidates[] = {3, 10, 30, 100, 300, 1000, 3000};
constexpr Index kMaxDelays = 256;
// Ridge regression needs memory quadratic in the state size.
constexpr Index kMaxStateSize = 4096;
// The target state size, which limits the history per feature.
constexpr Index kStateBudget = 400;
// Slow variables barely affect the next step, so the probe also predicts over this horizon.
constexpr Index kLookAheadSteps = 20;
// The relative decrease in squared error required to select a longer history.
constexpr double kDelayGain = 0.02;
constexpr double kAverageGain = 0.004;

// Returns the length-weighted mean episode length, which discounts fragments between gaps.
Index ComputeTypicalStepCount(const Dataset& dataset) {
  double steps = 0;
  double squares = 0;
  for (const Episode& episode : dataset.episodes) {
    steps += episode.step_count();
    squares += static_cast<double>(episode.step_count()) * episode.step_count();
  }
  return static_cast<Index>(squares / steps);
}

EmbeddingConfig MakeConfig(Index delays, std::vector<float> averages) {
  EmbeddingConfig config;
  config.delays = delays;
  config.control_input_delays = delays - 1;
  config.averages = std::move(averages);
  return config;
}

EmbeddingConfig MakeLargestConfig(const Dataset& dataset, const FeatureExtractor& extractor,
                                  const EmbeddingRequest& request) {
  const Index max_history_size = std::max<Index>(2, kStateBudget / (2 * extractor.size()));
  const Index steps = ComputeTypicalStepCount(dataset);
  Index delays = 1;
  for (const Index candidate : kDelayCandidates) {
    if (candidate <= max_history_size && 4 * candidate <= steps) delays = candidate;
  }
  std::vector<float> averages;
  for (const float candidate : kTimeConstantCandidates) {
    if (std::ssize(averages) < max_history_size && 8 * candidate <= steps)
      averages.push_back(candidate);
  }
  RequireWithin("--delays", request.delays.value_or(1), 1, kMaxDelays);
  if (request.averages_s) {
    averages.clear();
    for (const double seconds : *request.averages_s) {
      if (!(seconds >= dataset.schema.step_s) || averages.size() == 16) {
        ThrowInputError("--averages {}: give up to 16 times, each at least the step of {} s.",
                        seconds, dataset.schema.step_s);
      }
      averages.push_back(std::max(1.0, seconds / dataset.schema.step_s));
    }
  }
  return MakeConfig(request.delays.value_or(delays), averages);
}

// Whether every action is a fixed-rate pulse train. A long history then only identifies the
// schedule, and a model would overfit the logged schedules. Such data get just enough history for
// one pulse and its response.
bool IsAllScheduled(const Dataset& dataset) {
  for (Index action = 0; action < std::ssize(dataset.schema.actions); ++action) {
    if (!FindFixedPulseIntervals(dataset, action)) return false;
  }
  return !dataset.schema.actions.empty() && dataset.schema.inputs.empty();
}

// Cross-validated ridge regressions on subsets of the largest state. The one-step targets are the
// feature deltas. The multistep targets are the mean features and labels over kLookAheadSteps,
// given the mean control input over those steps.
class HistoryProbe {
 public:
  HistoryProbe(const Encoder& encoder, const std::vector<EncodedEpisode>& encoded_episodes)
      : rows_(encoder.embedding.state_rows()) {
    const Transitions transitions = CollectTransitions(encoder, encoded_episodes, 30'000);
    control_input_size_ = transitions.control_input_size;
    Matrix inputs(transitions.size(), transitions.model_input_size() + control_input_size_);
    Matrix targets(transitions.size(), transitions.feature_size + transitions.label_size);
    Copy(transitions.model_inputs(), inputs);
    for (Index i = 0; i < transitions.size(); ++i) {
      const EncodedEpisode& encoded = encoded_episodes[transitions.origins[i].episode_index];
      const Index step = transitions.origins[i].step;
      const auto mean_ahead = [&](const Matrix& table, Index row, Index from) {
        Moments moments;
        moments.AddAll(
            table.Row(row).subspan(from, std::min(kLookAheadSteps, encoded.step_count() - from)));
        return static_cast<float>(moments.mean());
      };
      for (Index d = 0; d < control_input_size_; ++d)
        inputs[i][transitions.model_input_size() + d] = mean_ahead(encoded.control_inputs, d, step);
      for (Index f = 0; f < transitions.feature_size; ++f)
        targets[i][f] = mean_ahead(encoded.features, f, step + 1);
      for (Index l = 0; l < transitions.label_size; ++l) {
        targets[i][transitions.feature_size + l] = mean_ahead(encoded.episode->labels, l, step + 1);
      }
    }
    one_step_.emplace(transitions.model_inputs(), transitions.feature_deltas(),
                      transitions.Folds(4));
    multistep_.emplace(inputs, targets, transitions.Folds(4));
  }

  double ComputeOneStepError(Index delays, float max_time_constant) const {
    return ComputeLogError(*one_step_, delays, max_time_constant, 1);
  }
  double ComputeMultistepError(Index delays, float max_time_constant) const {
    return ComputeLogError(*multistep_, delays, max_time_constant, 2);
  }

 private:
  // The mean over targets of the log of the held-out error.
  double ComputeLogError(const Ridge& ridge, Index delays, float max_time_constant,
                         Index input_block_count) const {
    std::vector<Index> columns;
    for (Index i = 0; i < std::ssize(rows_); ++i) {
      const StateRow& row = rows_[i];
      const bool is_excluded =
          row.kind == StateRow::Kind::kAverage      ? row.lookback_steps > max_time_constant
          : row.kind == StateRow::Kind::kSincePulse ? delays == 1
                                                    : row.lookback_steps >= delays;
      if (!is_excluded) columns.push_back(i);
    }
    for (Index d = 0; d < input_block_count * control_input_size_; ++d)
      columns.push_back(std::ssize(rows_) + d);
    Moments logs;
    // Errors below this floor are rounding noise, and must not favor any history length.
    constexpr double kNegligible = 1e-8;
    for (const double error : ridge.ComputeHeldOutErrors(columns))
      logs.Add(std::log(error + kNegligible));
    return logs.mean();
  }

  std::vector<StateRow> rows_;
  Index control_input_size_ = 0;
  std::optional<Ridge> one_step_;
  std::optional<Ridge> multistep_;
};

// Returns the first of `count` candidates whose error is within `tolerance` of the minimum.
Index FindFirstNearMinimum(Index count, double tolerance,
                           const std::function<double(Index)>& compute_error) {
  std::vector<double> errors(count);
  ParallelFor(count, [&](Index i) { errors[i] = compute_error(i); });
  const double threshold = std::ranges::min(errors) + tolerance;
  return std::ranges::find_if(errors, [&](double error) { return !(error > threshold); }) -
         errors.begin();
}

}  // namespace

Encoder MakeEncoder(const Dataset& dataset, const FeatureExtractor& extractor,
                    EmbeddingConfig config) {
  Encoder encoder{dataset.schema, extractor, Embedding(dataset, extractor, std::move(config)), {}};
  if (const Index size = encoder.embedding.state_size(); size > kMaxStateSize) {
    ThrowInputError(
        "{}: the state would hold {} values, and the limit is {}. Give fewer --observe channels, "
        "--delays or --averages.",
        dataset.episodes.front().source, size, kMaxStateSize);
  }
  encoder.FitScales(encoder.EncodeEpisodes(dataset));
  return encoder;
}

EmbeddingConfig SelectEmbeddingConfig(const Dataset& dataset, const FeatureExtractor& extractor,
                                      const EmbeddingRequest& request) {
  EmbeddingConfig largest = MakeLargestConfig(dataset, extractor, request);
  if (request.delays && request.averages_s) return largest;
  if (!request.delays && IsAllScheduled(dataset)) {
    largest = MakeConfig(2, largest.averages);
    largest.averages_control_inputs = false;
  }
  const Encoder encoder = MakeEncoder(dataset, extractor, largest);
  const HistoryProbe probe(encoder, encoder.EncodeEpisodes(dataset));

  Index delays = largest.delays;
  std::vector<float> averages = largest.averages;
  const auto max_time_constant = [&](Index count) { return count > 0 ? averages[count - 1] : 0; };
  if (!request.delays) {
    const Index candidate_count =
        std::ranges::upper_bound(kDelayCandidates, delays) - kDelayCandidates;
    delays = kDelayCandidates[FindFirstNearMinimum(candidate_count, kDelayGain, [&](Index i) {
      return probe.ComputeOneStepError(kDelayCandidates[i], std::numeric_limits<float>::max());
    })];
  }
  if (!request.averages_s) {
    averages.resize(
        FindFirstNearMinimum(std::ssize(averages) + 1, 2 * kAverageGain, [&](Index count) {
          return probe.ComputeOneStepError(delays, max_time_constant(count)) +
                 probe.ComputeMultistepError(delays, max_time_constant(count));
        }));
  }
  EmbeddingConfig config = MakeConfig(delays, averages);
  config.averages_control_inputs = largest.averages_control_inputs;
  // A state with any history includes the last action.
  if (!averages.empty())
    config.control_input_delays = std::max<Index>(config.control_input_delays, 1);
  return config;
}

}  // namespace kybern

#include "evaluation/validate.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/neighbors/neighbors.h"
#include "evaluation/episode_runner.h"

namespace kybern {
namespace {

constexpr Index kMaxTransitionCount = 500'000;
constexpr Index kPredictionBatchSize = 1024;
constexpr Index kMaxOutcomeLatentCount = 8;
// 40,000 s at the 0.2 s step of Bush et al. 2009.
constexpr Index kSimulatedSteps = 200'000;
constexpr Index kPlottedProbabilities = 1500;

// Whether every action and input is constant.
bool HasConstantInputs(const EncodedEpisode& encoded) {
  for (Index row = 0; row < encoded.control_inputs.rows(); ++row) {
    Moments control_input;
    control_input.AddAll(encoded.control_inputs.Row(row));
    if (control_input.low() < control_input.high()) return false;
  }
  return true;
}

EventSummary SummarizeEvents(const EventStatistics& statistics) {
  return {{statistics.fraction(), statistics.mean_length_s(), statistics.mean_interval_s()},
          statistics.events()};
}

// A pooled mean is a ratio of two sums over the simulations, which differs from the mean of the
// per-simulation ratios. Its interval comes from the delta method.
SimulatedEventSummary SummarizeSimulations(const std::vector<EventStatistics>& simulations) {
  EventStatistics pooled;
  for (const EventStatistics& statistics : simulations) pooled.Add(statistics);
  const auto estimate_interval = [&](auto ratio, auto denominator) {
    const double mean = std::invoke(ratio, pooled);
    const double mean_denominator =
        static_cast<double>(std::invoke(denominator, pooled)) / simulations.size();
    std::vector<double> values;
    for (const EventStatistics& statistics : simulations) {
      const double weight = std::invoke(denominator, statistics) / mean_denominator;
      values.push_back(weight > 0 ? mean + weight * (std::invoke(ratio, statistics) - mean) : mean);
    }
    const Estimate estimate = EstimateMean(values);
    return Bounds{estimate.low, estimate.high};
  };
  return {SummarizeEvents(pooled),
          {estimate_interval(&EventStatistics::fraction, &EventStatistics::total_s),
           estimate_interval(&EventStatistics::mean_length_s, &EventStatistics::events),
           estimate_interval(&EventStatistics::mean_interval_s, &EventStatistics::intervals)},
          std::ssize(simulations),
          pooled.total_s() / simulations.size()};
}

ProbabilityPlot MakeProbabilityPlot(const Schema& schema, const EncodedEpisode& encoded,
                                    const Transitions& transitions,
                                    std::span<const float> probabilities,
                                    std::span<const float> targets) {
  const Index count =
      std::ranges::count(transitions.origins, 0, &Transitions::Origin::episode_index);
  const Index stride = count / kPlottedProbabilities + 1;
  ProbabilityPlot plot;
  for (Index first = 0; first + stride <= count; first += stride) {
    plot.time_s.push_back(encoded.episode->start_s +
                          static_cast<double>(transitions.origins[first].step + 1) * schema.step_s);
    plot.probability.push_back(std::ranges::max(probabilities.subspan(first, stride)));
    plot.label.push_back(std::ranges::max(targets.subspan(first, stride)));
  }
  return plot;
}

// Returns one column per transition: the model's expected reward, label probabilities and
// termination probability, given the recorded next features.
Matrix PredictTransitionOutcomes(const FittedModel& model,
                                 const std::vector<EncodedEpisode>& encoded_episodes,
                                 const Transitions& transitions) {
  std::vector<std::vector<Index>> batches;
  for (Index i = 0; i < transitions.size(); ++i) {
    if (batches.empty() || std::ssize(batches.back()) == kPredictionBatchSize ||
        transitions.origins[i].individual != transitions.origins[i - 1].individual) {
      batches.emplace_back();
    }
    batches.back().push_back(i);
  }
  Matrix predictions(transitions.label_size + 2, transitions.size());
  ParallelFor(std::ssize(batches), [&](Index b) {
    const std::vector<Index>& batch = batches[b];
    const Index count = std::ssize(batch);
    Matrix columns(transitions.model_input_size() + transitions.feature_size, count);
    GatherColumns(transitions.table, batch, columns);
    const auto latent_indices = model.GetLatentIndices(
        encoded_episodes[transitions.origins[batch.front()].episode_index].individual->name);
    const auto model_samples =
        model.AssignModelSamples(model.dynamics->member_count() *
                                     std::min(std::ssize(latent_indices), kMaxOutcomeLatentCount),
                                 latent_indices);
    Matrix sample_predictions(predictions.rows(), count);
    for (const ModelSample& model_sample : model_samples) {
      model.dynamics->Bind(model.encoder, std::vector(count, model_sample), {})
          ->PredictOutcomes(columns, sample_predictions);
      for (Index row = 0; row < sample_predictions.rows(); ++row) {
        for (Index i = 0; i < count; ++i)
          predictions[row][batch[i]] += sample_predictions[row][i] / model_samples.size();
      }
    }
  });
  return predictions;
}

struct SimulatedEvents {
  // [label][simulation].
  std::vector<std::vector<EventStatistics>> statistics;
  double mean_follow_s;
};

SimulatedEvents SimulateEvents(const FittedModel& model,
                               const std::vector<EncodedEpisode>& encoded_episodes,
                               const ValidateOptions& options, const Context& context) {
  const Schema& schema = model.schema();
  const Index labels = std::ssize(schema.labels);
  RequireWithin("--simulations", options.simulations, 1, 1000);
  Index recorded = 0;
  for (const EncodedEpisode& encoded : encoded_episodes) recorded += encoded.step_count() - 1;
  const Index total_steps =
      options.duration_s ? ConvertDurationToSteps(schema, *options.duration_s) : kSimulatedSteps;

  // Each simulation divides its steps among the episodes in proportion to their length. An episode
  // with varying actions or inputs is repeated from its start; any other is extended.
  std::vector<ModelReplay> replays;
  std::vector<Index> simulation_indices;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    const std::vector<Index> latent_indices = model.GetLatentIndices(encoded.individual->name);
    const Index allotted_steps = std::max<Index>(
        1, static_cast<double>(total_steps) * (encoded.step_count() - 1) / recorded);
    const Index steps = HasConstantInputs(encoded) && !model.initial_states.episodic
                            ? allotted_steps
                            : encoded.step_count() - 1;
    const Index passes =
        std::max<Index>(1, std::lround(static_cast<double>(allotted_steps) / steps));
    const auto model_samples =
        model.AssignModelSamples(options.simulations * passes, latent_indices);
    for (Index i = 0; i < std::ssize(model_samples); ++i) {
      replays.push_back({&encoded, 0, steps, model_samples[i]});
      simulation_indices.push_back(i / passes);
    }
  }
  std::vector<Matrix> probabilities(replays.size());
  std::vector<EventStatistics> replay_statistics(replays.size() * labels);
  // Each walk repeats the neighbor search of one rollout, to count its jumps between recorded
  // points that are not consecutive.
  const NeighborModel* neighbors = model.dynamics->GetTabularView();
  std::vector<NeighborRollout> walks;
  for (std::size_t i = 0; neighbors != nullptr && i < replays.size(); ++i)
    walks.emplace_back(*neighbors);
  RunReplays(
      model, replays, true, context, "Simulating events",
      [&](Index index, Index completed_count, const ModelEnvironment& environment,
          Index batch_index) {
        if (neighbors != nullptr) {
          const EncodedEpisode& encoded = *replays[index].encoded;
          Copy(environment.step_result().observations.Cols(batch_index, 1), walks[index].state());
          walks[index].Locate(
              encoded.control_inputs.Cols(std::min(completed_count, encoded.step_count() - 2), 1));
        }
        Matrix& replay_probabilities = probabilities[index];
        if (completed_count == 1) replay_probabilities = Matrix(labels, replays[index].steps);
        Copy(environment.step_result().labels.Cols(batch_index, 1),
             replay_probabilities.Cols(completed_count - 1, 1));
        if (completed_count < replay_probabilities.cols()) return;
        for (Index label = 0; label < labels; ++label) {
          model.event_postprocessors[label].Mark(replay_probabilities.Row(label));
          replay_statistics[index * labels + label].Add(replay_probabilities.Row(label),
                                                        schema.step_s);
        }
        replay_probabilities = {};
      });
  std::vector simulated(labels, std::vector<EventStatistics>(options.simulations));
  for (Index i = 0; i < std::ssize(replay_statistics); ++i)
    simulated[i % labels][simulation_indices[i / labels]].Add(replay_statistics[i]);
  double steps = 0;
  double jumps = 0;
  for (std::size_t i = 0; i < walks.size(); ++i) {
    steps += replays[i].steps;
    jumps += std::max<Index>(1, walks[i].jumps());
  }
  return {simulated, walks.empty() ? kMissing : steps * schema.step_s / jumps};
}

}  // namespace

NamedValues<LabelValidation> ValidateLabels(const FittedModel& model, const Dataset& dataset,
                                            const std::vector<EncodedEpisode>& encoded_episodes,
                                            const ValidateOptions& options,
                                            const Context& context) {
  const Schema& schema = dataset.schema;
  NamedValues<LabelValidation> labels;
  if (schema.labels.empty()) {
    if (model.dynamics->GetTabularView() != nullptr) {
      Warn(context,
           "The model has no labels, so there are no events to compare. Fit it with --label or "
           "--events.");
    }
    return labels;
  }
  const Transitions transitions =
      CollectTransitions(model.encoder, encoded_episodes, kMaxTransitionCount);
  const Matrix predictions = PredictTransitionOutcomes(model, encoded_episodes, transitions);
  const SimulatedEvents simulated = SimulateEvents(model, encoded_episodes, options, context);
  for (Index label = 0; label < std::ssize(schema.labels); ++label) {
    EventStatistics recorded;
    for (const Episode& episode : dataset.episodes)
      recorded.Add(episode.labels.Row(label), schema.step_s);
    if (std::isnan(recorded.fraction())) {
      Warn(context, std::format("These files do not mark `{}`, so its prediction cannot be "
                                "checked. Give --label or --events.",
                                schema.labels[label]));
    }
    std::vector<float> targets(transitions.size());
    for (Index i = 0; i < transitions.size(); ++i)
      targets[i] = transitions.outcomes()[i][1 + label];
    LabelValidation& validation = labels[schema.labels[label]];
    validation = {ComputeRocAuc(predictions.Row(1 + label), targets), SummarizeEvents(recorded),
                  SummarizeSimulations(simulated.statistics[label]),
                  MakeProbabilityPlot(schema, encoded_episodes.front(), transitions,
                                      predictions.Row(1 + label), targets)};
    validation.simulated.postprocessed =
        model.event_postprocessors[label].max_merge_gap_steps > 0 ||
        model.event_postprocessors[label].shortest > 1;
    validation.simulated.mean_follow_s = simulated.mean_follow_s;
  }
  return labels;
}

ValidationResult ValidateModel(const FittedModel& model, const Dataset& dataset,
                               const ValidateOptions& options, const Context& context) {
  const std::vector<EncodedEpisode> encoded_episodes = model.encoder.EncodeEpisodes(dataset);
  ValidationResult result;
  result.model_kind = model.dynamics->kind();
  result.in_sample_fraction = model.fingerprint.ComputeOverlapFraction(dataset);
  // Coarsely quantized signals have a few short sequences in common by chance.
  result.in_sample = result.in_sample_fraction > 0.05;
  for (const Individual& individual : dataset.individuals)
    result.individuals.push_back(
        {individual.name, std::ranges::contains(model.individuals, individual.name)});
  result.warmup_samples = options.warmup_samples;
  result.horizon_s = {options.horizon_s};
  result.assumption = model.result.assumption;
  static_cast<ForecastResult&>(result) =
      EvaluateFreeRun(model, dataset, encoded_episodes, options, context);
  result.labels = ValidateLabels(model, dataset, encoded_episodes, options, context);
  static_cast<ModelDiagnostics&>(result) = RunModelDiagnostics(model, dataset, options, context);
  return result;
}

}  // namespace kybern

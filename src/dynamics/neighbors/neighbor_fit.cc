#include "dynamics/neighbors/neighbor_fit.h"

#include "features/select_embedding.h"

namespace kybern {
namespace {

constexpr Index kMinPointCount = 30;
constexpr Index kMaxPointCount = 2'000'000;
// Exceeds any distance between states, so that a neighbor always has the same discrete action.
constexpr float kDiscreteWeight = 1000;
// The fastest of the paper's fixed rates.
constexpr double kAssumedRateLimitHz = 1;

void CheckNeighborOptions(const Dataset& dataset, const FitOptions& options) {
  RequireWithin("--noise", options.noise.value_or(0), 0, 100);
  const std::string& source = dataset.episodes.front().source;
  const auto& actions = dataset.schema.actions;
  if (options.stimulus.empty()) return;
  if (options.stimulus == "logged") {
    if (!actions.empty()) return;
    ThrowInputError(
        "{}: --stimulus logged needs an --action. With none, use --stimulus interictal.", source);
  }
  if (options.stimulus != "interictal") {
    ThrowInputError("--stimulus {}: choose logged or interictal.", options.stimulus);
  }
  if (dataset.schema.labels.empty()) {
    ThrowInputError(
        "{}: --stimulus interictal needs labels, to tell discharges between seizures from those "
        "within them. Give --label or --events.",
        source);
  }
  if (actions.size() > 1 || (actions.size() == 1 && !actions[0].pulse() &&
                             (actions[0].low != 0 || actions[0].high != 0))) {
    ThrowInputError("{}: --stimulus interictal stands for one 0/1 action. Use --stimulus logged.",
                    source);
  }
}

Floats MakeControlInputWeights(const Encoder& encoder) {
  Floats weights(encoder.embedding.control_input_size(), 1);
  for (Index a = 0; a < std::ssize(encoder.schema.actions); ++a) {
    const auto [first, count] = encoder.embedding.GetControlInputRows(a);
    if (encoder.schema.actions[a].discrete()) std::fill_n(&weights[first], count, kDiscreteWeight);
  }
  return weights;
}

// Returns the steps whose control input and next labels are not missing.
std::vector<Transitions::Origin> FindCompleteSteps(
    const Encoder& encoder, const std::vector<EncodedEpisode>& encoded_episodes, Index input_size) {
  std::vector<Transitions::Origin> origins;
  for (Index c = 0; c < std::ssize(encoded_episodes); ++c) {
    const EncodedEpisode& encoded = encoded_episodes[c];
    const Matrix& labels = encoded.episode->labels;
    const Index first =
        encoded.step_count() > kMaxEpisodicSteps ? encoder.embedding.config().delays - 1 : 0;
    for (Index step = first; step + 1 < encoded.step_count(); ++step) {
      float sum = 0;
      for (Index d = 0; d < input_size; ++d) sum += encoded.control_inputs[d][step];
      for (Index l = 0; l < labels.rows(); ++l) sum += labels[l][step + 1];
      if (!std::isnan(sum)) origins.push_back({c, step, 0, 0});
      if (std::ssize(origins) <= kMaxPointCount) continue;
      ThrowInputError(
          "{}: a `neighbors` model holds up to {} steps. Give a longer --step, or less data.",
          encoded.episode->source, kMaxPointCount);
    }
  }
  return origins;
}

RecordedPoints::Tables TabulatePoints(const Encoder& encoder,
                                      const std::vector<EncodedEpisode>& encoded_episodes,
                                      const std::vector<Transitions::Origin>& steps,
                                      const Floats& weights) {
  const Embedding& embedding = encoder.embedding;
  const Index count = std::ssize(steps);
  const Index size = embedding.state_size();
  const Index labels = std::ssize(encoder.schema.labels);
  RecordedPoints::Tables tables{Matrix(count, size + std::ssize(weights)),
                                weights,
                                Matrix(count, size),
                                Matrix(count, embedding.feature_size()),
                                Matrix(count, labels + 2),
                                {}};
  Index point = 0;
  for (Index c = 0; c < std::ssize(encoded_episodes); ++c) {
    const Episode& episode = *encoded_episodes[c].episode;
    const Index first = point;
    const bool terminated = episode.ending == Ending::kTerminated;
    const auto is_next_point = [&](Index step) {
      return point < count && steps[point].episode_index == c && steps[point].step == step;
    };
    encoder.ForEachStep(encoded_episodes[c], [&](Index step, ConstView embedding_state) {
      if (is_next_point(step - 1)) {
        embedding.Project(embedding_state, {tables.next_states[point], size, 1, 1});
        Copy(embedding.GetPresentFeatures(embedding_state),
             {tables.next_features[point], embedding.feature_size(), 1, 1});
        float* outcome = tables.outcomes[point++];
        const float reward = episode.rewards[0][step - 1];
        outcome[0] = std::isnan(reward) ? 0 : reward;
        Copy(episode.labels.Cols(step, 1), {outcome + 1, labels, 1, 1});
        outcome[1 + labels] = static_cast<float>(terminated && step + 1 == episode.step_count());
      }
      if (!is_next_point(step)) return;
      embedding.Project(embedding_state, {tables.keys[point], size, 1, 1});
      for (Index d = 0; d < std::ssize(weights); ++d) {
        tables.keys[point][size + d] = weights[d] * encoded_episodes[c].control_inputs[d][step];
      }
    });
    if (point > first && episode.step_count() > kMaxEpisodicSteps && !terminated) {
      tables.ends.push_back(point - 1);
    }
  }
  return tables;
}

// Adds a binary action to a model of unstimulated recordings.
void AddAssumedPulse(const FitJob& job, FittedModel& model) {
  Dataset dataset = job.dataset;
  Schema& schema = dataset.schema;
  const std::string name = schema.actions.empty() ? "stim" : schema.actions.front().name;
  schema.actions = {{name, "", {0, 1}, {}, 0, 1}};
  for (Episode& episode : dataset.episodes) episode.actions = Matrix(1, episode.step_count());
  model.encoder = MakeEncoder(dataset, model.encoder.extractor, model.encoder.embedding.config());
  if (model.encoder.embedding.state_size() != job.transitions.state_size) {
    ThrowInputError(
        "--stimulus interictal needs a state without past actions. Use --embedding spectral.");
  }
  model.initial_states = InitialStateDistribution::Collect(
      model.encoder, model.encoder.EncodeEpisodes(dataset), job.random.Fork("starts"));
  const Index gap = std::max<Index>(1, std::lround(1 / (kAssumedRateLimitHz * schema.step_s)));
  const Index window = GetShortWindowSteps(schema);
  const Index max_pulse_count = (window + gap - 1) / gap;
  model.constraints = {
      {0, 1, ActionConstraints::kUnbounded, gap, {{window, static_cast<double>(max_pulse_count)}}}};
}

void AssumeInterictal(const FitJob& job, const NeighborFit& fit, FittedModel& model) {
  if (!fit.gain) AddAssumedPulse(job, model);
  model.identifiability = {IdentifiabilityResult()};
  // The rewards of unstimulated recordings do not include the cost of a pulse.
  model.encoder.schema.has_reward = false;
  job.result.assumption = std::format(
      "This rests on an assumption, not on evidence: that a pulse of `{}` acts like an interictal "
      "discharge, {}.",
      model.schema().actions.front().name,
      fit.gain ? std::format("at {:g} times its size, which fits the stimulated recordings best",
                             *fit.gain)
               : "of the same size; there were no pulses to check this against");
  job.result.notes.push_back(*job.result.assumption);
}

}  // namespace

NeighborFit FitNeighborModel(const Dataset& dataset, const Encoder& encoder,
                             const FitOptions& options, const Random& random) {
  CheckNeighborOptions(dataset, options);
  const bool interictal = options.stimulus == "interictal";
  std::vector<EncodedEpisode> encoded_episodes;
  std::vector<EncodedEpisode> stimulated;
  for (EncodedEpisode& encoded : encoder.EncodeEpisodes(dataset)) {
    (interictal && HasPulse(*encoded.episode) ? stimulated : encoded_episodes)
        .push_back(std::move(encoded));
  }
  const Floats weights = interictal ? Floats() : MakeControlInputWeights(encoder);
  const auto steps = FindCompleteSteps(encoder, encoded_episodes, std::ssize(weights));
  if (std::ssize(steps) < kMinPointCount) {
    ThrowInputError(
        "{}: only {} steps {} known actions and labels, and the model needs {}. Give more.",
        dataset.episodes.front().source, steps.size(),
        interictal ? "of unstimulated recordings have" : "have", kMinPointCount);
  }
  NeighborFit fit;
  fit.model.individual_count = std::ssize(dataset.individuals);
  fit.model.points =
      std::make_shared<RecordedPoints>(TabulatePoints(encoder, encoded_episodes, steps, weights));
  CalibrateNeighborNoise(dataset, options.noise, random.Fork("noise"), fit);
  if (interictal) FitInterictalStimulus(encoder, stimulated, random.Fork("gain"), fit);
  return fit;
}

namespace {

void FitNeighbors(const FitJob& job, FittedModel& model) {
  const NeighborFit fit = FitNeighborModel(job.dataset, model.encoder, job.options, job.random);
  model.dynamics = std::make_shared<NeighborModel>(fit.model);
  if (!fit.is_postprocessed) std::ranges::fill(model.event_postprocessors, EventPostprocessor());
  const bool interictal = !fit.model.stimulus_offset.empty();
  const double follow_s = fit.follow_steps * model.schema().step_s;
  FitResult& result = job.result;
  result.latent = "none";
  result.details["neighbors"] = {{"points", fit.model.points->size()},
                                 {"noise", fit.model.noise},
                                 {"mean_follow_s", follow_s},
                                 {"simulation_error", fit.error},
                                 {"stimulus", interictal ? "interictal" : "logged"},
                                 {"gain", fit.gain.value_or(kMissing)},
                                 {"events_cleaned", fit.is_postprocessed}};
  if (const auto& spectral = result.embedding->spectral)
    result.notes.push_back(spectral->at("reason"));
  result.notes.push_back(
      std::format("With noise {:.3g}, simulations follow consecutive recorded points for {:.3g} s "
                  "at a time, and their statistics are off by up to {:.0f}%.",
                  fit.model.noise, follow_s, 100 * fit.error));
  if (interictal) {
    AssumeInterictal(job, fit, model);
  } else if (!model.schema().labels.empty() &&
             std::ranges::none_of(job.dataset.episodes, HasPulse)) {
    result.notes.emplace_back(
        "No pulses were logged. To learn a policy under an assumed effect, fit with --stimulus "
        "interictal.");
  }
}

}  // namespace

const ModelFamily kNeighborsFamily{.name = "neighbors",
                                   .fit = FitNeighbors,
                                   .restore = RestoreNeighbors,
                                   .is_instance_based = true};

}  // namespace kybern

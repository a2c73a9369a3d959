#include <zlib.h>

#include <filesystem>
#include <numeric>

#include "core/error.h"
#include "core/progress.h"
#include "dynamics/diagnostics/step_response.h"
#include "dynamics/episodic_options.h"
#include "dynamics/registry.h"
#include "dynamics/spectral_config.h"
#include "features/select_embedding.h"

namespace kybern {
namespace {

constexpr Index kMinTransitionCount = 30;
// A fit with default options would never sample the transitions beyond this limit.
constexpr Index kMaxTransitionValueCount = 120'000'000;
// This limit keeps a model and its outcome networks well below the maximum .kyb file size.
constexpr Index kMaxWeightCount = 50'000'000;

void CheckFitOptions(const FitOptions& options) {
  const bool linear = FindModelFamily(options.model).supports_linear_latent;
  if (options.latent != "embedded" && options.latent != "none" &&
      !(linear && options.latent == "linear")) {
    ThrowInputError("--latent {}: choose embedded or none, or linear with --model {}.",
                    options.latent,
                    FormatEntryNames(ListModelFamilies() |
                                     std::views::filter(&ModelFamily::supports_linear_latent)));
  }
  if (!options.embedding.empty() && options.embedding != "history" &&
      options.embedding != "spectral") {
    ThrowInputError("--embedding {}: choose history or spectral.", options.embedding);
  }
  RequireWithin("--checkpoint-every", options.checkpoint_every_s, 0, 1e9);
  RequireWithin("--members", options.members, 1, 32);
  RequireWithin("--modes", options.modes.value_or(1), 1, MixtureDensityHead::kMaxComponentCount);
  RequireWithin("--latent-size", options.latent_size.value_or(1), 1, 64);
  RequireWithin("--max-updates", options.max_updates.value_or(300), 300, 100'000'000);
  RequireWithin("The number of --hidden layers", std::ssize(options.hidden), 0, 8);
  for (const int width : options.hidden) RequireWithin("--hidden", width, 1, 2048);
}

bool UsesSpectralEmbedding(const FitOptions& options) {
  const EmbedOptions& spectral = options.spectral;
  return options.embedding.empty()
             ? FindModelFamily(options.model).is_instance_based || spectral.window_s ||
                   spectral.dimension || spectral.max_window_s || spectral.by_simulation
             : options.embedding == "spectral";
}

void RequireSignal(const Dataset& dataset) {
  const auto& channels = dataset.schema.observations;
  for (Index channel = 0; channel < std::ssize(channels); ++channel) {
    for (const Episode& episode : dataset.episodes) {
      const auto samples = episode.samples.Row(channel);
      const auto first = std::ranges::find_if(samples, [](float x) { return !std::isnan(x); });
      if (std::any_of(first, samples.end(), [&](float x) { return x < *first || x > *first; }))
        return;
    }
  }
  ThrowInputError(
      "{}: `{}` is constant, so there is nothing to model. Check the recording, or --observe "
      "another channel.",
      dataset.episodes.front().source, channels.front().name);
}

void CheckModelSize(const Encoder& encoder, const FitOptions& options) {
  const TrainOptions train = MakeTrainOptions(options);
  const Index inputs = encoder.embedding.state_size() + encoder.embedding.control_input_size();
  const MixtureDensityHead head{options.modes.value_or(MixtureDensityHead::kMaxComponentCount),
                                encoder.extractor.size()};
  const Index weights =
      options.members *
      MakeMlpArchitecture(inputs, train.hidden, head.output_count()).parameter_count();
  if (weights <= kMaxWeightCount) return;
  ThrowInputError(
      "The networks would have {} weights, and the limit is {}. Give narrower --hidden layers or "
      "fewer --members.",
      weights, kMaxWeightCount);
}

FitResult DescribeFit(const Dataset& dataset, const FittedModel& model,
                      const Transitions& transitions, const FitOptions& options,
                      const Context& context) {
  const Schema& schema = dataset.schema;
  FitResult result;
  result.model = options.model;
  result.latent = options.latent;
  result.seed = context.seed;
  result.files = dataset.load_config.file_names;
  result.individuals = model.individuals;
  result.episode_count = std::ssize(dataset.episodes);
  result.transition_count = transitions.size();
  result.rate_hz = schema.rate_hz;
  result.step_s = schema.step_s;
  result.logged_rates = SummarizeLabelByRate(dataset);
  // The round trip resets the options that are not stored, such as the checkpoint directory.
  Json(options).get_to(result.settings);
  EmbeddingSummary& embedding = result.embedding.emplace();
  for (Index f = 0; f < model.encoder.extractor.size(); ++f)
    embedding.features.push_back(model.encoder.extractor.GetName(schema, f));
  const EmbeddingConfig& config = model.encoder.embedding.config();
  embedding.delays = config.delays;
  for (const float steps : config.averages) embedding.averages_s.push_back(steps * schema.step_s);
  embedding.state_size = transitions.state_size;
  return result;
}

// The directory name hashes the data, options and seed, so that only an identical fit resumes.
CheckpointConfig MakeCheckpoints(const Transitions& transitions, const FitOptions& options,
                                 const Context& context) {
  if (options.checkpoint.empty()) return {};
  const auto checksum = [](const void* bytes, std::size_t size) {
    return crc32_z(0, static_cast<const Bytef*>(bytes), size);
  };
  const ConstView table = transitions.table;
  const std::string settings =
      std::format("{} {} {}", KYBERN_VERSION, context.seed, SerializeJson(options));
  const std::string directory =
      std::format("{}/{:08x}{:08x}{:08x}", options.checkpoint,
                  checksum(table.data, table.rows * table.stride * sizeof(float)),
                  checksum(transitions.origins.data(), table.rows * sizeof(Transitions::Origin)),
                  checksum(settings.data(), settings.size()));
  if (std::filesystem::exists(directory))
    Warn(context, std::format("Resuming from {}.", directory));
  return {directory, std::chrono::duration<double>(options.checkpoint_every_s)};
}

}  // namespace

TrainOptions MakeTrainOptions(const FitOptions& options) {
  TrainOptions train;
  if (!options.hidden.empty()) train.hidden.assign(options.hidden.begin(), options.hidden.end());
  train.members = options.members;
  train.latent_size =
      options.latent == "none" ? 0 : options.latent_size.value_or(train.latent_size);
  train.max_updates = options.max_updates.value_or(train.max_updates);
  return train;
}

FittedModel FitModel(const Dataset& dataset, const FitOptions& requested, const Context& context) {
  CheckFitOptions(requested);
  RequireSignal(dataset);
  const Random random(context.seed);
  FittedModel model;
  Progress progress(context, "Choosing the embedding", 2);
  const FeatureExtractor extractor = FeatureExtractor::Fit(dataset);
  const FitOptions options =
      ApplyEpisodicDefaults(dataset, extractor, requested, random.Fork("task"));
  Json spectral;
  EmbeddingConfig config =
      UsesSpectralEmbedding(options)
          ? SelectSpectralConfig(dataset, extractor, DelaySpace(dataset, extractor), options,
                                 context, spectral)
          : SelectEmbeddingConfig(dataset, extractor, {options.delays, options.averages_s});
  progress.Advance();
  model.encoder = MakeEncoder(dataset, extractor, std::move(config));
  CheckModelSize(model.encoder, options);
  const std::vector<EncodedEpisode> encoded_episodes = model.encoder.EncodeEpisodes(dataset);
  const Transitions transitions =
      CollectTransitions(model.encoder, encoded_episodes,
                         kMaxTransitionValueCount / (model.encoder.embedding.state_size() + 32));
  if (transitions.size() < kMinTransitionCount) {
    ThrowInputError(
        "{}: only {} usable steps, and a model needs {}. Give more data, or a shorter --step.",
        dataset.episodes.front().source, transitions.size(), kMinTransitionCount);
  }
  model.load_config = dataset.load_config;
  for (const Individual& individual : dataset.individuals)
    model.individuals.push_back(individual.name);
  const Index individuals = std::ssize(model.individuals);
  model.latent_individuals.resize(individuals);
  std::ranges::iota(model.latent_individuals, 0);
  model.initial_states =
      InitialStateDistribution::Collect(model.encoder, encoded_episodes, random.Fork("starts"));
  model.logged = LoggedSteps::Collect(model.encoder, encoded_episodes);
  model.constraints = MeasureActionConstraints(dataset);
  model.identifiability =
      CheckIdentifiability(dataset, model.encoder, transitions, random.Fork("evidence"));
  for (Index label = 0; label < transitions.label_size; ++label) {
    model.event_postprocessors.push_back(EventPostprocessor::Fit(dataset, label));
  }
  model.fingerprint = Fingerprint::Compute(dataset);
  progress.Advance();

  model.result = DescribeFit(dataset, model, transitions, options, context);
  if (!spectral.is_null()) model.result.embedding->spectral.emplace(spectral);
  TrainOptions train = MakeTrainOptions(options);
  train.checkpoints = MakeCheckpoints(transitions, options, context);
  FindModelFamily(options.model)
      .fit({dataset, encoded_episodes, transitions, options, train, random, context, model.result},
           model);
  CheckConfounding(model);
  for (const auto& [action, identifiability] :
       std::views::zip(model.schema().actions, model.identifiability)) {
    model.result.evidence[action.name] = identifiability;
    if (!identifiability.failure_reason.empty())
      Warn(context, "`learn` will refuse this model. " + identifiability.failure_reason);
  }
  train.checkpoints.Remove();
  return model;
}

}  // namespace kybern

// The reports of `fit` and `adapt`, which a model stores under `provenance`.
#pragma once

#include "dynamics/diagnostics/identifiability.h"
#include "dynamics/events.h"
#include "kybern/options.h"

namespace kybern {

// A result whose JSON object also has keys that are displayed, but never affect behavior.
template <class Fields>
struct WithDetails : Fields {
  // Sentences that are shown to the user.
  std::vector<std::string> notes;
  // The keys specific to one model family or learner.
  Json details = Json::object();
};

template <class Fields>
void to_json(Json& json, const WithDetails<Fields>& result) {
  json = static_cast<const Fields&>(result);
  if (!result.notes.empty()) json["notes"] = result.notes;
  json.update(result.details);
}

template <class Fields>
void from_json(const Json& json, WithDetails<Fields>& result) {
  json.get_to(static_cast<Fields&>(result));
  result.notes = json.value("notes", result.notes);
  result.details = json;
  result.details.erase("notes");
  VisitFields(std::type_identity<Fields>(), result,
              [&](const char* key, const auto&) { result.details.erase(key); });
}

// Convert a result to and from its stored form, which is valid UTF-8 and has null for NaN.
Json EncodeProvenance(const Json& result);
Json DecodeProvenance(Json stored);

struct PosteriorSummary {
  // Both are relative to the standard deviation of the population's latents.
  double deviation_ratio = kMissing;
  double distance = kMissing;
  bool is_out_of_distribution = false;
  bool is_uninformative = false;
};
KYBERN_RESULT_FIELDS(PosteriorSummary, ("spread_over_prior", deviation_ratio),
                     ("distance_from_population", distance),
                     ("unlike_any_seen", is_out_of_distribution), ("says_little", is_uninformative))

struct ErrorChange {
  double before = kMissing;
  double after = kMissing;
};
KYBERN_RESULT_FIELDS(ErrorChange, before, after)

struct AdaptSummary {
  std::string individual;
  std::vector<std::string> files;
  Index transition_count = 0;
  // Whether the weights were fine-tuned, as well as the latent.
  bool refined = false;
  std::uint64_t seed = 0;
  std::optional<PosteriorSummary> posterior;
  std::optional<ErrorChange> one_step_error;
};
KYBERN_RESULT_FIELDS(AdaptSummary, individual, files, ("transitions", transition_count), refined,
                     seed, posterior, one_step_error)
using AdaptResult = WithDetails<AdaptSummary>;

struct EmbeddingSummary {
  std::vector<std::string> features;
  decltype(EmbeddingConfig::delays) delays = {};
  std::vector<double> averages_s;
  Index state_size = 0;
  // The report of SelectSpectralConfig.
  std::optional<Json> spectral;
};
KYBERN_RESULT_FIELDS(EmbeddingSummary, features, delays, averages_s, state_size, spectral)

// Only the options that determine the fitted model are serialized.
void to_json(Json& json, const FitOptions& options);
void from_json(const Json& json, FitOptions& options);

// The fields that identify no file or individual. A saved policy retains only these.
struct AnonymousFitSummary {
  std::string model;
  std::string latent;
  std::uint64_t seed = 0;
  Index episode_count = 0;
  Index transition_count = 0;
  double rate_hz = kMissing;
  double step_s = kMissing;
  std::vector<LoggedRate> logged_rates;
  FitOptions settings;
  // By action name.
  NamedValues<IdentifiabilityResult> evidence;
  // What the model assumes about an effect that its logs do not show.
  std::optional<std::string> assumption;
  // Set only when anonymized.
  std::optional<Index> individual_count;
};
KYBERN_RESULT_FIELDS(AnonymousFitSummary, model, latent, seed, ("episodes", episode_count),
                     ("transitions", transition_count), rate_hz, step_s, logged_rates, settings,
                     evidence, assumption, individual_count)

struct FitSummary : AnonymousFitSummary {
  Index GetIndividualCount() const {
    return individuals ? std::ssize(*individuals) : individual_count.value_or(0);
  }

  std::optional<std::vector<std::string>> files;
  std::optional<std::vector<std::string>> individuals;
  std::optional<EmbeddingSummary> embedding;
  std::optional<AdaptResult> adaptation;
};
KYBERN_RESULT_FIELDS(FitSummary, KYBERN_BASE(AnonymousFitSummary), files, individuals, embedding,
                     adaptation)
using FitResult = WithDetails<FitSummary>;

}  // namespace kybern

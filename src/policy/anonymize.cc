#include "policy/anonymize.h"

namespace kybern {
namespace {

// Copies only the base class, so that a field added to FitSummary stays out of policies by default.
FitResult AnonymizeFitResult(const FitResult& result) {
  FitResult anonymized;
  static_cast<AnonymousFitSummary&>(anonymized) = result;
  anonymized.individual_count = result.GetIndividualCount();
  return anonymized;
}

void RemoveIndividualScores(Json& scores) {
  if (!scores.is_structured()) return;
  if (scores.contains("individuals")) {
    const std::size_t individual_count = scores.at("individuals").size();
    scores.erase("individuals");
    scores["individual_count"] = individual_count;
  }
  for (Json& child : scores) RemoveIndividualScores(child);
}

}  // namespace

LoadConfig AnonymizeDescription(LoadConfig load_config) {
  load_config.file_names.clear();
  load_config.description.events.clear();
  load_config.description.labelled.clear();
  // A regular expression over paths can contain directory and individual names.
  load_config.description.individual_from.clear();
  return load_config;
}

LearnResult AnonymizeLearnResult(LearnResult result) {
  result.fit = result.fit.transform(AnonymizeFitResult);
  Json& details = result.details;
  if (details.contains("predicted")) RemoveIndividualScores(details.at("predicted"));
  // The pulse graph's plot has the coordinates of recorded states.
  if (details.contains("graph")) details.at("graph").erase("plot");
  return result;
}

FittedModel AnonymizeModel(FittedModel model) {
  model.load_config = AnonymizeDescription(std::move(model.load_config));
  for (std::size_t index = 0; index < model.individuals.size(); ++index)
    model.individuals[index] = std::to_string(index);
  model.fingerprint = {};
  model.logged.steps = Matrix(model.logged.steps.rows(), 0);
  model.result = AnonymizeFitResult(model.result);
  return model;
}

}  // namespace kybern

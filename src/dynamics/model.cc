#include "dynamics/model.h"

#include "data/schema_json.h"
#include "dynamics/registry.h"

namespace kybern {

KYBERN_JSON_FIELDS(Fingerprint, threshold, hashes)

std::vector<Index> FittedModel::GetLatentIndices(const std::string& name) const {
  const Index individual = std::ranges::find(individuals, name) - individuals.begin();
  std::vector<Index> indices;
  for (Index latent_index = 0; latent_index < std::ssize(latent_individuals); ++latent_index) {
    if (individual == std::ssize(individuals) || latent_individuals[latent_index] == individual)
      indices.push_back(latent_index);
  }
  return indices;
}

std::vector<ModelSample> FittedModel::AssignModelSamples(Index batch_size,
                                                         const std::vector<Index>& latent_indices,
                                                         Index assignment_offset) const {
  std::vector<ModelSample> model_samples(batch_size);
  for (Index batch_index = 0; batch_index < batch_size; ++batch_index) {
    model_samples[batch_index] = {batch_index * dynamics->member_count() / batch_size,
                                  latent_indices[(assignment_offset * batch_size + batch_index) %
                                                 std::ssize(latent_indices)]};
  }
  return model_samples;
}

std::vector<ModelSample> FittedModel::DrawRandomizedModelSamples(Index batch_size,
                                                                 Index assignment_offset,
                                                                 Random random) const {
  constexpr double kMaxExtrapolationFactor = 0.5;
  std::vector<ModelSample> model_samples =
      AssignModelSamples(batch_size, GetLatentIndices(""), assignment_offset);
  for (Index batch_index = 0; batch_index < batch_size; ++batch_index) {
    ModelSample& model_sample = model_samples[batch_index];
    model_sample.member = batch_index * training_member_count() / batch_size;
    model_sample.reference_latent_index = random.DrawIndex(std::ssize(latent_individuals));
    model_sample.extrapolation_factor =
        individuals.size() > 1 ? random.DrawUniform(0, kMaxExtrapolationFactor) : 0;
  }
  return model_samples;
}

bool IsSameEncoder(const Encoder& first, const Encoder& second) {
  return Json(first) == Json(second);
}

void to_json(Json& json, const FittedModel& model) {
  json = {{"encoder", model.encoder},
          {"description", model.load_config},
          {"individuals", model.individuals},
          {"personas", model.latent_individuals},
          {"model", model.dynamics->kind()},
          {"dynamics", model.dynamics->Save()},
          {"starts", model.initial_states},
          {"logged", model.logged},
          {"usage", model.constraints},
          {"evidence", model.identifiability},
          {"event_rules", model.event_postprocessors},
          {"fingerprint", model.fingerprint},
          {"provenance", EncodeProvenance(model.result)}};
}

void from_json(const Json& json, FittedModel& model) {
  json.at("encoder").get_to(model.encoder);
  json.at("description").get_to(model.load_config);
  json.at("individuals").get_to(model.individuals);
  json.at("personas").get_to(model.latent_individuals);
  json.at("usage").get_to(model.constraints);
  json.at("evidence").get_to(model.identifiability);
  json.at("event_rules").get_to(model.event_postprocessors);
  json.at("fingerprint").get_to(model.fingerprint);
  model.initial_states = InitialStateDistribution::Restore(json.at("starts"), model.encoder);
  model.logged = LoggedSteps::Restore(json.at("logged"), model.schema());
  DecodeProvenance(json.at("provenance")).get_to(model.result);
  const std::size_t action_count = model.schema().actions.size();
  Require(model.constraints.size() == action_count &&
              model.identifiability.size() == action_count &&
              model.event_postprocessors.size() == model.schema().labels.size() &&
              !model.latent_individuals.empty() &&
              std::ranges::all_of(
                  model.individuals,
                  [&](const auto& name) { return !model.GetLatentIndices(name).empty(); }),
          "the model's usage, evidence, event_rules or personas do not match its schema");
  model.dynamics =
      FindModelFamily(json.at("model"))
          .restore(json.at("dynamics"), model.encoder, std::ssize(model.latent_individuals));
}

}  // namespace kybern

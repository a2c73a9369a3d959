#include "data/schema_json.h"

#include "core/error.h"
#include "core/serial.h"
#include "data/description_fields.h"
#include "data/readers/input_file.h"

namespace kybern {

KYBERN_JSON_FIELDS(ActionSpec, name, unit, levels, level_names, low, high)

namespace {

void RequireValidSchema(bool condition, std::string_view rule) {
  if (!condition) ThrowInputError("the stored description of the data is damaged: {}.", rule);
}

Json QuantitiesToJson(const std::vector<Quantity>& quantities) {
  Json list = Json::array();
  for (const auto& [name, unit, angle, offset] : quantities) {
    list.push_back({{"name", name}, {"unit", unit}, {"angle", angle}});
    if (offset != 0) list.back()["offset"] = offset;
  }
  return list;
}

const Json& GetStoredList(const Json& json, const char* key) {
  const Json& list = json.at(key);
  RequireValidSchema(list.is_array() && std::ssize(list) <= kMaxChannelCount,
                     std::format("'{}' must be a list of at most {}", key, kMaxChannelCount));
  return list;
}

std::vector<Quantity> QuantitiesFromJson(const Json& list) {
  std::vector<Quantity> quantities;
  for (const Json& item : list) {
    quantities.push_back({item.at("name").get<std::string>(), item.at("unit").get<std::string>(),
                          item.at("angle").get<bool>(), item.value("offset", 0.0)});
    RequireValidSchema(std::isfinite(quantities.back().offset), "an offset must be finite");
  }
  return quantities;
}

ActionSpec ActionSpecFromJson(const Json& json) {
  GetStoredList(json, "levels");  // Checks the length.
  auto action = json.get<ActionSpec>();
  const auto finite = [](float value) { return std::isfinite(value); };
  RequireValidSchema(finite(action.low) && finite(action.high) && action.low <= action.high,
                     "an action's range must be finite and in order");
  RequireValidSchema(
      std::ranges::all_of(action.levels, finite) &&
          std::ranges::adjacent_find(action.levels, std::greater_equal()) == action.levels.end(),
      "an action's levels must be finite and ascending");
  RequireValidSchema(
      action.level_names.empty() || action.level_names.size() == action.levels.size(),
      "an action must name all its levels or none");
  return action;
}

}  // namespace

void to_json(Json& json, const Schema& schema) {
  json = {{"observations", QuantitiesToJson(schema.observations)},
          {"actions", schema.actions},
          {"inputs", QuantitiesToJson(schema.inputs)},
          {"covariates", QuantitiesToJson(schema.covariates)},
          {"labels", schema.labels},
          {"has_reward", schema.has_reward},
          {"has_terminal", schema.has_terminal},
          {"rate_hz", schema.rate_hz},
          {"step_s", schema.step_s}};
}

void from_json(const Json& json, Schema& schema) {
  schema = {};
  schema.observations = QuantitiesFromJson(GetStoredList(json, "observations"));
  for (const Json& action : GetStoredList(json, "actions"))
    schema.actions.push_back(ActionSpecFromJson(action));
  schema.inputs = QuantitiesFromJson(GetStoredList(json, "inputs"));
  schema.covariates = QuantitiesFromJson(GetStoredList(json, "covariates"));
  GetStoredList(json, "labels").get_to(schema.labels);
  json.at("has_reward").get_to(schema.has_reward);
  json.at("has_terminal").get_to(schema.has_terminal);
  json.at("rate_hz").get_to(schema.rate_hz);
  json.at("step_s").get_to(schema.step_s);
  RequireValidSchema(!schema.observations.empty(), "there must be at least one observation");
  RequireValidSchema(schema.rate_hz > 0 && schema.samples_per_step() >= 1 &&
                         schema.samples_per_step() <= static_cast<double>(kMaxValueCount),
                     "the rate must be positive, and a step at least one sample");
}

void to_json(Json& json, const LoadConfig& load_config) {
  const Description& description = load_config.description;
  json = {{"file_names", load_config.file_names}};
  for (const auto& [key, field] : kDescriptionLists) json[key] = description.*field;
  for (const auto& [key, field] : kDescriptionTexts) json[key] = description.*field;
  for (const auto& [key, field] : kDescriptionNumbers) {
    if (const auto& number = description.*field) json[key] = *number;
  }
}

void from_json(const Json& json, LoadConfig& load_config) {
  load_config = {};
  Description& description = load_config.description;
  json.at("file_names").get_to(load_config.file_names);
  for (const auto& [key, field] : kDescriptionLists)
    description.*field = json.value(key, std::vector<std::string>());
  for (const auto& [key, field] : kDescriptionTexts) description.*field = json.value(key, "");
  for (const auto& [key, field] : kDescriptionNumbers) {
    if (json.contains(key)) description.*field = json.at(key).get<double>();
  }
  CheckDescription(description);
}

}  // namespace kybern

// Serialization of a model's schema and description. Reading throws InputError for invalid values,
// and the JSON library's exceptions for missing keys and wrong types.
#pragma once

#include "core/json.h"
#include "data/dataset.h"

namespace kybern {

void to_json(Json& json, const Schema& schema);
void from_json(const Json& json, Schema& schema);
void to_json(Json& json, const LoadConfig& load_config);
void from_json(const Json& json, LoadConfig& load_config);

}  // namespace kybern

#pragma once

#include <nlohmann/json_fwd.hpp>

namespace kybern {

using Json = nlohmann::ordered_json;

}  // namespace kybern

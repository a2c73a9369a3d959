#pragma once

#include <string>
#include <vector>

#include "core/json.h"
#include "kybern/context.h"
#include "kybern/description.h"

namespace kybern {

// Describes the files, the dataset assembled from them and any problems. Keys: see docs/data.md.
Json InspectFiles(const std::vector<std::string>& paths, const Description& description,
                  const Context& context);

}  // namespace kybern

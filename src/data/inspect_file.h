#pragma once

#include <string>
#include <vector>

#include "core/json.h"
#include "data/assembly/column_roles.h"

namespace kybern {

// One entry of InspectFiles' `files`, for the file at `file_index`. Appends to `problems`.
Json InspectFile(const std::string& path, std::size_t file_index, const ColumnRoles& roles,
                 std::vector<std::string>& problems);

}  // namespace kybern

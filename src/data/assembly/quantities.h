#pragma once

#include <vector>

#include "data/assembly/column_roles.h"

namespace kybern {

// Resolves each name in the description to a column or events, converts the columns, and returns
// the schema without timing. Afterwards only event selectors in `roles` have a `text`.
Schema PrepareQuantities(std::vector<Recording>& recordings, ColumnRoles& roles,
                         const Context& context);

}  // namespace kybern

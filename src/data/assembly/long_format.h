// Tables with one row per measurement: a column names the variable and another holds its value.
#pragma once

#include <optional>

#include "data/assembly/column_roles.h"

namespace kybern {

struct LongFormatColumns {
  const Channel* variable;
  const Channel* value;
  // May be null.
  const Channel* unit;
};

// Detects the long format from the column names only.
std::optional<LongFormatColumns> FindLongFormatColumns(const Recording& table);

// Replaces the value column by one column per variable, empty in the other variables' rows. Throws
// InputError if the flags use a value column of several variables as one signal.
void PivotLongFormat(Recording& table, const ColumnRoles& roles);

}  // namespace kybern

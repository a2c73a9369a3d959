#pragma once

#include <string_view>

#include "data/recording.h"

namespace kybern {

// Throws InputError if the minimum or maximum of a table column is a conventional missing-value
// code, such as -9999, and is far from the other values. No other outlier is rejected. `name` is
// the column as the flags spell it. With `is_dose`, -1 and 999 count as real settings.
void RejectSentinelValues(const Recording& recording, const Channel& channel, std::string_view name,
                          bool is_dose);

}  // namespace kybern

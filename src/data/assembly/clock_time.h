#pragma once

#include <optional>
#include <string_view>

#include "data/recording.h"

namespace kybern {

// The clock's reading in the first row of a time column.
struct ClockOrigin {
  double seconds = 0;
  bool has_date = false;
  bool has_utc_offset = false;
};

// Converts numbers with a unit, clock times or dates to seconds in `time.precise`. Clock times and
// dates become relative to the first row, whose time is returned. Clock times without a date take
// it from `date_column`, which may be null.
std::optional<ClockOrigin> ConvertToSeconds(const Recording& recording, Channel& time,
                                            std::string_view date_order,
                                            const Channel* date_column = nullptr);

}  // namespace kybern

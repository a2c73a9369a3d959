// Parses one cell that holds a date, a clock time or both.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace kybern {

inline constexpr double kSecondsPerDay = 86400;

struct ClockReading {
  // In the order written; all zero without a date.
  int date[3] = {};
  bool dotted = false;
  // Since midnight, in UTC if `has_utc_offset`.
  double seconds = 0;
  bool has_utc_offset = false;
  // 2 for A:B, 3 for A:B:C, and 0 without a time.
  int field_count = 0;
  bool has_fraction = false;
  bool has_am_pm = false;

  bool has_date() const { return date[1] > 0; }
  bool year_first() const { return date[0] > 31; }
};

// [date] [H:MM[:SS.fff] [am|pm] [Z|+HH:MM]], or MM:SS.fff.
std::optional<ClockReading> ParseClockReading(std::string_view cell);

// Returns nullopt if `readings` are ambiguous and the order affects their intervals.
std::optional<bool> InferDayFirst(const std::vector<ClockReading>& readings,
                                  std::string_view order);

// Zero without a date, and empty for a date that does not exist.
std::optional<double> ToEpochDays(const ClockReading& reading, bool day_first);

// Converts a clock time to seconds since midnight, or a date to seconds since 1970.
std::optional<double> ParseClockSeconds(std::string_view cell, std::string_view date_order);

}  // namespace kybern

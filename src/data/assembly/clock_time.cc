#include "data/assembly/clock_time.h"

#include <cmath>
#include <ranges>
#include <unordered_map>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/clock_reading.h"
#include "data/assembly/columns.h"
#include "data/units.h"

namespace kybern {
namespace {

// UTC offsets differ by at least this, so a shorter interval shows that two rows share one.
constexpr double kMinUtcOffsetDifferenceS = 900;
// An upper bound on times in seconds. As a Unix time it is the year 5138.
constexpr double kMaxPlausibleSeconds = 1e11;
// The years 2000 to 2050 as Unix times.
constexpr double kMinUnixTimeS = 946'684'800;
constexpr double kMaxUnixTimeS = 2'524'608'000;
// The same years, and 1970-01-01, as a spreadsheet's days since 1900.
constexpr double kMinSpreadsheetDay = 36'526;
constexpr double kMaxSpreadsheetDay = 55'153;
constexpr double kSpreadsheetEpochDay = 25'569;

// The distinct cells of a column of dates or times.
struct ClockCells {
  [[noreturn]] void ThrowInvalid(Index index) const {
    ThrowInputError(
        "{}: '{}' in column '{}' is not a time. Write seconds, 13:05:00 or 2024-01-31 13:05:00.",
        FormatLocation(index), texts[index], column.name);
  }
  std::string FormatLocation(Index index) const {
    Index row = 0;
    while (row < column.size() && column.GetText(row) != texts[index]) ++row;
    return recording.FormatLocation(row);
  }

  const Recording& recording;
  const Channel& column;
  const std::vector<std::string>& texts;
};

std::vector<ClockReading> ParseClockCells(const ClockCells& cells) {
  std::vector<ClockReading> readings;
  for (const auto& [i, text] : std::views::enumerate(cells.texts)) {
    const auto reading = ParseClockReading(text);
    if (!reading) cells.ThrowInvalid(i);
    readings.push_back(*reading);
  }
  return readings;
}

std::vector<double> ComputeEpochDays(const ClockCells& cells,
                                     const std::vector<ClockReading>& readings,
                                     std::string_view date_order) {
  const auto day_first = InferDayFirst(readings, date_order);
  if (!day_first) {
    ThrowInputError("{}: '{}' could have the day or the month first. Give --date-order dmy or mdy.",
                    cells.FormatLocation(0), cells.texts[0]);
  }
  std::vector<double> days;
  for (Index i = 0; i < std::ssize(readings); ++i) {
    const auto day = ToEpochDays(readings[i], *day_first);
    if (!day) cells.ThrowInvalid(i);
    days.push_back(*day);
  }
  return days;
}

// The day of each row, from dates or day numbers. An empty cell repeats the one above. The result
// is empty if the column holds neither, such as the names of weekdays.
std::vector<double> ReadRowDays(const Recording& recording, const Channel& column,
                                std::string_view date_order) {
  std::vector<std::string> texts;
  std::unordered_map<std::string, Index> indices;
  std::vector<double> row_days(column.size());
  Index index = 0;
  for (Index row = 0; row < column.size(); ++row) {
    if (row == 0 || column.At(row) != column.At(row - 1)) {
      if (std::string text = column.GetText(row); !text.empty()) {
        index = indices.try_emplace(text, std::ssize(texts)).first->second;
        if (index == std::ssize(texts)) texts.push_back(std::move(text));
      }
    }
    row_days[row] = static_cast<double>(index);
  }
  const auto has_digit = [](const std::string& text) {
    return text.find_first_of("0123456789") != text.npos;
  };
  if (std::ranges::none_of(texts, has_digit)) return {};
  std::vector<double> days;
  for (std::string& text : texts) {
    const auto number = ParseNumber(text);
    if (!number) continue;
    if (text.size() == 8 && *number > 19'000'000) {
      text.insert(6, "-").insert(4, "-");  // YYYYMMDD
    } else {
      const bool is_spreadsheet_date =
          *number >= kMinSpreadsheetDay && *number <= kMaxSpreadsheetDay;
      days.push_back(std::floor(*number) - (is_spreadsheet_date ? kSpreadsheetEpochDay : 0));
    }
  }
  if (days.size() < texts.size()) {
    const ClockCells cells{recording, column, texts};
    days = ComputeEpochDays(cells, ParseClockCells(cells), date_order);
  }
  for (double& day : row_days) day = days[static_cast<Index>(day)];
  return row_days;
}

// A:B is hours and minutes, unless the header says otherwise or the column shows otherwise: by a
// fraction in another A:B, or by going from 59:59 to 1:00:00.
bool HasMinutesAndSeconds(const Channel& time, const std::vector<ClockReading>& readings) {
  const std::string header = ToLowercase(time.name + ' ' + time.unit);
  if (header.contains("h:m")) return false;
  for (const ClockReading& reading : readings) {
    if (reading.has_date() || reading.has_am_pm || reading.has_utc_offset) return false;
  }
  if (header.contains("m:s") || header.contains("min:s") || header.contains("mm_ss") ||
      header.contains("mmss") || GetUnitFactor(time.unit, "s").value_or(3600) <= 60) {
    return !header.contains("hmm") && !header.contains("h_mm");
  }
  const bool has_hours = std::ranges::contains(readings, 3, &ClockReading::field_count);
  return std::ranges::any_of(readings, [&](const ClockReading& reading) {
    return reading.field_count == 2 &&
           (reading.has_fraction || (has_hours && reading.seconds > kSecondsPerDay));
  });
}

ClockOrigin ConvertClockTimes(const Recording& recording, Channel& time,
                              std::string_view date_order, const Channel* date_column) {
  const ClockCells cells{recording, time, time.categories};
  std::vector<ClockReading> readings = ParseClockCells(cells);
  if (HasMinutesAndSeconds(time, readings)) {
    for (ClockReading& reading : readings) {
      if (reading.field_count == 2 && !reading.has_fraction) reading.seconds /= 60;
    }
  }
  const std::vector<double> days = ComputeEpochDays(cells, readings, date_order);
  const ClockReading& first = readings[0];
  std::vector<double> row_days;
  if (date_column && !first.has_date()) row_days = ReadRowDays(recording, *date_column, date_order);
  // A constant date is that of the session's start, and the clock may still pass midnight.
  const bool infers_midnights =
      std::ranges::adjacent_find(row_days, std::not_equal_to()) == row_days.end();
  const double first_day = row_days.empty() ? days[0] : row_days[0];

  // Days and seconds are subtracted separately, which keeps fractions of a second exact.
  double midnights = 0;
  const ClockReading* previous = &first;
  double previous_s = 0;
  for (Index row = 0; row < time.size(); ++row) {
    double& value = time.precise[row];
    if (std::isnan(value)) continue;
    const auto category = static_cast<Index>(value);
    const ClockReading& reading = readings[category];
    if (infers_midnights && !reading.has_date() &&
        reading.seconds < previous->seconds - kSecondsPerDay / 2) {
      ++midnights;
    }
    const double day = row_days.empty() ? days[category] : row_days[row];
    value = (day - first_day + midnights) * kSecondsPerDay + (reading.seconds - first.seconds);
    if (reading.has_utc_offset != previous->has_utc_offset &&
        std::abs(value - previous_s) >= kMinUtcOffsetDifferenceS) {
      ThrowInputError(
          "{}: '{}' has {} UTC offset, unlike the row above. Write one in every row or in none.",
          recording.FormatLocation(row), time.categories[category],
          reading.has_utc_offset ? "a" : "no");
    }
    previous = &reading;
    previous_s = value;
  }
  time.categories.clear();
  return {first_day * kSecondsPerDay + first.seconds, first.has_date() || !row_days.empty(),
          first.has_utc_offset};
}

// A spreadsheet saves an unformatted date as days since 1900. Tests whether `times` are in the
// years 2000 to 2050, at a common sampling interval.
bool LooksLikeSpreadsheetDates(std::span<const double> times) {
  if (times.size() < 2 || !(times[0] >= kMinSpreadsheetDay && times[0] <= kMaxSpreadsheetDay))
    return false;
  constexpr double kClockIntervalsS[] = {1,   2,   5,    10,   15,   30,    60,    120,   300,
                                         600, 900, 1800, 3600, 7200, 14400, 21600, 28800, 43200};
  return std::ranges::any_of(kClockIntervalsS, [&](double interval_s) {
    return std::abs((times[1] - times[0]) * kSecondsPerDay / interval_s - 1) < 0.01;
  });
}

// For a column with no unit: ticks per second if it holds Unix times in ms, us or ns, and else 1.
double InferTicksPerSecond(const Recording& recording, const Channel& time) {
  const auto first = std::ranges::find_if_not(time.precise, IsMissing);
  if (first == time.precise.end() || *first < kMaxPlausibleSeconds) return 1;
  for (const double ticks : {1e3, 1e6, 1e9}) {
    if (*first / ticks >= kMinUnixTimeS && *first / ticks <= kMaxUnixTimeS) return ticks;
  }
  ThrowInputError(
      "{0}: {1:.0f} is too large for seconds. State the unit in the header, as in '{2} (ms)', or "
      "write dates as 2024-01-31 13:05:00.",
      recording.FormatLocation(first - time.precise.begin()), *first, time.name);
}

}  // namespace

std::optional<ClockOrigin> ConvertToSeconds(const Recording& recording, Channel& time,
                                            std::string_view date_order,
                                            const Channel* date_column) {
  if (time.precise.empty()) time.precise.assign(time.values.begin(), time.values.end());
  if (!time.categories.empty()) return ConvertClockTimes(recording, time, date_order, date_column);
  RequireNumbers(recording, time);
  // A name such as time_ms carries its unit too.
  const std::string suffix = time.name.substr(time.name.rfind('_') + 1);
  const bool has_unit = !time.unit.empty() || GetUnitFactor(suffix, "s");
  if (!has_unit && ToLowercase(time.name).contains("time") &&
      LooksLikeSpreadsheetDates(time.precise)) {
    ThrowInputError(
        "{0}: {1} could be seconds, or a spreadsheet's date. Name the column '{2} (s)' or "
        "'{2} (days)'.",
        recording.FormatLocation(0), time.precise[0], time.name);
  }
  if (!has_unit) {
    if (const double ticks = InferTicksPerSecond(recording, time); ticks != 1) {
      for (double& value : time.precise) value /= ticks;
    }
    return std::nullopt;
  }
  const auto factor = GetUnitFactor(time.unit.empty() ? suffix : time.unit, "s");
  if (!factor) {
    ThrowInputError(
        "{}, header: '{}' is in '{}', which is not a unit of time. Use s, ms, min, h or d.",
        recording.path, time.name, time.unit);
  }
  if (*factor != 1) {
    for (double& value : time.precise) value *= *factor;
  }
  return std::nullopt;
}

}  // namespace kybern

#include "data/assembly/clock_reading.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <format>
#include <regex>

#include "core/text.h"

namespace kybern {
namespace {

std::optional<double> ConsumeNumber(std::string_view& text, std::string_view characters) {
  std::string digits(text.substr(0, text.find_first_not_of(characters)));
  text.remove_prefix(digits.size());
  std::ranges::replace(digits, ',', '.');
  return digits.size() < 20 ? ParseNumber(digits) : std::nullopt;
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool ConsumeDate(std::string_view& text, ClockReading& reading) {
  const auto position = text.find_first_not_of("0123456789");
  if (position == std::string_view::npos) return false;
  const std::string_view mark = text.substr(position, 1);
  if (mark == ":") return true;
  if (mark != "-" && mark != "/" && mark != ".") return false;
  reading.dotted = mark == ".";
  for (int i = 0; i < 3; ++i) {
    const auto part = ConsumeNumber(text, "0123456789");
    if (!part || *part > 9999 || (i < 2 && !ConsumePrefix(text, mark))) return false;
    reading.date[i] = static_cast<int>(*part);
  }
  text = Trim(text);
  if (!ConsumePrefix(text, "t")) ConsumePrefix(text, ",");
  text = Trim(text);
  return reading.has_date();
}

// Rewrites 14-mar-24, 14mar2024: and march 14, 2024 in the form 14.3.2024.
std::string ReplaceMonthName(std::string text) {
  constexpr std::string_view kMonths = "jan feb mar apr may jun jul aug sep oct nov dec";
  const auto name = std::ranges::find_if(text, [](char c) { return c >= 'a' && c <= 'z'; });
  const auto month_offset = kMonths.find(text.substr(name - text.begin(), 3));
  if (text.end() - name < 3 || month_offset % 4 != 0) return text;
  static const std::regex date(R"((?:(\d\d?)[-. /]{0,2}[a-z]{3,9}|[a-z]{3,9}\.? (\d\d?)\b))"
                               R"([-., /]{0,2}(\d{2,4}):?)");
  std::smatch match;
  if (!std::regex_search(text, match, date, std::regex_constants::match_continuous)) return text;
  return std::format("{}{}.{}.{} {}", match.str(1), match.str(2), month_offset / 4 + 1,
                     match.str(3), match.suffix().str());
}

}  // namespace

std::optional<ClockReading> ParseClockReading(std::string_view cell) {
  const std::string lower = ReplaceMonthName(ToLowercase(cell));
  std::string_view text = lower;
  ClockReading reading;
  if (!ConsumeDate(text, reading)) return std::nullopt;
  if (text.empty()) return reading;
  const std::string_view whole = text;
  int parts = 0;
  do {
    const auto part = ConsumeNumber(text, "0123456789.,");
    if (!part || (parts > 0 && *part >= 61)) return std::nullopt;
    reading.seconds = reading.seconds * 60 + *part;
  } while (++parts < 3 && ConsumePrefix(text, ":"));
  if (parts == 1) return std::nullopt;
  reading.field_count = parts;
  reading.has_fraction = whole.find_first_of(".,") != std::string_view::npos;
  if (parts == 2 && !reading.has_fraction) reading.seconds *= 60;
  text = Trim(text);
  if (const bool afternoon = ConsumePrefix(text, "pm"); afternoon || ConsumePrefix(text, "am")) {
    reading.has_am_pm = true;
    reading.seconds =
        std::fmod(reading.seconds, kSecondsPerDay / 2) + afternoon * kSecondsPerDay / 2;
  }
  reading.has_utc_offset = !text.empty();
  if (const bool east = ConsumePrefix(text, "+"); east || ConsumePrefix(text, "-")) {
    const double hours = ConsumeNumber(text, "0123456789").value_or(0);
    double minutes =
        hours < 100 ? hours * 60 : std::floor(hours / 100) * 60 + std::fmod(hours, 100);
    if (ConsumePrefix(text, ":")) minutes += ConsumeNumber(text, "0123456789").value_or(0);
    reading.seconds += (east ? -60 : 60) * minutes;
  }
  return text.empty() || text == "z" || text == "utc" ? std::optional(reading) : std::nullopt;
}

std::optional<bool> InferDayFirst(const std::vector<ClockReading>& readings,
                                  std::string_view order) {
  if (!order.empty()) return order == "dmy";
  bool is_ambiguous = false;
  for (const ClockReading& reading : readings) {
    if (!reading.has_date() || reading.year_first()) continue;
    if (reading.dotted || reading.date[0] > 12) return true;
    if (reading.date[1] > 12) return false;
    is_ambiguous |= !std::ranges::equal(reading.date, readings.front().date);
  }
  return is_ambiguous ? std::nullopt : std::optional(true);
}

std::optional<double> ToEpochDays(const ClockReading& reading, bool day_first) {
  if (!reading.has_date()) return 0;
  auto [year, month, day] = std::to_array(reading.date);
  if (!reading.year_first()) {
    std::swap(year, day);
    if (!day_first) std::swap(month, day);
    if (year < 100) year += year < 70 ? 2000 : 1900;
  }
  const auto date = std::chrono::year(year) / month / day;
  if (month > 12 || day > 31 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<double> ParseClockSeconds(std::string_view cell, std::string_view date_order) {
  const auto reading = ParseClockReading(cell);
  if (!reading) return std::nullopt;
  return ToEpochDays(*reading, InferDayFirst({*reading}, date_order).value_or(true))
      .transform([&](double days) { return days * kSecondsPerDay + reading->seconds; });
}

}  // namespace kybern

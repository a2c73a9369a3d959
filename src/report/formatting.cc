#include "report/formatting.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <nlohmann/json.hpp>

#include "kybern/output.h"

namespace kybern {
namespace {

bool BeginsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

double ToDouble(const Json& value) {
  return value.is_number() ? value.get<double>() : std::nan("");
}

std::vector<double> ToDoubles(const Json& values) {
  std::vector<double> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), ToDouble);
  return numbers;
}

std::string FormatNumber(double value, std::string_view unit) {
  if (!std::isfinite(value)) return "n/a";
  const double size = std::abs(value);
  std::string text = "0";
  if (size >= 1e-4 && size < 1e9) {
    text = std::format("{:.{}f}", value,
                       std::max(0, 2 - static_cast<int>(std::floor(std::log10(size * 1.0005)))));
  } else if (size > 0) {
    text = std::format("{:.3g}", value);
  }
  return unit.empty() ? text : std::format("{} {}", text, unit);
}

std::string FormatPercent(double fraction) {
  if (!std::isfinite(fraction)) return "n/a";
  if (fraction == 0) return "0%";
  const double percent = 100 * fraction;
  return percent > 0 && percent < 0.005 ? "<0.01%"
                                        : std::format("{:.{}f}%", percent, percent < 10 ? 2 : 1);
}

std::string FormatJson(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value == true ? "yes" : "no";
  if (value.is_number_integer()) return value.dump();
  if (!value.is_array())
    return std::isnan(ToDouble(value)) ? "n/a" : std::format("{:g}", ToDouble(value));
  std::string list = value.empty() ? "none" : "";
  for (std::size_t i = 0; i < value.size(); ++i) list += (i > 0 ? ", " : "") + FormatJson(value[i]);
  return list;
}

std::string FormatCount(long long count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatWithUnit(const std::string& name, const std::string& unit) {
  return unit.empty() ? name : std::format("{} ({})", name, unit);
}

std::string EscapeHtml(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  std::string escaped;
  for (const char byte : Printable(text)) {
    if (kMarkup.find(byte) == std::string_view::npos) {
      escaped += byte;
    } else {
      escaped += std::format("&#{};", static_cast<int>(byte));
    }
  }
  return escaped;
}

int GetTextWidth(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, BeginsCharacter));
}

std::string TruncateText(std::string_view text, int width) {
  if (GetTextWidth(text) <= width) return std::string(text);
  std::size_t end = 0;
  for (int character_count = 0; !BeginsCharacter(text[end]) || ++character_count < width;) ++end;
  return std::string(text.substr(0, end)) + "…";
}

}  // namespace kybern

#pragma once

#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kybern {

std::string_view Trim(std::string_view text);
// ASCII letters only.
std::string ToLowercase(std::string_view text);
std::vector<std::string> Split(std::string_view text, char separator);
// Parses the number at `begin` into `value`, in any locale. Returns its end, or null if none.
const char* ParseNumberPrefix(const char* begin, const char* end, double& value);
// Parses all of `text` as a finite number, in any locale.
std::optional<double> ParseNumber(std::string_view text);

// The shortest text that reads back as `value`, with an exponent only outside 1e-4 to 1e16.
std::string FormatShortest(float value);
std::string FormatShortest(double value);

template <class Range>
std::string Join(const Range& items, std::string_view separator) {
  std::string text;
  for (bool is_first = true; const auto& item : items)
    text += std::format("{}{}", std::exchange(is_first, false) ? "" : separator, item);
  return text;
}

}  // namespace kybern

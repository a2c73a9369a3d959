#include "core/text.h"

#include <charconv>
#include <cmath>
#include <ranges>

namespace kybern {
namespace {

std::string ToShortestChars(auto value) {
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4F && std::abs(value) < 1e16F);
  char text[32];
  return {text, std::to_chars(text, std::end(text), value,
                              is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                    .ptr};
}

}  // namespace

std::string FormatShortest(float value) { return ToShortestChars(value); }
std::string FormatShortest(double value) { return ToShortestChars(value); }

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  const auto first = text.find_first_not_of(kWhitespace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhitespace) - first + 1);
}

std::string ToLowercase(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  if (text.empty()) return {""};
  return text | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

const char* ParseNumberPrefix(const char* begin, const char* end, double& value) {
  const auto result = std::from_chars(begin, end, value);
  if (result.ec == std::errc()) return result.ptr;
  // from_chars rejects a value that underflows a double, which is read here as zero.
  long double wide = 0;
  if (std::from_chars(begin, result.ptr, wide).ec != std::errc()) return nullptr;
  value = static_cast<double>(wide);
  return result.ptr;
}

std::optional<double> ParseNumber(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = NAN;
  const char* end = text.data() + text.size();
  if (ParseNumberPrefix(end - text.size(), end, value) != end || !std::isfinite(value))
    return std::nullopt;
  return value;
}

}  // namespace kybern

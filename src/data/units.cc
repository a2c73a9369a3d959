#include "data/units.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "core/text.h"

namespace kybern {
namespace {

using ScaledUnit = std::pair<std::string_view, double>;

// The micro sign and the Greek letter mu both occur.
constexpr ScaledUnit kSiPrefixes[] = {{"", 1},          {"p", 1e-12},     {"n", 1e-9}, {"u", 1e-6},
                                      {"\u00b5", 1e-6}, {"\u03bc", 1e-6}, {"m", 1e-3}, {"c", 1e-2},
                                      {"k", 1e3},       {"M", 1e6}};
constexpr std::string_view kPrefixedUnits[] = {"V", "A",  "s",   "g",   "m",  "l",
                                               "L", "Hz", "N",   "W",   "Pa", "Nm",
                                               "T", "S",  "Ohm", "mol", "M",  "rad"};
constexpr ScaledUnit kTimeUnitNames[] = {
    {"sec", 1},      {"secs", 1},  {"second", 1},   {"seconds", 1},  {"msec", 1e-3},
    {"min", 60},     {"mins", 60}, {"minutes", 60}, {"h", 3600},     {"hr", 3600},
    {"hours", 3600}, {"d", 86400}, {"day", 86400},  {"days", 86400}, {"milliseconds", 1e-3}};

// Only the numerator of a rate such as mg/h is parsed.
std::optional<std::pair<std::string, double>> ParseUnit(std::string_view unit) {
  for (const auto& [name, seconds] : kTimeUnitNames) {
    if (ToLowercase(unit) == name) return std::pair(std::string("s"), seconds);
  }
  const std::string_view numerator = unit.substr(0, unit.find('/'));
  for (const auto& [prefix, scale] : kSiPrefixes) {
    if (!numerator.starts_with(prefix)) continue;
    if (!std::ranges::contains(kPrefixedUnits, numerator.substr(prefix.size()))) continue;
    const std::string base(unit.substr(prefix.size()));
    return std::pair(base == "l" ? "L" : base, scale);
  }
  return std::nullopt;
}

}  // namespace

NameAndUnit SplitUnit(std::string_view header) {
  if (!header.ends_with(')') && !header.ends_with(']')) return {header, {}};
  const auto open = header.rfind(header.ends_with(')') ? '(' : '[');
  if (open == std::string_view::npos) return {header, {}};
  return {Trim(header.substr(0, open)), Trim(header.substr(open + 1, header.size() - open - 2))};
}

bool LooksLikeUnit(std::string_view text) {
  constexpr std::string_view kPlainUnits[] = {"-",   "%",    "a.u.", "au",   "deg",
                                              "bpm", "mmHg", "unit", "units"};
  return (!text.empty() && SplitUnit(text).name.empty()) || ParseUnit(text) ||
         std::ranges::contains(kPlainUnits, text);
}

bool IsAmountUnit(std::string_view unit) {
  constexpr std::string_view kOtherAmounts[] = {"u",     "iu",  "mu",    "unit",
                                                "units", "mcg", "grams", "meq"};
  const auto slash = unit.find('/');
  if (slash != std::string_view::npos && unit.substr(slash) != "/kg") return false;
  const std::string_view numerator = unit.substr(0, slash);
  if (const auto base = ParseUnit(numerator))
    return numerator != "kg" && (base->first == "g" || base->first == "L" || base->first == "mol");
  return std::ranges::contains(kOtherAmounts, std::string_view(ToLowercase(numerator)));
}

bool IsRateUnit(std::string_view unit) {
  const auto is_time = [](const std::string& part) {
    return GetUnitFactor(Trim(part), "s").has_value();
  };
  return std::ranges::any_of(Split(unit, '/') | std::views::drop(1), is_time);
}

std::optional<double> GetUnitFactor(std::string_view from, std::string_view to) {
  if (from == to) return 1;
  const auto source = ParseUnit(from);
  const auto target = ParseUnit(to);
  if (!source || !target || source->first != target->first) return std::nullopt;
  return source->second / target->second;
}

}  // namespace kybern

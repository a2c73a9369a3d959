// Lookups in a registry: a range of entries that each have a `name`.
#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>

namespace kybern {

template <std::ranges::range Entries>
std::optional<std::ranges::range_value_t<Entries>> FindEntry(const Entries& entries,
                                                             const std::string& name) {
  const auto entry = std::ranges::find(entries, name, &std::ranges::range_value_t<Entries>::name);
  return entry != entries.end() ? std::optional(*entry) : std::nullopt;
}

// Returns the names as "a, b or c", for an error message.
std::string FormatEntryNames(std::ranges::range auto&& entries, const char* conjunction = " or ") {
  std::string text;
  for (auto remaining_count = std::ranges::distance(entries); const auto& entry : entries) {
    text += entry.name;
    if (--remaining_count > 0) text += remaining_count > 1 ? ", " : conjunction;
  }
  return text;
}

}  // namespace kybern

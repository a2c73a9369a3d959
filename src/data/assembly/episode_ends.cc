#include "data/assembly/episode_ends.h"

#include <cmath>
#include <ranges>

#include "core/text.h"
#include "data/assembly/columns.h"

namespace kybern {
namespace {

// Converts yes and no to 1 and 0.
bool ConvertToBinary(const Recording& table, Channel& column) {
  const auto is_boolean = [](const std::string& category) {
    constexpr std::string_view kBooleanTexts[] = {"yes", "no", "y", "n"};
    return std::ranges::contains(kBooleanTexts, std::string_view(ToLowercase(category)));
  };
  if (!std::ranges::all_of(column.categories, is_boolean)) return false;
  if (!column.categories.empty()) RequireNumbers(table, column);
  const bool is_binary = std::ranges::all_of(
      column.values, [](float value) { return std::isnan(value) || value == 0 || value == 1; });
  if (!is_binary || column.values.empty()) return false;
  RequireNumbers(table, column);
  return true;
}

// Whether most ones follow another one, as in the timeout period of a behavioural task.
bool MarksPeriods(const Channel& column) {
  const auto repeat_count =
      std::ranges::count(std::views::pairwise(column.values), std::tuple(1.0F, 1.0F));
  return 2 * repeat_count > std::ranges::count(column.values, 1.0F);
}

// Whether there are several ones, all after the same number of rows.
bool MarksFixedLengthEpisodes(const Channel& column) {
  const Index length = std::ranges::find(column.values, 1.0F) - column.values.begin() + 1;
  for (Index row = 0; row < column.size(); ++row) {
    if ((column.values[row] == 1) != ((row + 1) % length == 0)) return false;
  }
  return column.size() >= 2 * length;
}

}  // namespace

EpisodeEndColumns FindEpisodeEndColumns(Recording& table, const ColumnRoles& roles) {
  if (!table.is_table()) return {};
  const auto find_marks = [&](std::string_view name) -> const Channel* {
    Channel* column = table.Find(name);
    if (!column || name == "terminal") return column;
    if (roles.IsNamedByFlag(table, *column) || !ConvertToBinary(table, *column)) return nullptr;
    return (name == "timeout" || name == "done") && MarksPeriods(*column) ? nullptr : column;
  };
  EpisodeEndColumns ends;
  for (const std::string_view name : kTerminalColumnNames) {
    ends.terminal = find_marks(name);
    if (!ends.terminal) continue;
    ends.terminal_includes_timeouts = name.starts_with("done");
    break;
  }
  for (const std::string_view name : kTimeoutColumnNames) {
    if (!ends.timeout) ends.timeout = find_marks(name);
  }
  if (ends.terminal_includes_timeouts && !ends.timeout && MarksFixedLengthEpisodes(*ends.terminal))
    ends.timeout = ends.terminal;
  return ends;
}

}  // namespace kybern

#include "data/recording.h"

#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/units.h"

namespace kybern {

std::string Channel::GetText(Index row) const {
  const double value = At(row);
  if (std::isnan(value)) {
    const auto cell = std::ranges::lower_bound(non_numeric_cells, row, {}, &TextCell::row);
    return cell != non_numeric_cells.end() && cell->row == row ? cell->text : "";
  }
  if (!categories.empty()) return categories[static_cast<Index>(value)];
  return precise.empty() ? FormatShortest(values[row]) : FormatShortest(value);
}

const Channel* Recording::Find(std::string_view name) const {
  const auto find_matches = [&](std::string_view search_text) {
    const std::string lower = ToLowercase(search_text);
    std::vector<const Channel*> matches_by_rank[3];
    for (const Channel& channel : channels) {
      if (channel.name == search_text) matches_by_rank[0].push_back(&channel);
      if (ToLowercase(channel.name) == lower) matches_by_rank[1].push_back(&channel);
      if (ToLowercase(SplitUnit(channel.name).name) == lower)
        matches_by_rank[2].push_back(&channel);
    }
    for (const auto& found : matches_by_rank) {
      if (!found.empty()) return found;
    }
    return std::vector<const Channel*>();
  };
  if (name.empty()) return nullptr;
  const auto found = find_matches(name);
  if (found.size() > 1) {
    ThrowInputError(
        "{0}: {1} channels are called '{2}'. Choose one as '{2}#1' or '{2}#2', or rename them.",
        path, found.size(), name);
  }
  if (!found.empty()) return found.front();
  const auto mark = name.rfind('#');
  if (mark == std::string_view::npos) return nullptr;
  const auto duplicates = find_matches(name.substr(0, mark));
  const double ordinal = ParseNumber(name.substr(mark + 1)).value_or(0);
  if (ordinal < 1 || ordinal > std::ssize(duplicates)) return nullptr;
  return duplicates[static_cast<Index>(ordinal) - 1];
}

Channel* Recording::Find(std::string_view name) {
  return const_cast<Channel*>(std::as_const(*this).Find(name));
}

const Channel* Recording::FindFirst(std::initializer_list<std::string_view> names) const {
  const auto name = std::ranges::find_if(names, [&](auto candidate) { return Find(candidate); });
  return name == names.end() ? nullptr : Find(*name);
}

Index Recording::CountRows() const {
  return channels.empty() ? 0 : std::ranges::max(channels | std::views::transform(&Channel::size));
}

std::string Recording::FormatLocation(Index row) const {
  if (!is_table()) return std::format("{}, sample {}", path, row);
  const Index skipped = std::ranges::upper_bound(skipped_before, row) - skipped_before.begin();
  return std::format("{}, line {}", path, first_line + row + skipped);
}

void Recording::ThrowMissingChannel(std::string_view name, std::string_view flag) const {
  const std::vector names(std::from_range, channels | std::views::transform(&Channel::name));
  ThrowInputError("{}, header: there is no {} '{}'. Give {} one of: {}.", path,
                  is_table() ? "column" : "channel", name, flag, FormatNameList(names));
}

std::string FormatNameList(const std::vector<std::string>& names) {
  constexpr Index kMaxListedCount = 24;
  if (names.empty()) return "(none)";
  const std::string list = "'" + Join(names | std::views::take(kMaxListedCount), "', '") + "'";
  const Index omitted_count = std::ssize(names) - kMaxListedCount;
  return omitted_count > 0 ? std::format("{} and {} more", list, omitted_count) : list;
}

}  // namespace kybern

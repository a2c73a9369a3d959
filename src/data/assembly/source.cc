#include "data/assembly/source.h"

#include <cmath>
#include <filesystem>
#include <map>
#include <regex>
#include <set>

#include "core/error.h"
#include "core/text.h"

namespace kybern {
namespace {

std::string ExtractIndividualName(const std::string& path, const std::string& pattern) {
  if (pattern.empty()) return std::filesystem::path(path).stem();
  std::smatch match;
  try {
    if (std::regex_search(path, match, std::regex(pattern))) return match[match.size() > 1 ? 1 : 0];
  } catch (const std::regex_error& error) {
    ThrowInputError(
        "--individual-from '{}' is not a regular expression ({}). Write one such as 'rat([0-9]+)'.",
        pattern, error.what());
  }
  ThrowInputError(
      "{}: --individual-from '{}' does not match this path. Change the expression or the name.",
      path, pattern);
}

// Tracks an identifier column row by row. An empty cell repeats the previous one, as merged
// spreadsheet cells do. Matching is case-insensitive, and the first spelling is used.
struct IdentifierColumn {
  // Whether the identifier may have changed.
  bool Advance(Index row) { return column && column->At(row) != value && ReadCell(row); }

  bool ReadCell(Index row) {
    value = column->At(row);
    const std::string cell = column->GetText(row);
    if (cell.empty()) return false;
    text = spellings.try_emplace(ToLowercase(cell), cell).first->second;
    return true;
  }

  const Channel* column;
  std::string text;
  double value = kMissing;
  std::map<std::string, std::string> spellings = {};
};

std::vector<RowGroup> GroupRows(const Recording& table, const ColumnRoles& roles,
                                const std::string& default_individual) {
  const Index row_count = table.CountRows();

  const Interval selected_rows = ParseInterval(roles.description.rows, "--rows");
  const auto begin = static_cast<Index>(std::clamp<double>(selected_rows.begin, 0, row_count));
  const auto end = static_cast<Index>(std::clamp<double>(selected_rows.end, 0, row_count));
  IdentifierColumn individual{roles.FindIndividualColumn(table), default_individual};
  IdentifierColumn episode{roles.FindEpisodeColumn(table), ""};
  std::vector<RowGroup> groups;
  std::map<std::pair<std::string, std::string>, Index> group_indices;
  Index current = -1;
  for (Index row = 0; row < end; ++row) {
    const bool new_individual = individual.Advance(row);
    const bool new_episode = episode.Advance(row);
    if (row < begin || (current >= 0 && !new_individual && !new_episode)) continue;
    if (individual.column && individual.text.empty()) {
      ThrowInputError("{}: '{}' is empty. Give the row an individual.", table.FormatLocation(row),
                      individual.column->name);
    }
    const auto [entry, is_new] =
        group_indices.try_emplace({individual.text, episode.text}, std::ssize(groups));
    if (is_new) groups.push_back({individual.text, episode.text, {}});
    if (entry->second == current) continue;
    if (current >= 0) groups[current].ranges.back().second = row;
    current = entry->second;
    groups[current].ranges.emplace_back(row, end);
  }
  return groups;
}

}  // namespace

Source::Source(Recording& file, const ColumnRoles& roles) : recording(&file) {
  const Description& description = roles.description;
  const std::string default_individual =
      roles.FindIndividualColumn(file)
          ? ""
          : ExtractIndividualName(file.path, description.individual_from);
  has_episodes = roles.FindEpisodeColumn(file) != nullptr;
  if (file.is_table()) {
    groups = GroupRows(file, roles, default_individual);
  } else {
    groups.push_back({default_individual, "", {}});
  }
  const Channel* column = roles.FindTimeColumn(file);
  if (!column) return;
  time = &file.channels[column - file.channels.data()];
  clock_origin = ConvertToSeconds(file, *time, description.date_order, roles.FindDateColumn(file));
  const auto first = std::ranges::find_if_not(time->precise, IsMissing);
  if (first != time->precise.end()) first_time_s = *first;
  ForEachRow([&](Index row) {
    if (!std::isnan(time->precise[row])) return;
    ThrowInputError("{}: '{}' is empty. Give the row a time, or delete it.",
                    file.FormatLocation(row), time->name);
  });
}

bool Source::SharesIndividualWith(const Source& other) const {
  const auto name = &RowGroup::individual;
  return std::ranges::find_first_of(groups, other.groups, {}, name, name) != groups.end();
}

void DisambiguateIndividuals(std::vector<Source>& sources, const ColumnRoles& roles,
                             const std::string& observed) {
  namespace fs = std::filesystem;
  if (!roles.description.individual_from.empty()) return;
  const auto get_directory = [](const Source& source) {
    return (fs::current_path() / source.recording->path).lexically_normal().parent_path();
  };
  std::vector<Source*> named_by_stem;
  std::map<std::string, std::set<fs::path>> directories_by_stem;
  for (Source& source : sources) {
    if (source.groups.empty() || roles.FindIndividualColumn(*source.recording)) continue;
    named_by_stem.push_back(&source);
    if (source.recording->Find(observed))
      directories_by_stem[source.groups.front().individual].insert(get_directory(source));
  }
  for (Source* source : named_by_stem) {
    const std::set<fs::path>& directories = directories_by_stem[source->groups.front().individual];
    if (directories.size() < 2) continue;
    // The set is sorted, so its first and last elements have the prefix that is common to all.
    const fs::path& first = *directories.begin();
    const auto common_end = std::ranges::mismatch(first, *directories.rbegin()).in1;
    const fs::path common =
        std::ranges::fold_left(first.begin(), common_end, fs::path(), std::divides());
    const fs::path prefix = get_directory(*source).lexically_relative(common);
    for (RowGroup& group : source->groups)
      group.individual = (prefix / group.individual).lexically_normal();
  }
}

}  // namespace kybern

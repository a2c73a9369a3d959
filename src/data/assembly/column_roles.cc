#include "data/assembly/column_roles.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/episode_ends.h"
#include "data/assembly/long_format.h"
#include "data/units.h"

namespace kybern {

ColumnRoles::ColumnRoles(const Description& given, const ExpectedSchema* expected_schema,
                         const std::vector<std::string>& paths)
    : description(given), expected(expected_schema) {
  CheckDescription(given);
  if (paths.empty()) ThrowInputError("There is no data. Give at least one file.");
  if (!given.events.empty() && given.events.size() != paths.size()) {
    ThrowInputError(
        "--events names {} files for {} data files. Give one for each, in the same order.",
        given.events.size(), paths.size());
  }
  if (expected) description = MergeStoredDescription(given, *expected, paths);
  for (const std::string& entry : description.action) actions.push_back(ParseSelector(entry));
  for (const std::string& entry : description.input) inputs.push_back(ParseSelector(entry));
  for (const std::string& entry : description.label) labels.push_back(ParseSelector(entry));
}

const Channel* ColumnRoles::FindKeyColumn(
    const Recording& recording, std::string Description::* field, std::string_view flag,
    std::initializer_list<std::string_view> default_names) const {
  const std::string& given = description.*field;
  if (!recording.is_table() || given == "none") return nullptr;
  if (!given.empty()) {
    const Channel* column = recording.Find(given);
    if (!column) recording.ThrowMissingChannel(given, flag);
    return column;
  }
  if (expected) {
    const std::string& stored = expected->load_config.description.*field;
    if (stored == "none") return nullptr;
    if (const Channel* column = recording.Find(stored)) return column;
  }
  return recording.FindFirst(default_names);
}

const Channel* ColumnRoles::FindTimeColumn(const Recording& recording) const {
  return FindKeyColumn(recording, &Description::time, "--time",
                       {"time", "time_s", "timestamp", "time_ms"});
}

const Channel* ColumnRoles::FindIndividualColumn(const Recording& recording) const {
  if (!description.individual_from.empty()) return nullptr;
  return FindKeyColumn(recording, &Description::individual, "--individual", {"individual"});
}

const Channel* ColumnRoles::FindEpisodeColumn(const Recording& recording) const {
  return FindKeyColumn(recording, &Description::episode, "--episode", {"episode"});
}

const Channel* ColumnRoles::FindDateColumn(const Recording& recording) const {
  const Channel* time = FindTimeColumn(recording);
  if (!time) return nullptr;
  // "Event Time" goes with "Event Date".
  std::string paired_name = ToLowercase(SplitUnit(time->name).name);
  if (const auto index = paired_name.find("time"); index != std::string::npos)
    paired_name.replace(index, 4, "date");
  for (const std::string& name : {paired_name, std::string("date"), std::string("day")}) {
    const Channel* column = recording.Find(name);
    if (column && column != time) return column;
  }
  return nullptr;
}

bool ColumnRoles::IsNamedByFlag(const Recording& recording, const Channel& column) const {
  return std::ranges::contains(FindNamedValueColumns(recording), &column) ||
         &column == FindTimeColumn(recording) || &column == FindIndividualColumn(recording) ||
         &column == FindEpisodeColumn(recording);
}

std::vector<const Channel*> ColumnRoles::FindNamedValueColumns(const Recording& recording) const {
  std::vector<const Channel*> columns;
  for (const auto* names : {&description.observe, &description.covariate}) {
    for (const std::string& name : *names) columns.push_back(recording.Find(name));
  }
  for (const auto* selectors : {&actions, &inputs, &labels}) {
    for (const Selector& selector : *selectors) columns.push_back(recording.Find(selector.name));
  }
  return columns;
}

std::vector<const Channel*> ColumnRoles::FindValueColumns(const Recording& recording) const {
  std::vector<const Channel*> columns = FindNamedValueColumns(recording);
  columns.push_back(recording.Find("reward"));
  if (actions.empty()) columns.push_back(recording.Find("action"));
  for (const std::string_view name : kTerminalColumnNames) columns.push_back(recording.Find(name));
  for (const std::string_view name : kTimeoutColumnNames) columns.push_back(recording.Find(name));
  return columns;
}

ReadOptions ColumnRoles::MakeReadOptions() const {
  const auto select = [this](const Recording& header) {
    std::vector<const Channel*> values = FindValueColumns(header);
    const auto long_format = FindLongFormatColumns(header);
    if (long_format) values.insert(values.end(), {long_format->variable, long_format->unit});
    const Channel* const time = FindTimeColumn(header);
    const Channel* const identifiers[] = {FindIndividualColumn(header), FindEpisodeColumn(header),
                                          FindDateColumn(header)};
    std::vector<Storage> storage;
    for (const Channel& channel : header.channels) {
      const bool value = std::ranges::contains(values, &channel);
      if (&channel == time) {
        storage.push_back(value ? Storage::kBoth : Storage::kPrecise);
      } else if (std::ranges::contains(identifiers, &channel)) {
        storage.push_back(value ? Storage::kBoth : Storage::kIdentifier);
      } else if (long_format && &channel == long_format->value) {
        storage.push_back(Storage::kBoth);
      } else {
        storage.push_back(value || description.observe.empty() ? Storage::kValues : Storage::kNone);
      }
    }
    return storage;
  };
  return {select, description.decimal};
}

void ColumnRoles::InferAction(const std::vector<Recording>& recordings) {
  if (!actions.empty() || expected) return;
  for (const Recording& recording : recordings) {
    const Channel* column = recording.Find("action");
    const auto is_column = [&](const std::string& entry) {
      return recording.Find(ParseSelector(entry).name) == column;
    };
    if (!column || std::ranges::any_of(description.input, is_column)) continue;
    if (std::ranges::any_of(description.observe, is_column)) continue;
    description.action = {"action"};
    actions = {ParseSelector("action")};
    return;
  }
}

void ColumnRoles::InferObservation(const Recording& recording) {
  if (!description.observe.empty()) return;
  std::vector<const Channel*> assigned = FindValueColumns(recording);
  assigned.insert(assigned.end(), {FindTimeColumn(recording), FindIndividualColumn(recording),
                                   FindEpisodeColumn(recording), FindDateColumn(recording)});
  std::vector<std::string> candidates;
  for (const Channel& channel : recording.channels) {
    const bool has_numbers =
        channel.categories.empty() && !std::ranges::all_of(channel.values, IsMissing);
    if (has_numbers && !std::ranges::contains(assigned, &channel))
      candidates.push_back(channel.name);
  }
  if (candidates.empty()) {
    throw IncompleteDescription(
        std::format("{}: no numeric column is left to observe. Give a file with a signal, and name "
                    "it with --observe.",
                    recording.path));
  }
  if (candidates.size() > 1) {
    throw IncompleteDescription(std::format(
        "{}: several columns could be the observation. Give --observe one or more of: {}.",
        recording.path, FormatNameList(candidates)));
  }
  // Without its unit, the name also matches files in other units and is valid in an expression.
  const std::string_view base_name = SplitUnit(candidates[0]).name;
  const auto shares_name = [&](const Channel& channel) {
    return SplitUnit(channel.name).name == base_name;
  };
  const bool unique =
      !base_name.empty() && std::ranges::count_if(recording.channels, shares_name) == 1;
  description.observe = {unique ? std::string(base_name) : candidates[0]};
}

}  // namespace kybern

#include "data/assembly/long_format.h"

#include <cmath>
#include <map>
#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "data/units.h"

namespace kybern {
namespace {

// Fills each allocated `pivoted[column_indices[category]]` from the rows of that category.
void DistributeValues(const Recording& table, const LongFormatColumns& columns,
                      const std::vector<Index>& column_indices, std::span<Channel> pivoted) {
  const Channel& value = *columns.value;
  for (Index row = 0; row < value.size(); ++row) {
    const double category = columns.variable->At(row);
    if (std::isnan(category)) {
      if (value.GetText(row).empty()) continue;
      ThrowInputError("{}: '{}' is empty. Name the variable in every row of a long-format table.",
                      table.FormatLocation(row), columns.variable->name);
    }
    Channel& column = pivoted[column_indices[static_cast<Index>(category)]];
    if (column.values.empty()) continue;
    column.values[row] = value.values[row];
    column.precise[row] = value.At(row);
    if (std::isnan(value.At(row))) {
      if (std::string text = value.GetText(row); !text.empty())
        column.non_numeric_cells.push_back({row, std::move(text)});
    }
    const std::string unit = columns.unit ? columns.unit->GetText(row) : "";
    if (column.unit.empty()) column.unit = unit;
    if (unit.empty() || unit == column.unit) continue;
    ThrowInputError("{}: '{}' is in {} here but in {} above. Convert its rows to one unit.",
                    table.FormatLocation(row), column.name, unit, column.unit);
  }
}

}  // namespace

std::optional<LongFormatColumns> FindLongFormatColumns(const Recording& table) {
  if (!table.is_table()) return std::nullopt;
  const Channel* value = table.FindFirst({"value", "valuenum"});
  if (!value) return std::nullopt;
  const Channel* variable = table.FindFirst(
      {"variable", "parameter", "measure", "metric", "measurement", "signal", "channel", "key"});
  if (!variable) return std::nullopt;
  return LongFormatColumns{variable, value, table.FindFirst({"unit", "units"})};
}

void PivotLongFormat(Recording& table, const ColumnRoles& roles) {
  const auto columns = FindLongFormatColumns(table);
  if (!columns || columns->variable->categories.size() < 2 || !columns->value->categories.empty() ||
      roles.IsNamedByFlag(table, *columns->variable)) {
    return;
  }
  const std::vector<std::string>& categories = columns->variable->categories;
  if (roles.IsNamedByFlag(table, *columns->value)) {
    ThrowInputError(
        "{}, header: the table is in long format, so '{}' mixes several variables. Name the "
        "variables in the flags instead: {}.",
        table.path, columns->value->name, FormatNameList(categories));
  }
  const std::vector<std::string>& observed = roles.description.observe;
  if (!observed.empty() && table.Find(observed.front())) return;
  if (!roles.FindTimeColumn(table) || std::ssize(categories) > kMaxChannelCount) {
    ThrowInputError(
        "{}, header: a table in long format needs a time column and at most {} variables. Give "
        "--time COLUMN, or write one column per variable.",
        table.path, kMaxChannelCount);
  }

  // The header of the pivoted table: the variables, then the other columns.
  Recording header;
  header.path = table.path;
  std::map<std::string, Index> indices_by_name;
  std::vector<Index> column_indices;
  for (const std::string& category : categories) {
    const auto [entry, is_new] =
        indices_by_name.try_emplace(ToLowercase(category), std::ssize(indices_by_name));
    column_indices.push_back(entry->second);
    if (is_new)
      header.channels.push_back({category, std::string(SplitUnit(category).unit), 0, {}, {}, {}});
  }
  for (const Channel& channel : table.channels) header.channels.emplace_back().name = channel.name;
  const std::vector<Storage> storage = roles.MakeReadOptions().select(header);
  header.channels.resize(indices_by_name.size());

  const Index row_count = columns->value->size();
  double value_count = 0;
  for (const auto& [channel, channel_storage] : std::views::zip(header.channels, storage)) {
    if (channel_storage == Storage::kNone) continue;
    CheckValueCount(table.path, value_count += static_cast<double>(row_count));
    AllocateColumn(channel.values, row_count);
    AllocateColumn(channel.precise, row_count);
    channel.ambiguous = columns->value->ambiguous;
  }
  DistributeValues(table, *columns, column_indices, header.channels);
  for (const Selector& label : roles.labels) {
    // The rows of the other variables would count as zeros.
    const Channel* column = header.Find(label.name);
    if (!column || std::ranges::contains(column->values, 0.0F)) continue;
    ThrowInputError("{}: the label '{}' is never 0. In long format, write its zeros too.",
                    table.path, label.name);
  }
  table.channels.erase(table.channels.begin() + (columns->value - table.channels.data()));
  table.channels.append_range(std::views::as_rvalue(header.channels));
}

}  // namespace kybern

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "core/matrix.h"

namespace kybern {

// The NaN of a table cell that states "not measured" (`NA`, or a --missing code). An empty cell is
// kMissing. The two differ only in columns where an empty cell means zero.
inline constexpr float kNotMeasured = std::bit_cast<float>(0x7fc00001U);

inline bool IsMissing(double value) { return std::isnan(value); }

inline bool IsNotMeasured(float value) {
  return std::bit_cast<std::uint32_t>(value) == std::bit_cast<std::uint32_t>(kNotMeasured);
}

// A non-numeric cell in a numeric column.
struct TextCell {
  Index row = 0;
  std::string text;
};

// One column of a table or one signal of an EDF file.
struct Channel {
  std::string name;
  std::string unit;
  // Zero for a table's column, whose times come from another column or from the description.
  double rate_hz = 0;
  // kMissing where nothing was measured.
  std::vector<float> values;
  // `values` in double precision, only for times, identifiers and values with a large offset.
  std::vector<double> precise;
  // For a categorical column: its distinct texts, which the values index.
  std::vector<std::string> categories;
  // Sorted by row. Their values are kMissing.
  std::vector<TextCell> non_numeric_cells = {};
  // A number whose decimal mark is ambiguous, such as 1,234.
  std::optional<TextCell> ambiguous = {};
  // An EDF signal's first few values at full precision.
  std::vector<double> first = {};
  // An EDF signal's quantization step, in `unit`; else zero.
  double resolution = 0;

  // Either `values` or `precise` may be empty; these two methods use the one that is filled.
  Index size() const { return std::max(std::ssize(values), std::ssize(precise)); }
  double At(Index row) const { return precise.empty() ? values[row] : precise[row]; }
  // The cell as text; empty where it is missing.
  std::string GetText(Index row) const;
};

struct Event {
  double onset_s = 0;
  std::optional<double> duration_s;
  std::string text;
};

// A continuously recorded part of an EDF file.
struct RecordedSpan {
  double start_s = 0;
  double duration_s = 0;
};

// The contents of one file, before columns have roles. Simulators also write their logs in this
// form, so that they are assembled into a Dataset by the same code as a user's files.
struct Recording {
  std::string path;
  std::vector<Channel> channels;
  std::vector<Event> events;
  std::string format = "CSV";
  // Empty for a table. The channels' values are concatenated across the spans.
  std::vector<RecordedSpan> recorded_spans = {};
  // The file was scored (it has an events file or an annotation with text), so that an event that
  // is not listed did not happen.
  bool annotated = false;
  // The file has a BDF Status channel, whose trigger codes are among `events`.
  bool has_trigger_channel = false;
  // The file is a table with no data rows.
  bool header_only = false;
  // The line number of a table's first row and, for each skipped line, the index of the next row.
  Index first_line = 2;
  std::vector<Index> skipped_before = {};
  std::vector<std::string> warnings = {};

  // The channel called `name`, or null. Prefers an exact match, then a case-insensitive one, then
  // one that ignores the bracketed unit. NAME#2 is the second channel of that name.
  const Channel* Find(std::string_view name) const;
  Channel* Find(std::string_view name);
  // Find for the first of `names` that matches a channel.
  const Channel* FindFirst(std::initializer_list<std::string_view> names) const;
  // The size of the longest channel.
  Index CountRows() const;
  bool is_table() const { return recorded_spans.empty(); }
  // "path, line 12", for messages.
  std::string FormatLocation(Index row) const;
  [[noreturn]] void ThrowMissingChannel(std::string_view name, std::string_view flag) const;
};

// A view of (recording, channel) for each of `recordings` that has a channel called `name`.
auto FindChannels(auto& recordings, std::string_view name) {
  return recordings |
         std::views::filter([name](auto& file) { return file.Find(name) != nullptr; }) |
         std::views::transform([name](auto& file) { return std::tie(file, *file.Find(name)); });
}

// A quoted and truncated list of `names`, for messages.
std::string FormatNameList(const std::vector<std::string>& names);

}  // namespace kybern

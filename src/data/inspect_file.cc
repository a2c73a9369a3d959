#include "data/inspect_file.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/timing.h"
#include "data/readers/events.h"
#include "data/readers/lab_formats.h"

namespace kybern {
namespace {

constexpr Index kPreviewPointCount = 400;
constexpr Index kListedValueCount = 5;
// Up to this size a table is also read at full precision.
constexpr Index kSmallFileBytes = 64 << 20;
// From this size, only the columns that the flags name are read.
constexpr Index kHugeFileBytes = 1 << 30;

// The double with the same shortest decimal form, so that 0.1 does not print as 0.10000000149.
double ToShortestDouble(float value) {
  return ParseNumber(std::format("{}", value)).value_or(kMissing);
}

struct FileClock {
  // The time of `row` of `channel`. Several episodes in one table are concatenated.
  double GetTime(const Recording& recording, const Channel& channel, Index row) const {
    if (times) return times->precise[row];
    if (recording.is_table()) return static_cast<double>(row) / rate_hz.value_or(1);
    double offset_s = static_cast<double>(row) / channel.rate_hz;
    for (const RecordedSpan& span : recording.recorded_spans) {
      if (offset_s < span.duration_s - 0.5 / channel.rate_hz) return span.start_s + offset_s;
      offset_s -= span.duration_s;
    }
    return kMissing;
  }

  std::optional<double> rate_hz;
  const Channel* times = nullptr;
  std::vector<RecordedSpan> gaps;
  double first_time_s = 0;
};

FileClock MakeFileClock(Recording& recording, const ColumnRoles& roles) {
  FileClock clock{roles.description.rate_hz, nullptr, {}};
  for (const auto [previous, next] : std::views::pairwise(recording.recorded_spans)) {
    const double end_s = previous.start_s + previous.duration_s;
    clock.gaps.push_back({end_s, next.start_s - end_s});
  }
  if (!roles.FindTimeColumn(recording)) return clock;
  Source source(recording, roles);
  clock.first_time_s = source.first_time_s;
  if (source.groups.size() == 1) clock.times = source.time;
  clock.rate_hz = EstimateRowRate(source);
  if (!clock.rate_hz) return clock;
  for (const RowGroup& group : source.groups) {
    double due_s = kMissing;
    group.ForEachRow([&](Index row) {
      const double time_s = source.time->precise[row];
      if ((time_s - due_s) * *clock.rate_hz > 0.9) clock.gaps.push_back({due_s, time_s - due_s});
      due_s = time_s + 1 / *clock.rate_hz;
    });
  }
  return clock;
}

struct ValueRange {
  double low = Interval().end;
  double high = Interval().begin;
  double sum = 0;
  Index count = 0;
};

ValueRange ComputeRange(const Channel& channel, Index begin, Index end) {
  ValueRange range;
  for (Index row = begin; row < end; ++row) {
    const double value = channel.At(row);
    if (std::isnan(value)) continue;
    range = {std::min(range.low, value), std::max(range.high, value), range.sum + value,
             range.count + 1};
  }
  return range;
}

Json MakePreview(const Recording& recording, const Channel& channel, const FileClock& clock) {
  std::vector<double> times;
  std::vector<double> lows;
  std::vector<double> highs;
  const Index points =
      channel.categories.empty() ? std::min(kPreviewPointCount, channel.size()) : 0;
  for (Index point = 0; point < points; ++point) {
    const Index begin = point * channel.size() / points;
    const ValueRange range = ComputeRange(channel, begin, (point + 1) * channel.size() / points);
    const double time_s = clock.GetTime(recording, channel, begin);
    if (range.count == 0 || std::isnan(time_s)) continue;
    times.push_back(time_s);
    lows.push_back(range.low);
    highs.push_back(range.high);
  }
  return {{"time_s", times}, {"low", lows}, {"high", highs}};
}

Json GetFirstValues(const Channel& channel) {
  if (!channel.first.empty()) return channel.first;
  Json first = Json::array();
  for (Index row = 0; row < std::min(kListedValueCount, channel.size()); ++row) {
    if (std::isnan(channel.At(row))) {
      first.push_back(nullptr);
    } else if (!channel.categories.empty()) {
      first.push_back(channel.GetText(row));
    } else {
      first.push_back(channel.precise.empty() ? ToShortestDouble(channel.values[row])
                                              : channel.precise[row]);
    }
  }
  return first;
}

// The fraction of samples held at a range limit. A saturated amplifier stays at its limits but is
// mostly between them. So is an infusion that is often off, so zero does not count as a limit.
double ComputeClippedFraction(const Channel& channel, const ValueRange& range) {
  Index saturated_count = 0;
  Index varying_count = 0;
  for (Index row = 2; row < channel.size(); ++row) {
    const double value = channel.At(row);
    const bool at_limit = value == range.low || value == range.high;
    saturated_count +=
        at_limit && value != 0 && value == channel.At(row - 1) && value == channel.At(row - 2);
    varying_count += !at_limit && std::abs(value - channel.At(row - 1)) > 0;
  }
  return 3 * varying_count > range.count
             ? static_cast<double>(saturated_count) / static_cast<double>(range.count)
             : 0;
}

void FindChannelProblems(const Recording& recording, const Channel& channel,
                         const ValueRange& range, std::vector<std::string>& problems) {
  const auto add_problem = [&](const std::string& what) {
    problems.push_back(std::format("{}: '{}' {}.", recording.path, channel.name, what));
  };
  if (range.count == 0) return add_problem("is empty");
  if (!channel.categories.empty()) return;
  if (range.low == range.high) return add_problem(std::format("is flat at {:.7g}", range.low));
  if (const double fraction = ComputeClippedFraction(channel, range); fraction > 0.002) {
    add_problem(
        std::format("looks clipped: it stays at an end of its range for {:.1f}% of its samples",
                    100 * fraction));
  }
  const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (const Channel* other = recording.channels.data(); other != &channel; ++other) {
    if (!channel.values.empty() && std::ranges::equal(other->values, channel.values, same))
      return add_problem(std::format("is a duplicate of '{}'", other->name));
  }
}

void FindCellAndNameProblems(const Recording& recording, const Channel& channel,
                             std::vector<std::string>& problems) {
  if (!channel.non_numeric_cells.empty()) {
    problems.push_back(std::format(
        "{}: '{:.60}' is text among the numbers of '{}' ({} such cells).",
        recording.FormatLocation(channel.non_numeric_cells[0].row),
        channel.non_numeric_cells[0].text, channel.name, channel.non_numeric_cells.size()));
  }
  if (channel.ambiguous) {
    problems.push_back(
        std::format("{}: the separator in '{}' could mark decimals or thousands. Give --decimal.",
                    recording.FormatLocation(channel.ambiguous->row), channel.ambiguous->text));
  }
  const Index duplicates =
      std::count_if(recording.channels.data(), &channel,
                    [&](const Channel& other) { return other.name == channel.name; });
  if (duplicates > 0) {
    problems.push_back(
        std::format("{0}: '{1}' is a duplicate name. Refer to this one as '{1}#{2}'.",
                    recording.path, channel.name, duplicates + 1));
  }
}

Json DescribeChannel(const Recording& recording, const Channel& channel, const FileClock& clock,
                     const ValueRange& range) {
  const auto rate_hz = channel.rate_hz > 0 ? channel.rate_hz : clock.rate_hz;
  const bool numeric = range.count > 0 && channel.categories.empty();
  const auto number = [&](double value) {
    return !numeric ? Json()
                    : Json(channel.precise.empty() ? ToShortestDouble(static_cast<float>(value))
                                                   : value);
  };
  return {{"name", channel.name},
          {"unit", channel.unit},
          {"rate_hz", rate_hz ? Json(*rate_hz) : Json()},
          {"samples", channel.size()},
          {"first", GetFirstValues(channel)},
          {"missing", channel.size() - range.count},
          {"min", number(range.low)},
          {"max", number(range.high)},
          {"mean", number(range.sum / static_cast<double>(range.count))},
          {"text", !channel.categories.empty()},
          {"preview", MakePreview(recording, channel, clock)}};
}

Recording ReadForInspection(const std::string& path, const ColumnRoles& roles) {
  if (IsLabFormat(path)) return ReadRecording(path, SelectAllChannels(Storage::kValues));
  const Index bytes = InputFile(path).size();
  const ReadOptions needed = roles.MakeReadOptions();
  if (bytes >= kHugeFileBytes) return ReadRecording(path, needed);
  const auto select = [&](const Recording& header) {
    std::vector storage(header.channels.size(),
                        bytes <= kSmallFileBytes ? Storage::kBoth : Storage::kValues);
    if (bytes > kSmallFileBytes && roles.FindTimeColumn(header))
      storage[roles.FindTimeColumn(header) - header.channels.data()] = Storage::kPrecise;
    return storage;
  };
  return ReadRecording(path, {select, needed.decimal});
}

}  // namespace

Json InspectFile(const std::string& path, std::size_t file_index, const ColumnRoles& roles,
                 std::vector<std::string>& problems) {
  Recording recording = ReadForInspection(path, roles);
  FileClock clock;
  std::vector<const Channel*> key_columns;
  // These errors do not prevent inspection. LoadDataset raises them again if they affect loading.
  try {
    if (IsEventsTable(recording)) {
      recording.events = ParseEventsTable(recording);
      recording.format = "events";
      recording.channels.clear();
    } else {
      key_columns = {roles.FindTimeColumn(recording), roles.FindIndividualColumn(recording),
                     roles.FindEpisodeColumn(recording), roles.FindDateColumn(recording)};
      clock = MakeFileClock(recording, roles);
      AttachEvents(recording, roles.description, file_index);
    }
  } catch (const InputError& error) {
    problems.emplace_back(error.what());
  }
  problems.insert(problems.end(), recording.warnings.begin(), recording.warnings.end());

  Json channels = Json::array();
  for (const Channel& channel : recording.channels) {
    const ValueRange range = ComputeRange(channel, 0, channel.size());
    channels.push_back(DescribeChannel(recording, channel, clock, range));
    if (channel.size() == 0 || std::ranges::contains(key_columns, &channel)) continue;
    FindCellAndNameProblems(recording, channel, problems);
    FindChannelProblems(recording, channel, range, problems);
  }
  Json events = Json::array();
  for (const Event& event : recording.events) {
    events.push_back({{"onset_s", clock.first_time_s + event.onset_s},
                      {"duration_s", event.duration_s ? Json(*event.duration_s) : Json()},
                      {"text", event.text}});
  }
  Json gaps = Json::array();
  for (const RecordedSpan& gap : clock.gaps)
    gaps.push_back({{"onset_s", gap.start_s}, {"duration_s", gap.duration_s}});
  if (!gaps.empty()) {
    problems.push_back(std::format("{}: there is a gap of {:.4g} s at {:.7g} s ({} in all).", path,
                                   clock.gaps[0].duration_s, clock.gaps[0].start_s, gaps.size()));
  }
  return {{"path", path},
          {"format", recording.format},
          {"channels", channels},
          {"events", events},
          {"gaps", gaps}};
}

}  // namespace kybern

#include "data/assembly/segment.h"

#include "core/error.h"
#include "data/assembly/timing.h"

namespace kybern {
namespace {

// A longer jump in the times ends the episode, because the actions during it are unknown.
constexpr double kMaxJumpSteps = 5;
constexpr double kMaxIrregularJumpIntervals = 20;

Interval GetSelectedTimes(const Description& description, double rate_hz) {
  const double tolerance_s = kGridTolerance / rate_hz;
  return {description.from_s.value_or(Interval().begin) - tolerance_s,
          description.to_s.value_or(Interval().end) - tolerance_s};
}

[[noreturn]] void ThrowDecreasingTime(const Source& source, Index row) {
  ThrowInputError(
      "{}: the time goes backwards. Sort the rows by time or, if another individual or episode "
      "starts here, name its column with --individual or --episode.",
      source.recording->FormatLocation(row));
}

class TableSegmenter {
 public:
  TableSegmenter(const Source& source, const ColumnRoles& roles, const Schema& schema)
      : source_(source),
        rate_hz_(schema.rate_hz),
        step_s_(schema.step_s),
        selected_times_(GetSelectedTimes(roles.description, schema.rate_hz)),
        action_before_(roles.action_before()),
        action_(roles.actions.empty() ? nullptr : source.recording->Find(roles.actions[0].name)),
        max_jump_s_(
            std::max(kMaxJumpSteps * step_s_ + 0.5 / rate_hz_,
                     source.irregular ? kMaxIrregularJumpIntervals * source.interval_s : 0)) {}

  std::vector<Segment> Build() && {
    for (const RowGroup& group : source_.groups) {
      open_ = false;
      Index count = source_.groups.size() == 1 ? group.ranges.front().first : 0;
      group.ForEachRow([&](Index row) {
        const double time_s =
            source_.time ? source_.time->precise[row] : static_cast<double>(count++) / rate_hz_;
        if (time_s >= selected_times_.begin && time_s < selected_times_.end)
          AddRow(group, row, time_s);
      });
    }
    return std::move(segments_);
  }

 private:
  void AddRow(const RowGroup& group, Index row, double time_s) {
    if (open_ && !ContinuesSegment(row, time_s)) open_ = false;
    if (!open_) segments_.push_back({&source_, &group, time_s});
    Segment& segment = segments_.back();
    if (!open_) {
      timed_out_ = false;
      grid_time_s_ = time_s;
      grid_position_ = 0;
    }
    const double before = open_ ? position_ : -1;
    position_ = open_ ? ComputePosition(time_s, segment.start_s) : 0;
    open_ = true;
    time_s_ = time_s;
    AppendRow(segment.runs, row, position_);
    segment.sample_count = ColumnTrack::CeilToSample(position_) + 1;
    if (source_.ends.IsTerminal(row) && segment.ending != Ending::kTerminated) {
      segment.ending = Ending::kTerminated;
      segment.terminal_sample =
          static_cast<Index>(std::floor((action_before_ ? before : position_) + kGridTolerance));
      terminal_time_s_ = time_s;
    } else if (source_.ends.IsTimeout(row) && !timed_out_) {
      timed_out_ = true;
      terminal_time_s_ = time_s;
    }
  }

  bool ContinuesSegment(Index row, double time_s) {
    Segment& segment = segments_.back();
    const bool terminated = segment.ending == Ending::kTerminated;
    if ((terminated || timed_out_) && !source_.has_episodes) {
      const Channel* end_column = terminated ? source_.ends.terminal : source_.ends.timeout;
      // Only an empty cell distinguishes an outcome row from the first row of the next episode.
      return !action_before_ && time_s > time_s_ &&
             time_s - terminal_time_s_ < step_s_ + 0.5 / rate_hz_ &&
             std::isnan((action_ && !action_->values.empty() ? action_ : end_column)->values[row]);
    }
    if (time_s < time_s_) ThrowDecreasingTime(source_, row);
    if (time_s - time_s_ <= max_jump_s_) return true;
    if (!terminated) segment.ending = Ending::kGap;
    return false;
  }

  // A jittered row takes the next grid position unless it is 0.75 samples or more away from it.
  double ComputePosition(double time_s, double start_s) {
    const double exact = (time_s - start_s) * rate_hz_;
    if (source_.irregular) return exact;
    if (time_s == time_s_) return position_;
    if (source_.has_extra_rows) return GetPositionAmongExtraRows(time_s);
    return std::abs(exact - position_ - 1) < 0.75 ? position_ + 1
                                                  : std::max(position_, std::round(exact));
  }

  // An extra row keeps its fractional position, so that it shifts no other row.
  double GetPositionAmongExtraRows(double time_s) {
    const double periods = (time_s - grid_time_s_) * rate_hz_;
    const double whole = std::round(periods);
    // Twice the tolerance, as the last row on the grid may itself be early or late.
    if (whole < 1 || std::abs(periods - whole) > 2 * kOnGridTolerance)
      return std::max(position_, grid_position_ + periods);
    grid_time_s_ = time_s;
    grid_position_ += whole;
    return std::max(position_, grid_position_);
  }

  const Source& source_;
  double rate_hz_;
  double step_s_;
  Interval selected_times_;
  bool action_before_;
  const Channel* action_;
  double max_jump_s_;
  std::vector<Segment> segments_;
  // The state after the latest row.
  bool open_ = false;
  double time_s_ = 0;
  double position_ = 0;
  double terminal_time_s_ = 0;
  bool timed_out_ = false;
  // The latest row that is on the grid, in a file with extra rows.
  double grid_time_s_ = 0;
  double grid_position_ = 0;
};

std::vector<Segment> SegmentRecordedSpans(const Source& source, const Description& description,
                                          double rate_hz) {
  const Interval times = GetSelectedTimes(description, rate_hz);
  const Interval rows = ParseInterval(description.rows, "--rows");
  std::vector<Segment> segments;
  double recorded_s = 0;
  for (const RecordedSpan& span : source.recording->recorded_spans) {
    const double samples = std::round(span.duration_s * rate_hz);
    const double before = std::round(recorded_s * rate_hz);
    const double begin =
        std::ceil(std::max({0.0, (times.begin - span.start_s) * rate_hz, rows.begin - before}));
    const double end =
        std::ceil(std::min({samples, (times.end - span.start_s) * rate_hz, rows.end - before}));
    if (begin < end) {
      if (!segments.empty()) segments.back().ending = Ending::kGap;
      segments.push_back({.source = &source,
                          .group = source.groups.data(),
                          .start_s = span.start_s + begin / rate_hz,
                          .sample_count = static_cast<Index>(end - begin),
                          .recorded_before_s = recorded_s + begin / rate_hz});
    }
    recorded_s += span.duration_s;
  }
  return segments;
}

ColumnTrack MakeSignalTrack(const Segment& segment, const Channel& channel, double rate_hz) {
  ColumnTrack track;
  track.channel = &channel;
  if (channel.values.empty()) return track;
  const double stride = rate_hz / channel.rate_hz;
  const double first = segment.recorded_before_s * channel.rate_hz;
  const double row = std::floor(first + kGridTolerance);
  RowRun run{static_cast<Index>(row), 0, (row - first) * stride, stride};
  run.count = std::min(channel.size() - run.row,
                       ColumnTrack::CeilToSample(
                           (static_cast<double>(segment.sample_count) - run.position) / stride));
  if (run.count > 0) track.runs = {run};
  track.sparse = stride > 1;
  return track;
}

// The offset that converts a time of `other` to the clock of `own`.
double ComputeClockOffset(const Source& own, const Source& other) {
  const ClockOrigin own_origin = own.clock_origin.value_or(ClockOrigin());
  const ClockOrigin other_origin = other.clock_origin.value_or(ClockOrigin());
  const auto require_same = [&](bool in_own, bool in_other, std::string_view feature) {
    if (in_own == in_other) return;
    ThrowInputError(
        "{}: it cannot be joined to {}, as only {} has {}. Write both times the same way.",
        other.recording->path, own.recording->path, (in_own ? own : other).recording->path,
        feature);
  };
  require_same(own.clock_origin.has_value(), other.clock_origin.has_value(), "clock times");
  require_same(own_origin.has_date, other_origin.has_date, "dates");
  require_same(own_origin.has_utc_offset, other_origin.has_utc_offset, "UTC offsets");
  return other_origin.seconds - own_origin.seconds;
}

ColumnTrack MakeJoinedTrack(const Segment& segment, const Source& other, const RowGroup& group,
                            const Channel& channel, double rate_hz) {
  const double offset_s = ComputeClockOffset(*segment.source, other) - segment.start_s;
  ColumnTrack track{&channel, {}, true, true, {}};
  group.ForEachRow([&](Index row) {
    const double position = (other.time->precise[row] + offset_s) * rate_hz;
    if (!track.runs.empty() && position < track.runs.back().last_position())
      ThrowDecreasingTime(other, row);
    AppendRow(track.runs, row, position);
  });
  track.span = {track.runs.front().position + kGridTolerance,
                track.runs.back().last_position() + kGridTolerance};
  return track;
}

}  // namespace

std::vector<Segment> BuildSegments(const Source& source, const ColumnRoles& roles,
                                   const Schema& schema) {
  if (source.recording->is_table()) return TableSegmenter(source, roles, schema).Build();
  return SegmentRecordedSpans(source, roles.description, schema.rate_hz);
}

ColumnTrack FindTrack(const Segment& segment, const std::vector<const Source*>& joined,
                      const std::string& name, double rate_hz) {
  const Source& own = *segment.source;
  if (const Channel* channel = own.recording->Find(name)) {
    if (!own.recording->is_table()) return MakeSignalTrack(segment, *channel, rate_hz);
    return {channel, segment.runs, own.irregular, false, {}};
  }
  ColumnTrack found;
  const auto overlaps = [&](const ColumnTrack& track) {
    return track.channel && track.span.end > 0 &&
           track.span.begin < static_cast<double>(segment.sample_count);
  };
  for (const Source* other : joined) {
    const Channel* channel = other->recording->Find(name);
    for (const RowGroup& group : other->groups) {
      if (!channel || group.individual != segment.group->individual) continue;
      if (other->has_episodes && own.has_episodes && group.episode != segment.group->episode)
        continue;
      ColumnTrack track = MakeJoinedTrack(segment, *other, group, *channel, rate_hz);
      if (overlaps(found) && overlaps(track)) {
        ThrowInputError(
            "{}: another file or episode also gives '{}' during {}. Put them in one table.",
            other->recording->path, name, own.recording->path);
      }
      // If none overlaps, the latest one before the segment has the value that still holds.
      const bool is_latest_before =
          track.span.end <= 0 && (found.span.end > 0 || found.span.end < track.span.end);
      if (!found.channel || overlaps(track) || (!overlaps(found) && is_latest_before))
        found = std::move(track);
    }
  }
  return found;
}

ColumnTrack FindActionTrack(const Segment& segment, const std::vector<const Source*>& joined,
                            const std::string& name, double rate_hz, bool action_before) {
  ColumnTrack track = FindTrack(segment, joined, name, rate_hz);
  if (action_before && !track.joined) track.ShiftBackOneRow();
  return track;
}

}  // namespace kybern

// A column aligned to an episode's sample grid, and the rules that aggregate it per step.
#pragma once

#include <cmath>
#include <vector>

#include "data/description_fields.h"
#include "data/recording.h"

namespace kybern {

// A position within this distance of a sample is rounded to it.
inline constexpr double kGridTolerance = 1e-4;

// Consecutive rows at evenly spaced positions. Positions count samples, and may lie between them.
struct RowRun {
  Index row = 0;
  Index count = 0;
  double position = 0;
  double stride = 1;

  double last_position() const { return position + static_cast<double>(count - 1) * stride; }
};

// Adds a row at or after the last position.
inline void AppendRow(std::vector<RowRun>& runs, Index row, double position) {
  if (!runs.empty() && runs.back().row + runs.back().count == row &&
      runs.back().last_position() + 1 == position) [[likely]] {
    ++runs.back().count;
  } else {
    runs.push_back({row, 1, position});
  }
}

struct ColumnTrack {
  // Null if no file has the column; all values are then unknown.
  const Channel* channel = nullptr;
  std::vector<RowRun> runs;
  // Samples without a row are expected, and are not dropouts.
  bool sparse = false;
  // The column comes from a separate file.
  bool joined = false;
  // The positions that the file covers.
  Interval span;

  // Calls `visit(position, row)` for the rows with positions in [begin, end).
  void ForEachRow(double begin, double end, const auto& visit) const {
    begin -= kGridTolerance;
    end -= kGridTolerance;
    auto run = std::ranges::partition_point(
        runs, [&](const RowRun& r) { return r.last_position() < begin; });
    for (; run != runs.end() && run->position < end; ++run) {
      auto i = static_cast<Index>(std::ceil(std::max(0.0, (begin - run->position) / run->stride)));
      for (; i < run->count; ++i) {
        const double position = run->position + static_cast<double>(i) * run->stride;
        if (position >= end) break;
        visit(position, run->row + i);
      }
    }
  }

  // As ForEachRow, with `visit(position, value)`.
  void ForEachCell(double begin, double end, const auto& visit) const {
    ForEachRow(begin, end,
               [&](double position, Index row) { visit(position, channel->values[row]); });
  }

  // Calls `visit(sample, value)` for each measurement, at the first sample at or after it. A slower
  // channel's value is held until its next (zero-order hold).
  void ForEachObservation(Index begin, Index end, const auto& visit) const {
    const double hold_length = runs.empty() ? 1 : runs.front().stride;
    const auto visit_cell = [&](double position, float value) {
      if (std::isnan(value)) return;
      for (Index sample = std::max(begin, CeilToSample(position));
           sample < end && static_cast<double>(sample) < position + hold_length - kGridTolerance;
           ++sample)
        visit(sample, value);
    };
    ForEachCell(static_cast<double>(begin) - hold_length, static_cast<double>(end), visit_cell);
  }

  static Index CeilToSample(double position) {
    const auto whole = static_cast<Index>(position);
    return whole + (position - static_cast<double>(whole) > kGridTolerance);
  }

  // Gives each row the position of the row before it.
  void ShiftBackOneRow();
};

struct StepRule {
  // kDefault is the mean of the cells that are filled.
  Combine combine = Combine::kDefault;
  // Take the mode rather than the mean.
  bool discrete = false;
  // Any nonzero level takes precedence over zero, so that a short pulse is not lost.
  bool prefer_nonzero = false;
  // This applies to empty cells, and not to those marked kNotMeasured.
  bool empty_is_zero = false;
};

// A joined list of doses or of rate changes also covers the time outside its rows: no dose was
// given, or the last rate holds. Widens `track.span` for such a list. A sampled log, which has a
// row for nearly every step or mostly doses of zero, covers only its own span.
void ExtendJoinedSpan(ColumnTrack& track, const StepRule& rule, double samples_per_step);

class StepReader {
 public:
  StepReader(ColumnTrack track, StepRule rule) : track_(std::move(track)), rule_(rule) {}

  // Aggregates the samples in [begin, end). Calls must be in time order.
  float Aggregate(Index begin, Index end);

 private:
  void Accumulate(float value, double weight);
  void AccumulateHeld(double begin, double end);
  float GetResult() const;

  ColumnTrack track_;
  StepRule rule_;
  float held_ = kMissing;
  double held_until_ = Interval().begin;
  double sum_ = 0;
  double weight_ = 0;
  std::vector<std::pair<float, double>> weight_by_level_;
};

}  // namespace kybern

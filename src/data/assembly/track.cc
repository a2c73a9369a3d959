#include "data/assembly/track.h"

namespace kybern {

void ColumnTrack::ShiftBackOneRow() {
  std::vector<RowRun> shifted;
  const RowRun* previous = nullptr;
  for (const RowRun& run : runs) {
    if (previous) shifted.push_back({run.row, 1, previous->last_position(), run.stride});
    if (run.count > 1) shifted.push_back({run.row + 1, run.count - 1, run.position, run.stride});
    previous = &run;
  }
  runs = std::move(shifted);
}

void ExtendJoinedSpan(ColumnTrack& track, const StepRule& rule, double samples_per_step) {
  constexpr double kMinSampledRowCount = 20;
  if (!track.joined) return;
  double row_count = 0;
  double zero_count = 0;
  for (const RowRun& run : track.runs) {
    const auto values = std::span(track.channel->values).subspan(run.row, run.count);
    row_count += static_cast<double>(run.count);
    zero_count += static_cast<double>(std::ranges::count(values, 0.0F));
  }
  const double step_count = (track.span.end - track.span.begin) / samples_per_step;
  if (row_count >= kMinSampledRowCount && row_count >= 0.9 * step_count) return;
  if (rule.combine == Combine::kHold) {
    track.span.end = Interval().end;
  } else if (rule.empty_is_zero && 2 * zero_count <= row_count) {
    track.span = Interval();
  }
}

float StepReader::Aggregate(Index begin, Index end) {
  const auto from = static_cast<double>(begin);
  const auto to = static_cast<double>(end);
  if (!track_.channel || to <= track_.span.begin || from >= track_.span.end) return kMissing;
  sum_ = weight_ = 0;
  weight_by_level_.clear();
  bool has_unknown_cell = false;
  if (rule_.combine == Combine::kHold) {
    AccumulateHeld(from, to);
  } else {
    track_.ForEachCell(from, to, [&](double /*position*/, float value) {
      if (std::isnan(value) && rule_.empty_is_zero) {
        has_unknown_cell |= IsNotMeasured(value);
        if (!IsNotMeasured(value)) value = 0;
      }
      Accumulate(value, 1);
    });
  }
  if (has_unknown_cell && (weight_ == 0 || rule_.combine == Combine::kSum)) return kMissing;
  if (weight_ > 0) return GetResult();
  return track_.sparse && rule_.empty_is_zero ? 0 : kMissing;
}

void StepReader::Accumulate(float value, double weight) {
  if (std::isnan(value) || weight < kGridTolerance) return;
  sum_ += value * weight;
  weight_ += weight;
  if (!rule_.discrete) return;
  const auto level = std::ranges::find(weight_by_level_, value, &std::pair<float, double>::first);
  if (level == weight_by_level_.end()) {
    weight_by_level_.emplace_back(value, weight);
  } else {
    level->second += weight;
  }
}

void StepReader::AccumulateHeld(double begin, double end) {
  double since = begin;
  track_.ForEachCell(std::min(held_until_, begin), end, [&](double position, float value) {
    if (std::isnan(value)) return;
    Accumulate(held_, position - since);
    since = std::max(since, position);
    held_ = value;
  });
  Accumulate(held_, end - since);
  held_until_ = end;
}

float StepReader::GetResult() const {
  if (rule_.combine == Combine::kSum) return static_cast<float>(sum_);
  if (!rule_.discrete) return static_cast<float>(sum_ / weight_);
  const auto get_weight = [&](const auto& level) {
    return rule_.prefer_nonzero && level.first == 0 ? 0 : level.second;
  };
  return std::ranges::max(weight_by_level_, {}, get_weight).first;
}

}  // namespace kybern

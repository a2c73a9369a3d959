#include "dynamics/events.h"

#include <map>

#include "core/statistics.h"

namespace kybern {
namespace {

// Whether [`first`, `end`) has a non-missing value on each side, so that its length is uncensored.
bool IsEnclosed(std::span<const float> label, Index first, Index end) {
  return first > 0 && end < std::ssize(label) && !std::isnan(label[first - 1] + label[end]);
}

// Returns 0 for an episode without pulses, and NaN unless the pulses are periodic throughout.
double MeasureFixedRateHz(std::span<const float> pulses, double step_s) {
  Moments gaps;
  Index last = -1;
  for (Index step = 0; step < std::ssize(pulses); ++step) {
    if (!(pulses[step] > 0)) continue;
    if (last >= 0) gaps.Add(static_cast<double>(step - last));
    last = step;
  }
  if (last < 0) return 0;
  const bool is_periodic = gaps.count() > 1 && gaps.high() - gaps.low() <= 1 &&
                           (gaps.count() + 3) * gaps.mean() >= 0.9 * pulses.size();
  return is_periodic ? 1 / (gaps.mean() * step_s) : kMissing;
}

}  // namespace

bool HasPulse(const Episode& episode) {
  return episode.actions.rows() > 0 &&
         std::ranges::any_of(episode.actions.Row(0), [](float value) { return value > 0; });
}

std::vector<LoggedRate> SummarizeLabelByRate(const Dataset& dataset) {
  const Schema& schema = dataset.schema;
  std::vector<LoggedRate> rates;
  if (schema.labels.empty() || schema.actions.empty() || !schema.actions[0].pulse()) return rates;
  std::map<double, std::vector<double>> fractions;
  for (const Episode& episode : dataset.episodes) {
    const double rate_hz = MeasureFixedRateHz(episode.actions.Row(0), schema.step_s);
    if (std::isnan(rate_hz)) continue;
    EventStatistics statistics;
    statistics.Add(episode.labels.Row(0), schema.step_s);
    fractions[std::round(rate_hz * 1000) / 1000].push_back(statistics.fraction());
  }
  for (const auto& [rate_hz, values] : fractions) {
    const Estimate estimate = EstimateMean(values);
    rates.push_back({rate_hz,
                     std::ssize(values),
                     estimate.mean,
                     {std::max(estimate.low, 0.0), std::min(estimate.high, 1.0)}});
  }
  return rates;
}

EventPostprocessor EventPostprocessor::Fit(const Dataset& dataset, Index label) {
  std::vector<double> lengths[2];
  for (const Episode& episode : dataset.episodes) {
    const auto marks = episode.labels.Row(label);
    ForEachRun(marks, [&](Index first, Index end, bool marked) {
      if (IsEnclosed(marks, first, end)) lengths[static_cast<int>(marked)].push_back(end - first);
    });
  }
  if (lengths[1].empty()) return {};
  const double shortest = std::ranges::min(lengths[1]);
  const double gap_steps = std::fmin(ComputeQuantile(lengths[0], 0) - 1, shortest);
  return {static_cast<Index>(gap_steps / 2), std::lround(shortest * 0.75)};
}

void EventPostprocessor::Mark(std::span<float> probabilities) const {
  for (float& value : probabilities) value = static_cast<float>(value > 0.5F);
  std::vector<std::pair<Index, Index>> events;
  ForEachRun(probabilities, [&](Index first, Index end, bool marked) {
    if (!marked) return;
    if (events.empty() || first - events.back().second > max_merge_gap_steps)
      events.emplace_back(first, end);
    events.back().second = end;
  });
  for (const auto& [first, end] : events) {
    std::fill(&probabilities[first], probabilities.data() + end,
              static_cast<float>(end - first >= shortest));
  }
}

void EventStatistics::Add(std::span<const float> label, double period_s) {
  ForEachRun(label, [&](Index first, Index end, bool marked) {
    const double seconds = static_cast<double>(end - first) * period_s;
    total_s_ += seconds;
    if (marked) {
      marked_s_ += seconds;
      ++events_;
    } else if (IsEnclosed(label, first, end)) {
      between_s_ += seconds;
      ++intervals_;
    }
  });
}

void EventStatistics::Add(const EventStatistics& other) {
  total_s_ += other.total_s_;
  marked_s_ += other.marked_s_;
  between_s_ += other.between_s_;
  events_ += other.events_;
  intervals_ += other.intervals_;
}

}  // namespace kybern

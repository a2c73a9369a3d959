#include "data/schedule.h"

#include "core/statistics.h"

namespace kybern {

std::optional<std::vector<double>> FindFixedPulseIntervals(const Dataset& dataset, Index action) {
  if (!dataset.schema.actions[action].pulse()) return std::nullopt;
  std::vector<double> means;
  Index max_unpulsed_steps = 0;
  for (const Episode& episode : dataset.episodes) {
    Moments intervals;
    for (Index step = 0, last = -1; step < episode.step_count(); ++step) {
      if (!(episode.actions[action][step] > 0)) continue;
      if (last >= 0) intervals.Add(static_cast<double>(step - last));
      last = step;
    }
    // A period that is not an integer number of steps alternates between two intervals.
    if (intervals.count() > 0 &&
        (intervals.high() - intervals.low() > 1 ||
         (intervals.count() + 3) * intervals.mean() < 0.9 * episode.step_count())) {
      return std::nullopt;
    }
    if (intervals.count() > 0) {
      means.push_back(intervals.mean());
    } else {
      max_unpulsed_steps = std::max(max_unpulsed_steps, episode.step_count());
    }
  }
  if (means.empty()) return std::nullopt;
  if (max_unpulsed_steps > 2 * std::ranges::max(means) + 1) means.push_back(0);
  return means;
}

}  // namespace kybern

#pragma once

#include <span>
#include <vector>

#include "core/result_json.h"
#include "data/dataset.h"

namespace kybern {

// Converts a label's per-step probabilities to events, like a human annotator: thresholds them,
// merges across short gaps, and drops events far shorter than any in the training data.
struct EventPostprocessor {
  // Events separated by at most this many steps are merged.
  Index max_merge_gap_steps = 0;
  // Events shorter than this are dropped.
  Index shortest = 1;

  static EventPostprocessor Fit(const Dataset& dataset, Index label);
  // Replaces each of `probabilities` with 0 or 1.
  void Mark(std::span<float> probabilities) const;
};
KYBERN_JSON_FIELDS(EventPostprocessor, KYBERN_KEY(bridged, max_merge_gap_steps), shortest)

// Accumulates event statistics over segments of a binary label. A missing value ends a segment.
class EventStatistics {
 public:
  void Add(std::span<const float> label, double period_s);
  void Add(const EventStatistics& other);

  double fraction() const { return marked_s_ / total_s_; }
  Index events() const { return events_; }
  Index intervals() const { return intervals_; }
  double total_s() const { return total_s_; }
  // NaN with no event.
  double mean_length_s() const { return marked_s_ / events_; }
  // From one event's end to the next onset; NaN below two events.
  double mean_interval_s() const { return between_s_ / intervals_; }

 private:
  double total_s_ = 0;
  double marked_s_ = 0;
  double between_s_ = 0;
  Index events_ = 0;
  Index intervals_ = 0;
};

// Whether the first action is ever above zero.
bool HasPulse(const Episode& episode);

// The first label's fraction in the logged episodes with one fixed pulse rate.
struct LoggedRate {
  double rate_hz = kMissing;
  Index episode_count = 0;
  double label_fraction = kMissing;
  Bounds interval;
};
KYBERN_RESULT_FIELDS(LoggedRate, rate_hz, ("episodes", episode_count), label_fraction, interval)

// Returns the first label's fraction at each pulse rate of the first action, over the fixed-rate
// episodes: the `data` row of Table 2 in Bush et al. 2009. Empty unless the action is binary.
std::vector<LoggedRate> SummarizeLabelByRate(const Dataset& dataset);

// Calls `visit(first, end, marked)` for each run of non-missing values on one side of 0.5. `marked`
// is true above 0.5.
template <class Visit>
void ForEachRun(std::span<const float> label, const Visit& visit) {
  for (Index first = 0, end = 0; first < std::ssize(label); first = end) {
    const bool marked = label[first] > 0.5F;
    end = first + 1;
    if (std::isnan(label[first])) continue;
    while (end < std::ssize(label) && !std::isnan(label[end]) && (label[end] > 0.5F) == marked)
      ++end;
    visit(first, end, marked);
  }
}

}  // namespace kybern

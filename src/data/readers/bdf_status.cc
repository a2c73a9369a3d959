#include "data/readers/bdf_status.h"

#include <ranges>

namespace kybern {

void FindTriggerChanges(const char* samples, Index first_sample_index, Index sample_count,
                        std::vector<TriggerChange>& changes) {
  int previous = changes.empty() ? -1 : changes.back().code;
  for (Index i = 0; i < sample_count; ++i) {
    const int code = DecodeTriggerCode(samples + 3 * i);
    if (code != previous) changes.push_back({first_sample_index + i, code});
    previous = code;
  }
}

void AddTriggerEvents(const std::vector<TriggerChange>& changes, double rate_hz,
                      Recording& recording) {
  recording.has_trigger_channel = true;
  auto span = recording.recorded_spans.begin();
  double earlier_spans_s = 0;
  for (const auto [previous, change] : std::views::pairwise(changes)) {
    if (change.code == 0 || change.code == previous.code) continue;
    const double recorded_s = static_cast<double>(change.sample_index) / rate_hz;
    while (span + 1 != recording.recorded_spans.end() &&
           recorded_s > earlier_spans_s + span->duration_s - 0.5 / rate_hz) {
      earlier_spans_s += span++->duration_s;
    }
    recording.events.push_back(
        {span->start_s + recorded_s - earlier_spans_s, std::nullopt, std::to_string(change.code)});
  }
  std::ranges::stable_sort(recording.events, {}, &Event::onset_s);
}

}  // namespace kybern

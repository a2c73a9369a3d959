// The Status channel of a BioSemi BDF file: a bit field with the trigger code in bits 0-15 and the
// amplifier's state in bits 16-23. Its calibration in the header does not apply.
#pragma once

#include <vector>

#include "data/recording.h"

namespace kybern {

// `sample` points to three little-endian bytes.
inline int DecodeTriggerCode(const char* sample) {
  return static_cast<std::uint8_t>(sample[0]) + 256 * static_cast<std::uint8_t>(sample[1]);
}

struct TriggerChange {
  Index sample_index;
  int code;
};

// Appends the samples whose code differs from `changes.back()`, and the first if there is none.
void FindTriggerChanges(const char* samples, Index first_sample_index, Index sample_count,
                        std::vector<TriggerChange>& changes);

// Adds an event, whose text is the code, for each change to a nonzero code after the first sample.
// `recording.recorded_spans` must be final.
void AddTriggerEvents(const std::vector<TriggerChange>& changes, double rate_hz,
                      Recording& recording);

}  // namespace kybern

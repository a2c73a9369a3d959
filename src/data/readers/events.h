#pragma once

#include <string>
#include <vector>

#include "data/assembly/source.h"

namespace kybern {

bool IsEventsTable(const Recording& table);
std::vector<Event> ParseEventsTable(Recording table);

// Adds the events of `description.events[file_index]`, or else of the recording's sidecar file.
void AttachEvents(Recording& recording, const Description& description, std::size_t file_index);

// Event onsets count from the first stored sample. Moves those of `source` to its file's clock.
void MoveEventsToFileClock(const Source& source);

// Whether the absence of events that match `selector` means "none" rather than "unknown".
bool IsScoredFor(const Recording& recording, const Selector& selector);

// Warns of events of `selector` outside the recording. Throws InputError if the reason is that
// their onsets are on the file's clock. Call it after MoveEventsToFileClock.
void CheckEventTimes(const Source& source, const Selector& selector, double rate_hz,
                     const Context& context);

// The intervals that `selector` marks, sorted by onset. An event with no duration has zero length.
std::vector<Interval> FindEventIntervals(const Recording& recording, const Selector& selector);

// Warns of events whose text contains, but does not equal, that of `selector`.
void WarnOnPartialMatches(const std::vector<Recording>& recordings, const Selector& selector,
                          const Context& context);

// Throws InputError, listing the event texts, if `selector` matches no event in any file.
void RequireMatchingEvents(const std::vector<Recording>& recordings, const Selector& selector,
                           std::string_view flag);

}  // namespace kybern

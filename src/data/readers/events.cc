#include "data/readers/events.h"

#include <cmath>
#include <filesystem>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/assembly/clock_time.h"

namespace kybern {
namespace {

// BIDS replaces the last part of the name, as in sub-1_eeg.edf and sub-1_events.tsv.
std::string FindEventsSidecar(const std::filesystem::path& data) {
  const std::string stem = data.stem();
  for (const std::string_view suffix : {"", "_eeg", "_ieeg", "_meg", "_emg", "_physio"}) {
    if (!stem.ends_with(suffix)) continue;
    const auto path =
        data.parent_path() / (stem.substr(0, stem.size() - suffix.size()) + "_events.tsv");
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) return path;
  }
  return {};
}

std::string GetStartText(const Selector& selector) {
  return ToLowercase(Trim(selector.text.empty() ? selector.name : selector.text));
}

const Channel& FindEventTextColumn(const Recording& table) {
  if (const Channel* column =
          table.FindFirst({"trial_type", "trial type", "eventType", "event_type", "event", "label",
                           "description", "value"}))
    return *column;
  ThrowInputError("{}, header: no column gives the event type. Name that column trial_type.",
                  table.path);
}

std::set<std::string> CollectEventTexts(const std::vector<Recording>& recordings) {
  const auto events = recordings | std::views::transform(&Recording::events) | std::views::join;
  return {std::from_range, events | std::views::transform(&Event::text)};
}

// From the first sample to the end of the last, on the file's clock.
Interval GetRecordedTimes(const Source& source, double rate_hz) {
  const Recording& recording = *source.recording;
  if (!recording.is_table()) {
    const RecordedSpan& last = recording.recorded_spans.back();
    return {recording.recorded_spans.front().start_s, last.start_s + last.duration_s};
  }
  if (!source.time) return {0, static_cast<double>(recording.CountRows()) / rate_hz};
  Interval times{source.first_time_s, source.first_time_s};
  for (const double time_s : source.time->precise)
    times = {std::min(times.begin, time_s), std::max(times.end, time_s)};
  return {times.begin, times.end + 1 / rate_hz};
}

}  // namespace

bool IsEventsTable(const Recording& table) {
  return table.is_table() && table.Find("onset") && table.Find("duration");
}

std::vector<Event> ParseEventsTable(Recording table) {
  Channel* onset = table.Find("onset");
  Channel* duration = table.Find("duration");
  if (!onset)
    ThrowInputError("{}, header: there is no column 'onset'. Give a BIDS events file.", table.path);
  for (Channel* column : {onset, duration}) {
    if (column && ConvertToSeconds(table, *column, "dmy")) {
      ThrowInputError("{}: '{}' holds clock times. Write seconds from the recording's start.",
                      table.FormatLocation(0), column->name);
    }
  }
  const Channel& text = FindEventTextColumn(table);
  std::vector<Event> events;
  for (Index row = 0; row < onset->size(); ++row) {
    Event& event = events.emplace_back(Event{onset->At(row), std::nullopt, text.GetText(row)});
    if (duration && !std::isnan(duration->At(row))) event.duration_s = duration->At(row);
    if (std::isnan(event.onset_s) || event.duration_s.value_or(0) < 0) {
      ThrowInputError(
          "{}: an event needs an onset, and no negative duration. Correct or delete the line.",
          table.FormatLocation(row));
    }
  }
  return events;
}

void AttachEvents(Recording& recording, const Description& description, std::size_t file_index) {
  std::string path = file_index < description.events.size() ? description.events[file_index] : "";
  if (path.empty()) path = FindEventsSidecar(recording.path);
  if (path.empty()) return;
  recording.events.append_range(ParseEventsTable(
      ReadDelimited(InputFile(path), SelectAllChannels(Storage::kBoth, description.decimal))));
  std::ranges::stable_sort(recording.events, {}, &Event::onset_s);
  recording.annotated = true;
}

void MoveEventsToFileClock(const Source& source) {
  for (Event& event : source.recording->events) event.onset_s += source.first_time_s;
}

bool IsScoredFor(const Recording& recording, const Selector& selector) {
  if (recording.annotated) return true;
  // Trigger codes do not score non-numeric event types.
  return recording.has_trigger_channel ? ParseNumber(GetStartText(selector)).has_value()
                                       : !recording.events.empty();
}

void CheckEventTimes(const Source& source, const Selector& selector, double rate_hz,
                     const Context& context) {
  const Recording& recording = *source.recording;
  const std::vector<Interval> spans = FindEventIntervals(recording, selector);
  if (spans.empty()) return;
  const Interval recorded = GetRecordedTimes(source, rate_hz);
  const double origin_s = source.first_time_s;
  const auto is_outside = [&](const Interval& span, double shift_s) {
    return span.end + shift_s < recorded.begin - 0.5 / rate_hz ||
           span.begin + shift_s >= recorded.end;
  };
  const auto is_outside_recording = [&](const Interval& span) { return is_outside(span, 0); };
  const Index outside_count = std::ranges::count_if(spans, is_outside_recording);
  const Index outside_file_clock_count = std::ranges::count_if(
      spans, [&](const Interval& span) { return is_outside(span, -origin_s); });
  if (outside_file_clock_count < outside_count) {
    ThrowInputError(
        "{0}: the onsets of '{1}' seem to be on the clock of column '{2}', but onsets count from "
        "the first sample. Subtract {3} s from each.",
        recording.path, selector.name, source.time->name, origin_s);
  }
  if (outside_count > 0) {
    const Interval& first = *std::ranges::find_if(spans, is_outside_recording);
    Warn(context,
         "{}: the event '{}' at {:.7g} s is outside the recording, which lasts {:.7g} "
         "s, and is ignored ({} in all). Onsets are seconds from the first sample.",
         recording.path, selector.name,
         (std::isinf(first.begin) ? first.end : first.begin) - origin_s,
         recorded.end - recorded.begin, outside_count);
  } else if (outside_file_clock_count == 0 && std::abs(origin_s) * rate_hz > 1.5) {
    Warn(context,
         "{0}: the onsets of '{1}' count from the first sample, at {3} s. If "
         "they are on the clock of column '{2}', subtract {3} s from each.",
         recording.path, selector.name, source.time->name, origin_s);
  }
}

std::vector<Interval> FindEventIntervals(const Recording& recording, const Selector& selector) {
  const std::string start = GetStartText(selector);
  const std::string stop = ToLowercase(Trim(selector.end_text));
  std::vector<Interval> spans;
  for (const Event& event : recording.events) {
    const std::string text = ToLowercase(Trim(event.text));
    const bool open = !spans.empty() && std::isinf(spans.back().end);
    if (stop.empty()) {
      if (text == start)
        spans.push_back({event.onset_s, event.onset_s + event.duration_s.value_or(0)});
    } else if (text == stop && open) {
      spans.back().end = event.onset_s;
    } else if (text == start && !open) {
      spans.push_back({.begin = event.onset_s});
    } else if (text == stop && spans.empty()) {
      spans.push_back({.end = event.onset_s});
    }
  }
  return spans;
}

void WarnOnPartialMatches(const std::vector<Recording>& recordings, const Selector& selector,
                          const Context& context) {
  if (!selector.end_text.empty()) return;
  const std::string search_text = GetStartText(selector);
  std::set<std::string> partial_matches = CollectEventTexts(recordings);
  std::erase_if(partial_matches, [&](const std::string& original) {
    const std::string text = ToLowercase(Trim(original));
    return text == search_text || !text.contains(search_text);
  });
  if (partial_matches.empty()) return;
  Warn(context, "Only events called exactly '{}' count as '{}'. These do not: {}.", search_text,
       selector.name, FormatNameList({partial_matches.begin(), partial_matches.end()}));
}

void RequireMatchingEvents(const std::vector<Recording>& recordings, const Selector& selector,
                           std::string_view flag) {
  std::string search_text = selector.text.empty() ? selector.name : selector.text;
  const auto occurs = [&](const std::string& text) {
    return std::ranges::any_of(recordings, [&](const Recording& recording) {
      return !FindEventIntervals(recording, ParseSelector('=' + text)).empty();
    });
  };
  if (occurs(search_text)) {
    if (selector.end_text.empty() || occurs(selector.end_text)) return;
    search_text = selector.end_text;
  }
  const std::set<std::string> texts = CollectEventTexts(recordings);
  if (texts.empty() && selector.text.empty()) {
    recordings.front().ThrowMissingChannel(selector.name,
                                           std::format("--events FILE, or {}", flag));
  }
  ThrowInputError(
      "{}: no column or event is called '{}'. Give {} {}=TEXT with one of the events' texts: {}.",
      recordings.front().path, search_text, flag, selector.name,
      FormatNameList({texts.begin(), texts.end()}));
}

}  // namespace kybern

// EDF (Kemp et al. 1992), EDF+ (Kemp and Olivan 2003) and their 24-bit form, BDF. The patient and
// recording fields and the start date are never read, so they cannot reach any output.
#include <cmath>
#include <cstdint>
#include <ranges>

#include "core/error.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/readers/bdf_status.h"
#include "data/readers/read.h"

namespace kybern {
namespace {

constexpr Index kEdfHeaderBlock = 256;
constexpr Index kEdfChunkBytes = 1 << 20;
constexpr Index kFirstValueCount = 5;
// With an offset of more digital counts than this, a signal is also kept in double precision.
constexpr double kMaxFloatOffsetCounts = 0x1p20;

struct EdfSignal {
  Index offset = 0;        // within a record, in bytes
  Index sample_count = 0;  // per record
  double gain = 1;
  double zero = 0;  // physical = (digital + zero) * gain
  bool calibrated = true;
  bool is_bdf_status = false;
};

struct EdfHeader {
  Index sample_bytes = 2;
  Index data_offset = 0;
  Index record_bytes = 0;
  Index record_count = 0;
  double record_s = 0;
  bool discontinuous = false;
  std::vector<EdfSignal> signals;  // one per channel
  std::vector<EdfSignal> annotations;
};

class EdfFields {
 public:
  EdfFields(const InputFile& file, Index bytes) : path_(file.path()), bytes_(file.Read(0, bytes)) {
    if (std::ssize(bytes_) < bytes) {
      ThrowInputError(
          "{}, byte {}: the file is cut off within its EDF header. Copy or export it again.", path_,
          bytes_.size());
    }
  }

  std::string ReadText(Index offset, Index width) const {
    const std::string_view field = std::string_view(bytes_).substr(offset, width);
    return std::string(Trim(field.substr(0, field.find('\0'))));
  }

  double ReadNumber(Index offset, Index width, std::string_view field_name) const {
    std::string text = ReadText(offset, width);
    std::ranges::replace(text, ',', '.');
    const auto number = ParseNumber(text);
    if (!number) ThrowInvalidField(offset, field_name);
    return *number;
  }

  Index ReadCount(Index offset, Index width, std::string_view field_name, Index minimum) const {
    const double number = ReadNumber(offset, width, field_name);
    if (number < minimum || number > 1e8 || number != std::floor(number))
      ThrowInvalidField(offset, field_name);
    return static_cast<Index>(number);
  }

  [[noreturn]] void ThrowInvalidField(Index offset, std::string_view field_name) const {
    ThrowInputError(
        "{}, byte {}: the header's {} is not valid. Check that this is an EDF or BDF file, and "
        "export it again.",
        path_, offset, field_name);
  }

 private:
  std::string path_;
  std::string bytes_;
};

// The format allows only ASCII, but devices write the micro sign in Latin-1 or UTF-8.
std::string ToAsciiUnit(const std::string& unit) {
  for (const std::string_view micro : {"\xb5", "\u00b5", "\u03bc"}) {
    if (unit.starts_with(micro)) return 'u' + unit.substr(micro.size());
  }
  return unit;
}

void ReadEdfSignals(const InputFile& file, Index count, EdfHeader& header, Recording& recording) {
  const EdfFields fields(file, header.data_offset);
  for (Index i = 0; i < count; ++i) {
    // Each field is stored for all signals before the next field begins.
    const auto get_offset = [&](Index before, Index width) {
      return kEdfHeaderBlock + before * count + i * width;
    };
    EdfSignal signal{header.record_bytes,
                     fields.ReadCount(get_offset(216, 8), 8, "samples per record", 0)};
    header.record_bytes += signal.sample_count * header.sample_bytes;
    const std::string name = fields.ReadText(get_offset(0, 16), 16);
    if (name == "EDF Annotations" || name == "BDF Annotations") {
      header.annotations.push_back(signal);
      continue;
    }
    if (header.record_s < 1e-7 || header.record_s > 1e8)
      fields.ThrowInvalidField(244, "record duration");
    const double low = fields.ReadNumber(get_offset(104, 8), 8, "physical minimum");
    const double high = fields.ReadNumber(get_offset(112, 8), 8, "physical maximum");
    const double digital_low = fields.ReadNumber(get_offset(120, 8), 8, "digital minimum");
    const double digital_high = fields.ReadNumber(get_offset(128, 8), 8, "digital maximum");
    signal.calibrated = low != high && digital_low != digital_high;
    if (signal.calibrated) {
      signal.gain = (high - low) / (digital_high - digital_low);
      signal.zero = high / signal.gain - digital_high;
      if (!(std::abs(signal.gain) * (0x1p23 + std::abs(signal.zero)) < 3e38))
        fields.ThrowInvalidField(get_offset(112, 8), "physical range");
    }
    signal.is_bdf_status = header.sample_bytes == 3 && ToLowercase(name) == "status";
    header.signals.push_back(signal);
    Channel& channel = recording.channels.emplace_back();
    channel.name = name;
    if (!signal.is_bdf_status) {
      channel.unit = ToAsciiUnit(fields.ReadText(get_offset(96, 8), 8));
      channel.resolution = std::abs(signal.gain);
    }
    channel.rate_hz = static_cast<double>(signal.sample_count) / header.record_s;
  }
  if (header.record_bytes == 0)
    fields.ThrowInvalidField(kEdfHeaderBlock + 216 * count, "samples per record");
}

void CountEdfRecords(const InputFile& file, EdfHeader& header, Recording& recording) {
  const Index bytes = file.size() - header.data_offset;
  const Index complete_count = bytes / header.record_bytes;
  if (header.record_count > complete_count) {
    ThrowInputError(
        "{}, byte {}: the file is cut off in record {} of the {} that its header declares. Copy "
        "it again or, to use what is there, write -1 as the record count at byte 236.",
        file.path(), file.size(), complete_count + 1, header.record_count);
  }
  // A recorder writes -1, or sometimes 0, until it closes the file.
  if (header.record_count <= 0) header.record_count = complete_count;
  if (const Index remainder = bytes - header.record_count * header.record_bytes; remainder > 0) {
    const char* reason = header.record_count == complete_count
                             ? "a partial last record"
                             : "the header counts no more records";
    recording.warnings.push_back(std::format("{}: {} bytes after record {} were dropped, as {}.",
                                             file.path(), remainder, header.record_count, reason));
  }
}

EdfHeader ReadEdfHeader(const InputFile& file, Recording& recording) {
  const EdfFields fields(file, kEdfHeaderBlock);
  EdfHeader header;
  const bool bdf = fields.ReadText(1, 7) == "BIOSEMI";
  if (!bdf && fields.ReadText(0, 8) != "0") fields.ThrowInvalidField(0, "version");
  header.sample_bytes = bdf ? 3 : 2;
  const std::string variant = fields.ReadText(195, 2);
  recording.format = bdf ? "BDF" : "EDF";
  if (variant == "+C" || variant == "+D") recording.format += variant;
  header.discontinuous = variant == "+D";
  header.record_count = fields.ReadCount(236, 8, "record count", -1);
  header.record_s = fields.ReadNumber(244, 8, "record duration");
  const Index count = fields.ReadCount(252, 4, "signal count", 1);
  if (count > kMaxChannelCount) {
    ThrowInputError("{}, byte 252: {} signals are more than the limit of {}. Export fewer.",
                    file.path(), count, kMaxChannelCount);
  }
  header.data_offset = kEdfHeaderBlock * (count + 1);
  ReadEdfSignals(file, count, header, recording);
  CountEdfRecords(file, header, recording);
  return header;
}

template <int kBytes, class Value>
void DecodeEdfSamples(const char* from, Index count, const EdfSignal& signal, Value* to) {
  const double zero = signal.zero;
  const double gain = signal.gain;
  for (Index i = 0; i < count; ++i, from += kBytes) {
    int digital = static_cast<std::int8_t>(from[kBytes - 1]) * 256 +
                  static_cast<std::uint8_t>(from[kBytes - 2]);
    if (kBytes == 3) digital = digital * 256 + static_cast<std::uint8_t>(from[0]);
    to[i] = static_cast<Value>((digital + zero) * gain);
  }
}

void DecodeEdfRecord(const char* bytes, Index record, const EdfHeader& header,
                     Recording& recording) {
  for (const auto& [signal, channel] : std::views::zip(header.signals, recording.channels)) {
    if (channel.values.empty()) continue;
    const char* from = bytes + signal.offset;
    const auto decode = [&](Index count, auto* to) {
      if (header.sample_bytes == 2) return DecodeEdfSamples<2>(from, count, signal, to);
      if (!signal.is_bdf_status) return DecodeEdfSamples<3>(from, count, signal, to);
      for (Index k = 0; k < count; ++k) to[k] = DecodeTriggerCode(from + 3 * k);
    };
    const Index start = record * signal.sample_count;
    decode(signal.sample_count, channel.values.data() + start);
    if (!channel.precise.empty()) decode(signal.sample_count, channel.precise.data() + start);
    if (start < kFirstValueCount)
      decode(std::min(signal.sample_count, kFirstValueCount - start), channel.first.data() + start);
  }
}

// Appends the events of one record's time-stamped annotation lists, and returns the first onset.
std::optional<double> ParseEdfAnnotations(std::string_view bytes, std::vector<Event>& events,
                                          const std::string& path, Index record) {
  std::optional<double> first;
  for (const std::string& list : Split(bytes.substr(0, bytes.find_last_not_of('\0') + 1), '\0')) {
    if (Trim(list).empty()) continue;
    const std::vector<std::string> parts = Split(list, '\x14');
    const std::vector<std::string> timestamp = Split(parts.front(), '\x15');
    const auto onset = ParseNumber(timestamp.front());
    if (!onset) {
      ThrowInputError("{}, record {}: an annotation has no valid time. Export the file again.",
                      path, record + 1);
    }
    if (!first) first = onset;
    const auto duration = timestamp.size() > 1 ? ParseNumber(timestamp[1]) : std::nullopt;
    for (const std::string& text : parts | std::views::drop(1)) {
      if (!text.empty()) events.push_back({*onset, duration, text});
    }
  }
  return first;
}

// Times count from the first record's start, which EDF+ may put a fraction after the header's time.
void AlignEdfRecords(const EdfHeader& header, const std::vector<std::optional<double>>& timestamps,
                     Recording& recording) {
  const double origin_s = timestamps.empty() ? 0 : timestamps.front().value_or(0);
  // Rounding removes the error of the subtraction; timestamps have at most 100 ns resolution.
  const auto since_origin = [&](double time_s) {
    return std::round((time_s - origin_s) * 1e9) / 1e9;
  };
  for (Event& event : recording.events) event.onset_s = since_origin(event.onset_s);
  std::ranges::stable_sort(recording.events, {}, &Event::onset_s);
  double max_rate_hz = 0;
  for (const Channel& channel : recording.channels)
    max_rate_hz = std::max(max_rate_hz, channel.rate_hz);
  recording.recorded_spans = {{0, 0}};
  Index first_record = 0;
  for (Index record = 0; record < header.record_count; ++record) {
    const auto timestamp = timestamps.empty() ? std::nullopt : timestamps[record];
    const RecordedSpan last = recording.recorded_spans.back();
    const double jump_s = timestamp ? since_origin(*timestamp) - last.start_s - last.duration_s : 0;
    // A file marked continuous can have gaps too, but its smaller timestamp jumps are unreliable.
    if (jump_s * max_rate_hz < -0.5 && header.discontinuous) {
      ThrowInputError(
          "{}, record {}: it starts before the previous record ends. Export the file again.",
          recording.path, record + 1);
    }
    if (jump_s * max_rate_hz > 0.5 && (header.discontinuous || jump_s > header.record_s / 2)) {
      recording.recorded_spans.push_back({last.start_s + last.duration_s + jump_s, 0});
      first_record = record;
    }
    recording.recorded_spans.back().duration_s = (record + 1 - first_record) * header.record_s;
  }
}

}  // namespace

Recording ReadEdf(const InputFile& file, const ReadOptions& options) {
  Recording recording;
  recording.path = file.path();
  recording.recorded_spans.resize(1);
  const EdfHeader header = ReadEdfHeader(file, recording);
  const auto status = std::ranges::find_if(header.signals, &EdfSignal::is_bdf_status);

  const std::vector<Storage> storage = options.select(recording);
  std::vector<Index> selected;
  double value_count = 0;
  for (Index i = 0; i < std::ssize(storage); ++i) {
    if (storage[i] == Storage::kNone) continue;
    selected.push_back(i);
    value_count += static_cast<double>(header.signals[i].sample_count) * header.record_count;
    if (header.signals[i].calibrated || header.signals[i].is_bdf_status) continue;
    recording.warnings.push_back(
        std::format("{}: '{}' has no calibration, so its values are raw counts.", file.path(),
                    recording.channels[i].name));
  }
  CheckValueCount(file.path(), value_count);
  ParallelFor(std::ssize(selected), [&](Index i) {
    Channel& channel = recording.channels[selected[i]];
    AllocateColumn(channel.values, header.signals[selected[i]].sample_count * header.record_count);
    if (std::abs(header.signals[selected[i]].zero) > kMaxFloatOffsetCounts)
      AllocateColumn(channel.precise, channel.size());
    channel.first.resize(std::min(kFirstValueCount, channel.size()));
  });

  const Index per_chunk = std::max<Index>(1, kEdfChunkBytes / header.record_bytes);
  std::vector<std::vector<Event>> events((header.record_count + per_chunk - 1) / per_chunk);
  std::vector<std::optional<double>> timestamps(header.annotations.empty() ? 0
                                                                           : header.record_count);
  std::vector<std::vector<TriggerChange>> trigger_changes(events.size());
  ParallelFor(std::ssize(events), [&](Index chunk) {
    const Index first = chunk * per_chunk;
    const Index count = std::min(per_chunk, header.record_count - first);
    const std::string block =
        file.Read(header.data_offset + first * header.record_bytes, count * header.record_bytes);
    for (Index record = first; record < first + count; ++record) {
      const char* bytes = block.data() + (record - first) * header.record_bytes;
      DecodeEdfRecord(bytes, record, header, recording);
      if (status != header.signals.end()) {
        FindTriggerChanges(bytes + status->offset, record * status->sample_count,
                           status->sample_count, trigger_changes[chunk]);
      }
      for (const EdfSignal& signal : header.annotations) {
        const std::string_view lists(bytes + signal.offset,
                                     signal.sample_count * header.sample_bytes);
        const auto timestamp = ParseEdfAnnotations(lists, events[chunk], file.path(), record);
        if (&signal == &header.annotations.front()) timestamps[record] = timestamp;
      }
    }
  });
  recording.events.append_range(events | std::views::join | std::views::as_rvalue);
  // EDF+ requires an annotation signal for the record times, so its presence is no sign of scoring.
  recording.annotated = std::ranges::any_of(
      recording.events, [](const Event& event) { return !Trim(event.text).empty(); });
  AlignEdfRecords(header, timestamps, recording);
  if (status != header.signals.end()) {
    AddTriggerEvents(std::views::join(trigger_changes) | std::ranges::to<std::vector>(),
                     static_cast<double>(status->sample_count) / header.record_s, recording);
  }
  return recording;
}

}  // namespace kybern

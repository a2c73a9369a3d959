#include "data/write_table.h"

#include <charconv>
#include <cmath>

#include "core/parallel.h"
#include "core/text.h"

namespace kybern {
namespace {

void AppendCsvCell(const Channel& channel, Index row, std::string& text) {
  if (row >= channel.size()) return;
  if (!channel.categories.empty() || std::isnan(channel.At(row))) {
    text += FormatCsvCell(channel.GetText(row));
    return;
  }
  char digits[32];
  const auto written = channel.precise.empty()
                           ? std::to_chars(digits, std::end(digits), channel.values[row])
                           : std::to_chars(digits, std::end(digits), channel.precise[row]);
  text.append(digits, written.ptr);
}

}  // namespace

std::string FormatCsvCell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !ParseNumber(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"\t\r\n#") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

std::string FormatCsv(const Recording& recording) {
  constexpr Index kRowsPerPart = 1 << 14;
  std::string text;
  const Index rows = recording.CountRows();
  for (const Channel& channel : recording.channels) {
    text += FormatCsvCell(channel.name);
    text += &channel == &recording.channels.back() ? '\n' : ',';
  }
  std::vector<std::string> parts((rows + kRowsPerPart - 1) / kRowsPerPart);
  ParallelFor(std::ssize(parts), [&](Index i) {
    std::string part;
    for (Index row = i * kRowsPerPart; row < std::min(rows, (i + 1) * kRowsPerPart); ++row) {
      for (const Channel& channel : recording.channels) {
        AppendCsvCell(channel, row, part);
        part += ',';
      }
      part.back() = '\n';
    }
    parts[i] = std::move(part);
  });
  for (const std::string& part : parts) text += part;
  return text;
}

}  // namespace kybern

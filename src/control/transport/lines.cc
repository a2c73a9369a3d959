#include "control/transport/lines.h"

#include <poll.h>
#include <unistd.h>

#include <istream>
#include <ostream>
#include <system_error>

#include "core/error.h"
#include "data/readers/table_cells.h"
#include "data/write_table.h"

namespace kybern {

ReadStatus LineReader::Read(std::string& line) {
  constexpr std::size_t kMaxLineLength = 1 << 20;
  if (stream_ != nullptr) {
    if (!std::getline(*stream_, line)) return ReadStatus::kEnd;
  } else {
    std::size_t end = 0;
    while ((end = buffer_.find('\n', offset_)) == std::string::npos) {
      if (is_at_end_) return ReadStatus::kEnd;
      if (buffer_.size() - offset_ > kMaxLineLength)
        ThrowInputError(
            "standard input: a line is longer than 1 MiB. End each row with a newline.");
      if (!Fill(kReadTimeoutSeconds)) return ReadStatus::kTimeout;
    }
    line.assign(buffer_, offset_, end - offset_);
    offset_ = end + 1;
  }
  if (line.ends_with('\r')) line.pop_back();
  return ReadStatus::kRow;
}

bool LineReader::HasBacklog(Index lines) {
  if (stream_ != nullptr) return false;
  for (std::size_t ahead = 0; lines > 0;) {
    if (offset_ + ahead == buffer_.size() && (is_at_end_ || !Fill(0))) return false;
    if (offset_ + ahead == buffer_.size()) continue;
    if (buffer_[offset_ + ahead++] == '\n') --lines;
  }
  return true;
}

bool LineReader::Fill(double timeout_s) {
  buffer_.erase(0, std::exchange(offset_, 0));
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (poll(&input, 1, static_cast<int>(1000 * timeout_s)) <= 0) return false;
  char bytes[1 << 14];
  const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return false;
  if (count < 0) throw std::system_error(errno, std::generic_category(), "standard input");
  buffer_.append(bytes, count);
  is_at_end_ = count == 0;
  added_newline_ = is_at_end_ && !buffer_.empty() && !buffer_.ends_with('\n');
  if (added_newline_) buffer_ += '\n';
  return true;
}

void SendLine(const std::string& line, std::ostream& out) {
  if (!(out << line << '\n' << std::flush))
    throw std::runtime_error("The output can no longer be written.");
}

void AppendAction(const ActionSpec& spec, float value, std::string& line) {
  const std::size_t level = std::ranges::find(spec.levels, value) - spec.levels.begin();
  if (level < spec.level_names.size()) {
    line += FormatCsvCell(spec.level_names[level]);
  } else if (std::isfinite(value)) {
    line += FormatShortest(value);
  }
}

double ParseCell(std::string_view cell, const ActionSpec* action) {
  if (action != nullptr) {
    const auto name = std::ranges::find(action->level_names, cell);
    if (name != action->level_names.end())
      return action->levels[name - action->level_names.begin()];
  }
  const CellValue value = InterpretCell(cell);
  return value.kind == CellValue::kNumber ? value.number : kMissing;
}

}  // namespace kybern

#pragma once

#include <iosfwd>
#include <string>

#include "control/transport/transport.h"
#include "data/schema.h"

namespace kybern {

// Reads the lines of `stream` or, if that is null, of standard input. Only the latter can time out.
class LineReader {
 public:
  explicit LineReader(std::istream* stream = nullptr) : stream_(stream) {}

  // kRow, kTimeout or kEnd. `line` excludes the line terminator.
  ReadStatus Read(std::string& line);
  bool HasBacklog(Index lines);
  // The last line returned was ended by the end of standard input, not by a newline.
  bool is_unterminated() const { return added_newline_ && offset_ == buffer_.size(); }

 private:
  // Reads into the buffer. Returns false on a timeout.
  bool Fill(double timeout_s);

  std::istream* stream_;
  std::string buffer_;
  std::size_t offset_ = 0;
  bool is_at_end_ = false;
  bool added_newline_ = false;
};

// Writes and flushes a line, or throws.
void SendLine(const std::string& line, std::ostream& out);

// Appends an action as a CSV cell: its level's name, if it has one. NaN is an empty cell.
void AppendAction(const ActionSpec& spec, float value, std::string& line);
// The number in a cell, or the level that it names. A malformed cell is a missing value, NaN.
double ParseCell(std::string_view cell, const ActionSpec* action);

}  // namespace kybern

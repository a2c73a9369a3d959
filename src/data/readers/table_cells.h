// Splits a table into rows and cells, and parses the cells.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kybern {

struct Dialect {
  // A space matches any run of spaces; a single-column table has '\0'.
  char separator = ',';
  char newline = '\n';
};

// The length of the first row without its newline, or npos if that newline is not in `text`.
// Newlines within quoted cells do not count.
std::size_t FindRowLength(std::string_view text, Dialect dialect);

// Iterates over a row's cells, trimmed and unquoted. Each view is valid until the next read.
class CellReader {
 public:
  CellReader(std::string_view row, char separator);
  bool done() const { return done_; }
  std::string_view ReadCell();

 private:
  std::string_view rest_;
  char separator_;
  bool done_ = false;
  std::string unquoted_;
};

std::vector<std::string> SplitCells(std::string_view row, char separator);

struct CellValue {
  enum Kind { kNumber, kEmpty, kText };
  Kind kind = kText;
  double number = 0;
  // The number's decimal mark, if it has one and `decimal` was not specified.
  char mark = '\0';
  // `mark` could also be a thousands separator, as in 1,234.
  bool could_group = false;
};

// `decimal` is '.', ',' or, to accept either, '\0'.
CellValue InterpretCell(std::string_view cell, char decimal = '\0');

}  // namespace kybern

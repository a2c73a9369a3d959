#pragma once

#include <string>

#include "data/recording.h"

namespace kybern {

// Formats the channels as CSV columns. Numbers use the shortest form that round-trips, and text
// that a spreadsheet would run as a formula gets a leading apostrophe.
std::string FormatCsv(const Recording& recording);
// Formats one text cell as FormatCsv does, with quotes if needed.
std::string FormatCsvCell(std::string text);

}  // namespace kybern

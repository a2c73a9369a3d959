#pragma once

#include <iosfwd>

namespace kybern {

// Whether `file` has exactly the form in which TabulateTrajectories and FormatCsv write the logs of
// a built-in simulator: its header, its time grid in every episode, and their number formatting. A
// log carries no marker, since a comment line would break other programs' CSV readers.
bool IsSimulationLog(std::istream& file);

}  // namespace kybern

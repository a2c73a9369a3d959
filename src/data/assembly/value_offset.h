// Keeps the resolution of a quantity whose level is large compared with its changes, such as a
// frequency of 1e9 +- 100 Hz, by subtracting Quantity::offset before the conversion to float32.
#pragma once

#include <string>
#include <vector>

#include "data/readers/read.h"

namespace kybern {

// As ReadRecording, but a table column that float32 may not resolve also gets `precise` values.
// Only a file with such a column is read twice.
Recording ReadWithRequiredPrecision(const std::string& path, const ReadOptions& options);

// A round number near the values of column `name`, or zero if float32 resolves them without one.
double ChooseOffset(const std::vector<Recording>& recordings, const std::string& name);

// Makes `values` of column `name` relative to `offset`. `precise` keeps the original values.
void SubtractOffset(std::vector<Recording>& recordings, const std::string& name, double offset);

}  // namespace kybern

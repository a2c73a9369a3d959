// Formats that only the Python package can read, which it does through Neo and pynwb.
#pragma once

#include <string>

#include "data/readers/read.h"

namespace kybern {

using LabReader = Recording (*)(const std::string& path, const ReadOptions& options);

// Call before any file is read. The reader may be called from several threads at once.
void SetLabReader(LabReader reader);

// An ABF, Spike2, Intan or NWB file, or an Open Ephys directory.
bool IsLabFormat(const std::string& path);

// Throws InputError, with installation instructions, if no reader is set.
Recording ReadLabFormat(const std::string& path, const ReadOptions& options);

}  // namespace kybern

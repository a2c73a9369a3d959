// Writes that replace a file only if it is an earlier output of the same kind.
#pragma once

#include <string>
#include <string_view>

namespace kybern {

enum class OutputKind { kModel, kPolicy, kReport, kCHeader, kOnnxModel, kSimulationLog };

// CheckWritable, and throws InputError if writing to `path` would replace a nonempty file whose
// content is not of this `kind`. The file name's extension is not considered.
void CheckOutput(const std::string& path, OutputKind kind);

// CheckOutput, then WriteAtomically.
void WriteOutput(const std::string& path, OutputKind kind, std::string_view bytes);

}  // namespace kybern

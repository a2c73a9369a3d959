#pragma once

#include "arguments.h"

namespace kybern::cli {

// Throws InputError if an output of the command cannot be written, or would replace one of its
// inputs or a file of another kind. Call it before any work.
void CheckOutputs(const Arguments& arguments);

// Whether -o or --report names standard output, as /dev/stdout does.
bool WritesFileToStandardOutput(const Arguments& arguments);

}  // namespace kybern::cli

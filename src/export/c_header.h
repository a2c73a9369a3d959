#pragma once

#include <string>

#include "control/control_loop.h"
#include "export/traced_controller.h"

namespace kybern {

// One C99 header, all of whose names begin with `prefix`. `loop` must be unused: it is run to
// compute the self-test's expected values.
std::string GenerateCHeader(const TracedController& program, ControlLoop& loop,
                            const std::string& prefix);

}  // namespace kybern

#pragma once

#include "control/transport/transport.h"
#include "kybern/rig.h"
#include "policy/policy.h"

namespace kybern {

// Reads the signal stream that the options name, and writes a marker per decision. It waits for the
// stream to appear, and looks for it again whenever it is lost.
std::unique_ptr<Transport> OpenLslTransport(const LearnedPolicy& policy,
                                            const ControlOptions& options, const Context& context);

}  // namespace kybern

#pragma once

#include <iosfwd>

#include "control/transport/transport.h"
#include "kybern/context.h"
#include "policy/policy.h"

namespace kybern {

// Plays recordings, episode by episode, and writes a line per decision. The recorded actions are
// reported as delivered if `description` names them.
std::unique_ptr<Transport> OpenReplayTransport(const LearnedPolicy& policy,
                                               const std::vector<std::string>& paths,
                                               const Description& description, std::ostream& out,
                                               const Context& context);

}  // namespace kybern

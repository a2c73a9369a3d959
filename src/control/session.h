#pragma once

#include <map>

#include "control/control_loop.h"
#include "control/transport/transport.h"
#include "kybern/rig.h"

namespace kybern {

struct SessionResult {
  Index step_count = 0;
  Index fallback_count = 0;
  Index limited_count = 0;
  Index unfamiliar_count = 0;
  Index out_of_range_count = 0;
  Index stall_count = 0;
  // The fallback steps by the name of their Reason.
  std::map<std::string, Index> fallback_counts;
  // The lines sent, with ControlOptions::keep_actions.
  std::optional<Json> actions;
};
KYBERN_RESULT_FIELDS(SessionResult, ("steps", step_count), ("rested_steps", fallback_count),
                     ("limited_steps", limited_count), ("unfamiliar_steps", unfamiliar_count),
                     ("out_of_range_steps", out_of_range_count), ("stalls", stall_count),
                     ("rested_for", fallback_counts), actions)

// Runs a controller on a transport until the input ends or it is stopped, with the log and the
// checks that need a clock. The last command sent is the fallback action.
SessionResult RunSession(ControlLoop& loop, Transport& transport, const ControlOptions& options,
                         const Context& context);

// Sends the fallback action of the running session, if any. For signal handlers.
void SendSessionFallback() noexcept;

}  // namespace kybern

#pragma once

#include "evaluation/score.h"
#include "kybern/rig.h"

namespace kybern {

struct StandInResult : ScoreSummary {
  std::string simulator;
  Index step_count = 0;
  // Steps on which no action arrived before the deadline.
  Index unanswered_step_count = 0;
};
KYBERN_RESULT_FIELDS(StandInResult, simulator, ("steps", step_count),
                     ("unanswered_steps", unanswered_step_count), KYBERN_BASE(ScoreSummary))

// Serves one episode of a simulator over a rig's transport, and returns its scores.
StandInResult ServeStandIn(const StandInOptions& options, const Context& context);

}  // namespace kybern

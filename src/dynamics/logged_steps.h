#pragma once

#include <vector>

#include "core/serial.h"
#include "features/encoder.h"
#include "task/task.h"

namespace kybern {

// Evenly spaced logged steps, for scoring the behavior policy under any reward expression.
struct LoggedSteps {
  // Per column: the actions, each channel's next level, the next labels, and the logged reward.
  Matrix steps;
  double mean_episode_steps = 0;

  static LoggedSteps Collect(const Encoder& encoder,
                             const std::vector<EncodedEpisode>& encoded_episodes);
  static LoggedSteps Restore(const Json& json, const Schema& schema);
  // Returns the mean reward per step, or NaN if unknown.
  double MeanReward(const Schema& schema, const Task& task) const;
};
KYBERN_JSON_FIELDS(LoggedSteps, steps, mean_episode_steps)

}  // namespace kybern

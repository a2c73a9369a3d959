#pragma once

#include "task/reward.h"

namespace kybern {

// The control objective, independent of any model or learner. The action limits are not part of it:
// they are measured from a model's logs, and a saved policy's may be overridden without relearning.
struct Task {
  // For rollouts whose rewards are not read. It skips the reward model.
  static Task MakeUnrewarded() { return {"0"}; }

  bool uses_logged_reward() const { return reward.empty(); }
  // Returns null for the logged reward. Throws InputError if the expression is invalid.
  std::unique_ptr<RewardExpression> CompileReward(const Schema& schema) const {
    return uses_logged_reward() ? nullptr : std::make_unique<RewardExpression>(reward, schema);
  }
  bool operator==(const Task&) const = default;

  // The per-step reward expression, or empty for the logged reward.
  std::string reward;
};

}  // namespace kybern

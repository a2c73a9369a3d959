// Open-loop policies inside a controller, so that its guards and limits apply during data
// collection.
#pragma once

#include "policy/policy.h"

namespace kybern {

// A policy with no policy function, for a system that has no data yet. An action is 0/1
// unless `limits` give it a min.
LearnedPolicy MakeUntrainedPolicy(const Description& description,
                                  const std::vector<std::string>& limits,
                                  const std::vector<std::string>& rest);

}  // namespace kybern

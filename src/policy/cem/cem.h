#pragma once

#include "policy/learners.h"
#include "policy/mlp_policy.h"

namespace kybern {

// Optimizes a linear policy by the cross-entropy method (CEM; Rubinstein 1999), starting from the
// best constant policy. Adds the learning curve to `result`.
std::unique_ptr<MlpPolicy> OptimizeLinearPolicy(const Problem& problem, double effort,
                                                const Random& random, const Context& context,
                                                LearnResult& result);

}  // namespace kybern

// The registry of learners, which are the values of `--learner`, and their inputs.
#pragma once

#include <array>
#include <functional>

#include "policy/policy.h"

namespace kybern {

// A control problem: an environment whose observations are states, its limits and its horizon.
struct Problem {
  const Encoder& encoder;
  const Limits& limits;
  // Creates a batched environment. Equal arguments give the same initial states and noise.
  // `assignment_offset` changes the assignment of individuals to batch indices.
  std::function<std::unique_ptr<Environment>(Index batch_size, Index assignment_offset,
                                             const Random& random)>
      open;
  // Batch sizes that are multiples of this are the most efficient.
  Index batch_size_multiple = 1;
  Index burn_in_steps = 0;
  Index scored_steps = 0;
  // A policy learned on a similar problem, or null.
  const PolicyFunction* warm_start_policy = nullptr;
};

struct LearnJob {
  const Problem& problem;
  // For learners that need the model itself: SARSA uses its points, and MPC stores a copy.
  const FittedModel& model;
  const Task& task;
  double effort;
  Random random;
  const Context& context;
  LearnResult& result;
};

struct Learner {
  const char* name;
  PolicyFunctionPtr (*learn)(const LearnJob& job);
  // The PolicyFunction::kind of its policies. Learners with the same kind share `restore`.
  const char* function_kind;
  // The encoder, limits and task of `policy` are already set.
  PolicyFunctionPtr (*restore)(const Json& json, const LearnedPolicy& policy);
};

PolicyFunctionPtr RestoreMlpPolicy(const Json& json, const LearnedPolicy& policy);

// Each is defined in its own directory.
#define KYBERN_LEARNERS kCemLearner, kMpcLearner, kDdqnLearner, kSarsaLearner
extern const Learner KYBERN_LEARNERS;
inline auto ListLearners() { return std::array{KYBERN_LEARNERS}; }

}  // namespace kybern

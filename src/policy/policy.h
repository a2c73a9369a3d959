#pragma once

#include <string>

#include "dynamics/model.h"
#include "policy/limits.h"
#include "policy/rollout.h"
#include "task/task.h"

namespace kybern {

struct DistillationSummary {
  double agreement = kMissing;
  std::optional<double> planner_return;
};
KYBERN_RESULT_FIELDS(DistillationSummary, agreement, planner_return)

struct LearnSummary {
  std::string learner;
  Nullable<std::string> reward;
  double effort = 1;
  std::vector<std::string> expect;
  std::uint64_t seed = 0;
  NamedValues<LimitSummary> limits;
  // Unset for a policy that was not learned in a model.
  std::optional<FitResult> fit;
  std::optional<DistillationSummary> distillation;
  std::optional<std::string> assumption;
};
KYBERN_RESULT_FIELDS(LearnSummary, learner, reward, effort, expect, seed, limits, fit, distillation,
                     assumption)
// The report of `learn`, which a policy stores under `provenance`.
using LearnResult = WithDetails<LearnSummary>;

// A policy function with the encoder and limits that a controller needs to run it.
struct LearnedPolicy {
  Encoder encoder;
  LoadConfig load_config;
  Limits limits;
  PolicyFunctionPtr function;
  Task task = {};
  LearnResult result = {};

  const Schema& schema() const { return encoder.schema; }
  // The assumption of the model in which the policy was learned.
  std::optional<std::string> GetAssumption() const {
    return result.fit ? result.fit->assumption : std::nullopt;
  }
};

LearnedPolicy LearnPolicy(const FittedModel& model, const LearnOptions& options,
                          const Context& context);

// Learns a policy for `model` with the learner, effort and limits of `reference`. Warm-starts from
// `reference` if `model` is an adaptation with the same encoder and task.
LearnedPolicy RelearnPolicy(const LearnedPolicy& reference, const FittedModel& model,
                            const Task& task, const Context& context);

// The policy with no guard that depends on the range of its training data. For simulators only:
// exploration has to leave that range, and the reproduced papers have no such guards.
LearnedPolicy RemoveRangeGuards(LearnedPolicy policy);

// Returns the distillation of a planner, or any other policy unchanged.
LearnedPolicy DistillPolicy(const LearnedPolicy& policy, const Context& context);

// Returns the burn-in and scored step counts of a model rollout.
std::pair<Index, Index> GetBurnInAndScoredSteps(const InitialStateDistribution& initial_states);

void to_json(Json& json, const LearnedPolicy& policy);
void from_json(const Json& json, LearnedPolicy& policy);

}  // namespace kybern

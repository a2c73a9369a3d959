#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kybern/context.h"
#include "policy/baselines/baselines.h"
#include "policy/policy.h"
#include "simulators/simulator.h"

namespace kybern {

// A learned policy run by a ControlLoop or, if `policy` is null, `baseline`, whose state is the
// samples of the last step.
struct AgentSpec {
  std::string name;
  std::shared_ptr<const LearnedPolicy> policy = nullptr;
  // The probability per step of a random action (epsilon-greedy exploration).
  double epsilon = 0;
  // If not empty, one policy per instance, which overrides `policy`.
  std::vector<std::shared_ptr<const LearnedPolicy>> instance_policies = {};
  // If false, RemoveRangeGuards is applied to the policy.
  bool has_range_guards = true;
  PolicyFunctionPtr baseline = nullptr;
};

AgentSpec MakeScriptAgent(const Simulator& simulator, const std::string& script);
// `simulator.heuristic` must not be null.
AgentSpec MakeHeuristicAgent(const Simulator& simulator);

// One episode of an agent on a simulator instance.
struct EpisodeSpec {
  SeededInstance seeded_instance;
  AgentSpec agent;
};

// Seeds episode number `episode` of `instance`. The seed does not depend on the agent, so agents
// are compared with common random numbers.
SeededInstance SeedInstance(const Instance& instance, Index episode, const Random& random);

// Runs each episode for `warmup_steps` at the rest action, then for up to `control_steps` under its
// agent, which observes only the samples. Calls `receive`, from any thread, with the index and the
// relabeled trajectory of each episode.
void RunEpisodes(const Simulator& simulator, const std::vector<EpisodeSpec>& episode_specs,
                 Index warmup_steps, Index control_steps, const Context& context,
                 const std::string& progress_label,
                 const std::function<void(Index, Trajectory&)>& receive);

// As RunEpisodes with no warm-up, but returns all the trajectories.
std::vector<Trajectory> CollectTrajectories(const Simulator& simulator,
                                            const std::vector<EpisodeSpec>& episode_specs,
                                            Index steps, const Context& context = {},
                                            const std::string& progress_label = "");

// Converts the value of --duration to steps. Throws InputError if it is out of range.
Index ConvertDurationToSteps(const Schema& schema, double duration_s);

}  // namespace kybern

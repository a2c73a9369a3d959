#pragma once

#include <vector>

#include "data/recording.h"
#include "evaluation/episode_runner.h"
#include "evaluation/score.h"
#include "kybern/options.h"

namespace kybern {

// Returns the table that `simulate` writes: one row per sample, with each action, reward and
// termination flag on the last row before the action.
Recording TabulateTrajectories(const Simulator& simulator,
                               const std::vector<EpisodeSpec>& episode_specs,
                               const std::vector<Trajectory>& trajectories);

struct SimulationResult : ScoreSummary {
  std::string simulator;
  std::string policy;
  Index row_count = 0;
  Index episode_count = 0;
  // The file to which the caller wrote the logs, for `simulate`.
  std::optional<std::string> output_path;
};
KYBERN_RESULT_FIELDS(SimulationResult, simulator, policy, ("rows", row_count),
                     ("episodes", episode_count), KYBERN_BASE(ScoreSummary),
                     ("output", output_path))

struct SimulatedLogs {
  Recording table;
  SimulationResult result;
};

SimulatedLogs SimulateLogs(const SimulateOptions& options, const AgentSpec& agent,
                           const Context& context);

// Returns the Description with which a simulator's logs are loaded.
Description MakeLogDescription(const Simulator& simulator);

// Assembles `logs` like a user's files: with the schema of `model`, unless that is null.
Dataset AssembleLogs(const Simulator& simulator, Recording logs, const FittedModel* model = nullptr,
                     const Context& context = {});

}  // namespace kybern

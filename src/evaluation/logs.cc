#include "evaluation/logs.h"

#include <map>

#include "core/error.h"
#include "data/assembly/load.h"
#include "evaluation/explore.h"

namespace kybern {
namespace {

constexpr double kMaxLoggedRowCount = 1e8;

}  // namespace

Recording TabulateTrajectories(const Simulator& simulator,
                               const std::vector<EpisodeSpec>& episode_specs,
                               const std::vector<Trajectory>& trajectories) {
  const Schema& schema = simulator.schema;
  const Index per_step = schema.GetFirstSample(1);
  Recording table;
  table.path = simulator.name + " logs";
  const auto add = [&](const std::string& name, bool precise, const auto& value_at) {
    Channel& channel = table.channels.emplace_back();
    channel.name = name;
    for (std::size_t t = 0; t < trajectories.size(); ++t) {
      for (Index row = 0; row < trajectories[t].steps * per_step; ++row) {
        const double value = value_at(t, row);
        channel.values.push_back(value);
        if (precise) channel.precise.push_back(value);
      }
    }
  };
  const auto on_last_row = [&](const float* values, Index row) {
    return (row + 1) % per_step == 0 ? values[row / per_step] : 0;
  };
  std::map<Index, Index> episodes_so_far;
  std::vector<Index> episodes;
  episodes.reserve(episode_specs.size());
  for (const EpisodeSpec& episode_spec : episode_specs)
    episodes.push_back(episodes_so_far[episode_spec.seeded_instance.instance.id]++);

  add("individual", true,
      [&](std::size_t t, Index) { return episode_specs[t].seeded_instance.instance.id; });
  add("episode", true, [&](std::size_t t, Index) { return episodes[t]; });
  add("time", true,
      [&](std::size_t, Index row) { return std::round(row / schema.rate_hz * 1e6) / 1e6; });
  for (Index i = 0; i < std::ssize(schema.observations); ++i) {
    add(schema.observations[i].name, false,
        [&](std::size_t t, Index row) { return trajectories[t].samples[i][row]; });
  }
  for (Index i = 0; i < std::ssize(schema.actions); ++i) {
    add(schema.actions[i].name, false,
        [&](std::size_t t, Index row) { return on_last_row(trajectories[t].actions[i], row); });
  }
  for (Index i = 0; i < std::ssize(schema.labels); ++i) {
    add(schema.labels[i], false,
        [&](std::size_t t, Index row) { return trajectories[t].labels[i][row]; });
  }
  add("reward", false,
      [&](std::size_t t, Index row) { return on_last_row(trajectories[t].rewards.data(), row); });
  if (!schema.has_terminal) return table;
  add("terminal", false, [&](std::size_t t, Index row) {
    const Index rows_left = trajectories[t].steps * per_step - 1 - row;
    return rows_left == 0 ? kMissing
                          : static_cast<float>(rows_left == per_step && trajectories[t].terminated);
  });
  return table;
}

SimulatedLogs SimulateLogs(const SimulateOptions& options, const AgentSpec& agent,
                           const Context& context) {
  const auto simulator = MakeSimulator(options.simulator);
  const Schema& schema = simulator->schema;
  const Random random(context.seed);
  const auto instances =
      SelectInstances(*simulator, options.simulator.instances, options.simulator.only, random);
  RequireWithin("--episodes", options.episodes, 1, 1e6);
  const Index steps = options.duration_s ? ConvertDurationToSteps(schema, *options.duration_s)
                                         : simulator->log_steps;
  const double rows =
      static_cast<double>(schema.GetFirstSample(steps)) * options.episodes * instances.size();
  if (rows > kMaxLoggedRowCount) {
    ThrowInputError(
        "These logs would have {:.3g} rows, and the limit is {:.0e}. Lower --duration, --episodes "
        "or --instances.",
        rows, kMaxLoggedRowCount);
  }
  std::vector<EpisodeSpec> episode_specs;
  for (const Instance& instance : instances) {
    for (Index episode = 0; episode < options.episodes; ++episode) {
      // Logs of different policies get different noise, or pooling them would repeat it.
      episode_specs.push_back(
          {SeedInstance(instance, episode,
                        random.Fork("logs").Fork(agent.policy ? "learned" : agent.name)),
           agent});
    }
  }
  const std::vector<Trajectory> trajectories =
      agent.name == "explore" && agent.policy == nullptr &&
              simulator->schedule.scored <= kMaxEpisodicSteps
          ? ExploreByLearning(*simulator, episode_specs, options.episodes, steps - 1, context)
          : CollectTrajectories(*simulator, episode_specs, steps - 1, context, "Simulating");
  std::vector<Score> scores(episode_specs.size());
  std::ranges::transform(trajectories, scores.begin(), [&](const Trajectory& trajectory) {
    return ScoreTrajectory(schema, trajectory, 0);
  });
  Recording table = TabulateTrajectories(*simulator, episode_specs, trajectories);
  SimulationResult result{SummarizeScores(schema, GetInstanceNames(instances), scores),
                          simulator->name,
                          agent.name,
                          table.channels.front().size(),
                          std::ssize(episode_specs),
                          {}};
  result.plot = MakeTrajectoryPlot(schema, trajectories.front(), 0);
  return {std::move(table), std::move(result)};
}

Description MakeLogDescription(const Simulator& simulator) {
  const Schema& schema = simulator.schema;
  Description description;
  for (const Quantity& channel : schema.observations) {
    description.observe.push_back(channel.name);
    if (channel.angle) description.angle.push_back(channel.name);
  }
  for (const ActionSpec& action : schema.actions) description.action.push_back(action.name);
  description.label = schema.labels;
  description.step_s = schema.step_s;
  return description;
}

Dataset AssembleLogs(const Simulator& simulator, Recording logs, const FittedModel* model,
                     const Context& context) {
  if (model == nullptr)
    return AssembleDataset({std::move(logs)}, MakeLogDescription(simulator), context);
  const ExpectedSchema expected{model->schema(), model->load_config};
  return AssembleDataset({std::move(logs)}, {}, context, &expected);
}

}  // namespace kybern

#include "evaluation/evaluate.h"

#include "core/error.h"

namespace kybern {

std::vector<ScoreSummary> ScoreOnSimulator(const std::vector<AgentSpec>& agents,
                                           const SimulatorChoice& choice,
                                           const EvaluateOptions& options, const Context& context) {
  const auto simulator = MakeSimulator(choice);
  const Schema& schema = simulator->schema;
  const Random random(context.seed);
  const auto instances = SelectInstances(*simulator, choice.instances, choice.only, random);
  RequireWithin("--episodes", options.episodes, 1, 1e6 / instances.size());
  EvaluationSchedule schedule = simulator->schedule;
  if (options.duration_s) schedule.scored = ConvertDurationToSteps(schema, *options.duration_s);
  const Index first_scored = schedule.warmup_steps + schedule.burn_in_steps;

  std::vector<EpisodeSpec> episode_specs;
  for (const AgentSpec& agent : agents) {
    for (std::size_t i = 0; i < instances.size(); ++i) {
      AgentSpec instance_agent = agent;
      if (!agent.instance_policies.empty())
        instance_agent.policy = std::exchange(instance_agent.instance_policies, {})[i];
      for (Index episode = 0; episode < options.episodes; ++episode) {
        episode_specs.push_back(
            {SeedInstance(instances[i], episode, random.Fork("evaluate")), instance_agent});
      }
    }
  }
  const Index episodes_per_agent = std::ssize(instances) * options.episodes;
  std::vector<Score> scores(episode_specs.size());
  std::vector<TrajectoryPlot> plots(2);
  RunEpisodes(
      *simulator, episode_specs, schedule.warmup_steps, schedule.burn_in_steps + schedule.scored,
      context, "Scoring on the simulator", [&](Index i, Trajectory& trajectory) {
        scores[i] = ScoreTrajectory(schema, trajectory, first_scored);
        if (i == 0 || i == episodes_per_agent)
          plots[i / episodes_per_agent] = MakeTrajectoryPlot(schema, trajectory, first_scored);
      });
  std::vector<ScoreSummary> summaries;
  for (Index p = 0; p < std::ssize(agents); ++p) {
    summaries.push_back(
        SummarizeScores(schema, GetInstanceNames(instances),
                        std::span(scores).subspan(p * episodes_per_agent, episodes_per_agent)));
    if (p < std::ssize(plots)) summaries.back().plot = plots[p];
  }
  return summaries;
}

EvaluationResult EvaluateOnSimulator(const AgentSpec& agent, const SimulatorChoice& choice,
                                     const EvaluateOptions& options, const Context& context) {
  const auto simulator = MakeSimulator(choice);
  std::vector<AgentSpec> agents = {agent};
  for (const std::string& script : simulator->baselines)
    agents.push_back(MakeScriptAgent(*simulator, script));
  if (simulator->heuristic != nullptr) agents.push_back(MakeHeuristicAgent(*simulator));
  const std::vector<ScoreSummary> summaries = ScoreOnSimulator(agents, choice, options, context);
  EvaluationResult result;
  static_cast<ScoreSummary&>(result) = summaries.front();
  result.simulator = simulator->name;
  result.episode_count = options.episodes;
  for (std::size_t i = 1; i < agents.size(); ++i)
    result.baselines.push_back({summaries[i], agents[i].name});
  if (agent.policy) result.assumption = agent.policy->GetAssumption();
  return result;
}

}  // namespace kybern

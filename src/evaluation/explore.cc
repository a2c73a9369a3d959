#include "evaluation/explore.h"

#include "core/progress.h"
#include "evaluation/logs.h"
#include "policy/mpc/mpc.h"

namespace kybern {
namespace {

// The fraction of each instance's episodes completed at the end of each round. The last round is
// the longest because its policy is the best.
constexpr double kRoundEndFractions[] = {0.15, 0.3, 0.45, 0.65, 1};
constexpr double kEpsilons[] = {0.1, 0.2, 0.4};

// Returns a one-step lookahead MPC policy for each individual, from a small model of `dataset`.
std::vector<AgentSpec> LearnExplorers(const Dataset& dataset, const Context& context) {
  FitOptions fit_options;
  fit_options.members = 2;
  fit_options.max_updates = 4000;
  const FittedModel model = FitModel(dataset, fit_options, context);
  const Limits limits = Limits::MakeDefault(model.schema(), model.constraints);
  Json unused;
  const ValueFunction value =
      LearnValue(model, limits, Task(), 0.3, Random(context.seed), context, unused);
  std::vector<AgentSpec> agents;
  for (Index latent_index = 0; latent_index < std::ssize(model.latent_individuals);
       ++latent_index) {
    const auto rule = std::make_shared<MpcPolicy>(model, limits, Task(), value,
                                                  MpcPolicy::Settings{1, 1, 0, latent_index});
    agents.push_back({"explore", std::make_shared<LearnedPolicy>(LearnedPolicy{
                                     model.encoder, model.load_config, limits, rule})});
  }
  return agents;
}

}  // namespace

std::vector<Trajectory> ExploreByLearning(const Simulator& simulator,
                                          std::vector<EpisodeSpec> episode_specs,
                                          Index episodes_per_instance, Index steps,
                                          const Context& context) {
  std::vector<Trajectory> trajectories(episode_specs.size());
  std::vector<EpisodeSpec> past_specs;
  std::vector<Trajectory> past_trajectories;
  Progress progress(context, "Exploring", episodes_per_instance);
  Index completed_count = 0;
  for (const double end_fraction : kRoundEndFractions) {
    const auto end = static_cast<Index>(std::ceil(end_fraction * episodes_per_instance));
    if (end == completed_count) continue;
    const Context quiet_context{
        Random(context.seed).Fork("explore").Fork(completed_count).DrawBits(),
        context.threads,
        {},
        {}};
    const auto agents =
        completed_count > 0
            ? LearnExplorers(AssembleLogs(simulator, TabulateTrajectories(simulator, past_specs,
                                                                          past_trajectories)),
                             quiet_context)
            : std::vector<AgentSpec>();
    std::vector<EpisodeSpec> round;
    std::vector<Index> spec_indices;
    for (Index i = 0; i < std::ssize(episode_specs); ++i) {
      const Index episode = i % episodes_per_instance;
      if (episode < completed_count || episode >= end) continue;
      if (completed_count > 0) {
        episode_specs[i].agent = agents[i / episodes_per_instance];
        episode_specs[i].agent.has_range_guards = false;
        episode_specs[i].agent.epsilon = kEpsilons[episode % std::size(kEpsilons)];
      }
      round.push_back(episode_specs[i]);
      spec_indices.push_back(i);
    }
    for (auto&& [spec_index, trajectory] :
         std::views::zip(spec_indices, CollectTrajectories(simulator, round, steps, quiet_context)))
      trajectories[spec_index] = past_trajectories.emplace_back(std::move(trajectory));
    past_specs.append_range(round);
    progress.Advance(end - std::exchange(completed_count, end));
  }
  return trajectories;
}

}  // namespace kybern

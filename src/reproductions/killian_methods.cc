#include "reproductions/killian_methods.h"

#include <chrono>
#include <numeric>

#include "core/kyb_file.h"
#include "data/write_table.h"
#include "dynamics/hip_mdp.h"
#include "features/select_embedding.h"
#include "kybern/output_kind.h"
#include "policy/ddqn/double_q.h"

namespace kybern {
namespace {

// A model is retuned this often, and whenever its error on the newest episode is this many times
// that on the episodes it was tuned to.
constexpr std::size_t kEpisodesPerRetuning = 10;
constexpr double kTolerableErrorRatio = 2;
// Many more updates overfit the few hundred steps and lower the return.
constexpr Index kModelFreeUpdatesPerEpisode = 2000;
constexpr int kScratchUpdates = 6000;

bool NeedsRetuning(const FittedModel& model, const Dataset& episodes,
                   std::size_t tuned_episode_count) {
  if (episodes.episodes.size() >= tuned_episode_count + kEpisodesPerRetuning) return true;
  const std::vector<EncodedEpisode> encoded_episodes = model.encoder.EncodeEpisodes(episodes);
  const Transitions all = CollectTransitions(model.encoder, encoded_episodes, 1'000'000);
  const auto compute_error = [&](Index first, Index end) {
    return model.dynamics->GetDeltaModel()->ComputeRmse(SelectTransitions(all, [&](Index i) {
      return all.origins[i].episode_index >= first && all.origins[i].episode_index < end;
    }));
  };
  return compute_error(std::ssize(encoded_episodes) - 1, std::ssize(encoded_episodes)) >
         kTolerableErrorRatio * compute_error(0, tuned_episode_count);
}

// Adapts the pretrained model, or fits one from scratch, and learns a policy in it.
TransferAgent MakeModelBasedAgent(const FittedModel* pretrained, const Context& context) {
  return [pretrained, context, model = FittedModel(), tuned_episode_count = std::size_t{0},
          policy = std::shared_ptr<const LearnedPolicy>()](const Dataset& episodes) mutable {
    if (policy != nullptr && !NeedsRetuning(model, episodes, tuned_episode_count)) return policy;
    FitOptions scratch = MakeKillianFitOptions("bnn", "none");
    scratch.max_updates = kScratchUpdates;
    model = pretrained != nullptr ? AdaptModel(*pretrained, episodes, {}, context)
                                  : FitModel(episodes, scratch, context);
    tuned_episode_count = episodes.episodes.size();
    LearnOptions learn_options;
    learn_options.learner = "ddqn";
    return policy = std::make_shared<LearnedPolicy>(LearnPolicy(model, learn_options, context));
  };
}

// Adapts and learns with kybern's default options, from the same pretraining logs.
TransferAgent MakeDefaultAgent(const FittedModel* pretrained, const Context& context) {
  return [pretrained, context](const Dataset& episodes) {
    return std::make_shared<LearnedPolicy>(
        LearnPolicy(AdaptModel(*pretrained, episodes, {}, context), {}, context));
  };
}

// Double DQN, as in the paper, trained on the real transitions only.
TransferAgent MakeModelFreeAgent(const FittedModel* /*pretrained*/, const Context& context) {
  return [seed = context.seed](const Dataset& episodes) {
    const Schema& schema = episodes.schema;
    const Encoder encoder = MakeEncoder(episodes, FeatureExtractor::Fit(episodes), {});
    DoubleQ learner(schema.actions, encoder.embedding.state_size(), 1, {}, Random(seed));
    for (const EncodedEpisode& encoded : encoder.EncodeEpisodes(episodes)) {
      const Episode& episode = *encoded.episode;
      Matrix states(encoder.embedding.state_size(), encoded.step_count());
      encoder.ForEachStep(encoded, [&](Index step, ConstView embedding_state) {
        encoder.embedding.Project(embedding_state, states.Cols(step, 1));
        if (step == 0) return;
        const bool last = step + 1 == encoded.step_count();
        learner.AddTransition(0, {states.Cols(step - 1, 1), episode.actions.Cols(step - 1, 1),
                                  episode.rewards[0][step - 1],
                                  static_cast<float>(last && episode.ending == Ending::kTerminated),
                                  states.Cols(step, 1), last});
      });
    }
    const Index updates = kModelFreeUpdatesPerEpisode * std::ssize(episodes.episodes);
    for (Index update = 0; update < updates; ++update) {
      learner.Update(static_cast<double>(update) / updates);
    }
    auto policy = std::make_shared<LearnedPolicy>(
        encoder, episodes.load_config,
        Limits::MakeDefault(schema, MeasureActionConstraints(episodes)), learner.Snapshot());
    policy->result.learner = "ddqn";
    policy->result.seed = seed;
    return policy;
  };
}

}  // namespace

const std::vector<TransferMethod>& GetTransferMethods() {
  static const std::vector<TransferMethod> methods = {
      {"embedded", "transfer", MakeKillianFitOptions("bnn", "embedded"), MakeModelBasedAgent},
      {"linear", "transfer", MakeKillianFitOptions("bnn", "linear"), MakeModelBasedAgent},
      {"average", "transfer", MakeKillianFitOptions("bnn", "none"), MakeModelBasedAgent},
      {"scratch", "transfer", std::nullopt, MakeModelBasedAgent},
      {"model_free", "transfer", std::nullopt, MakeModelFreeAgent},
      {"default", "transfer", FitOptions{}, MakeDefaultAgent},
      {"gp_embedded", "gp", MakeKillianFitOptions("gp", "embedded"), MakeModelBasedAgent},
      {"gp_linear", "gp", MakeKillianFitOptions("gp", "linear"), MakeModelBasedAgent}};
  return methods;
}

std::uint64_t TransferRun::GetSeed() const {
  return Random(study_seed).Fork(domain.name()).Fork(run_index).DrawBits() >> 33;
}

EpisodeSpec TransferRun::MakeEpisodeSpec(Index episode, AgentSpec agent) const {
  return {SeedInstance(instance(), episode, Random(GetSeed()).Fork("episodes")), std::move(agent)};
}

Trajectory TransferRun::RunEpisode(const EpisodeSpec& episode_spec) const {
  return CollectTrajectories(domain.simulator(), {episode_spec},
                             domain.simulator().schedule.scored)[0];
}

TransferRunResult TransferRun::RunMethod(const TransferMethod& method,
                                         const FittedModel* pretrained) const {
  const auto start = std::chrono::steady_clock::now();
  Context context;
  context.seed = GetSeed();
  const TransferAgent transfer_agent = method.make_agent(pretrained, context);
  const bool is_default = std::string_view(method.name) == "default";
  std::vector<EpisodeSpec> episode_specs = {
      MakeEpisodeSpec(0, MakeScriptAgent(domain.simulator(), "random"))};
  std::vector<Trajectory> trajectories = {RunEpisode(episode_specs.back())};
  std::vector<double> returns = {ComputeReturn(trajectories.back())};
  std::vector<double> greedy = returns;
  for (Index episode = 1; episode < episodes; ++episode) {
    const Recording logs = TabulateTrajectories(domain.simulator(), episode_specs, trajectories);
    const auto policy = transfer_agent(AssembleLogs(domain.simulator(), logs, pretrained));
    if (run_index == 0 && episode == 1) {
      const std::string stem = GetTransferOutputStem(domain, instance(), method);
      WriteOutput(stem + ".csv", OutputKind::kSimulationLog, FormatCsv(logs));
      WriteOutput(stem + ".kyb", OutputKind::kPolicy, EncodeKyb("policy", *policy));
    }
    episode_specs.push_back(
        MakeEpisodeSpec(episode, {method.name, policy, kKillianEpsilon, {}, is_default}));
    trajectories.push_back(RunEpisode(episode_specs.back()));
    returns.push_back(ComputeReturn(trajectories.back()));
    // The greedy episode is only scored: no method learns from it.
    greedy.push_back(ComputeReturn(
        RunEpisode(MakeEpisodeSpec(episode, {method.name, policy, 0, {}, is_default}))));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {instance().id, GetSeed(), returns, greedy, elapsed.count()};
}

double ComputeReturn(const Trajectory& trajectory) {
  return std::accumulate(trajectory.rewards.begin(),
                         trajectory.rewards.begin() + trajectory.steps - 1, 0.0);
}

std::string GetTransferOutputStem(const KillianDomain& domain, const Instance& instance,
                                  const TransferMethod& method) {
  return domain.directory() / std::format("instance-{}-{}", instance.id, method.name);
}

}  // namespace kybern

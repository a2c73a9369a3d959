// The transfer methods that Killian et al. 2017 compare.
#pragma once

#include "reproductions/killian_domain.h"

namespace kybern {

// Takes all episodes so far on the new instance, and returns the policy for the next. A method has
// access only to these episodes and the pretrained model.
using TransferAgent = std::function<std::shared_ptr<const LearnedPolicy>(const Dataset&)>;

struct TransferMethod {
  std::string name;
  // The part of the study that runs it.
  std::string part;
  // The options for fitting the pretraining logs. Unset if the method does not use them.
  std::optional<FitOptions> pretraining;
  TransferAgent (*make_agent)(const FittedModel* pretrained, const Context& context);
};

const std::vector<TransferMethod>& GetTransferMethods();

inline constexpr double kKillianEpsilon = 0.15;

struct TransferRunResult {
  Index instance_id = 0;
  std::uint64_t seed = 0;
  // By episode, with epsilon kKillianEpsilon and 0.
  std::vector<double> returns;
  std::vector<double> greedy_returns;
  double elapsed_s = 0;
};
KYBERN_RESULT_FIELDS(TransferRunResult, ("instance", instance_id), seed, returns,
                     ("returns_greedy", greedy_returns), ("seconds", elapsed_s))

// One method's episodes on one new instance.
struct TransferRun {
  const KillianDomain& domain;
  Index run_index;
  Index episodes;
  std::uint64_t study_seed;

  const Instance& instance() const {
    return domain.new_instances()[run_index % std::ssize(domain.new_instances())];
  }
  // The seed for fitting and learning in this run.
  std::uint64_t GetSeed() const;
  // In a given episode, every agent gets the same initial state and random actions.
  EpisodeSpec MakeEpisodeSpec(Index episode, AgentSpec agent) const;
  Trajectory RunEpisode(const EpisodeSpec& episode_spec) const;

  // Runs all episodes; the first has random actions. Run 0 writes that episode, and the policy
  // learned from it, to the domain's directory.
  TransferRunResult RunMethod(const TransferMethod& method, const FittedModel* pretrained) const;
};

double ComputeReturn(const Trajectory& trajectory);

// The path, without its extension, of the log and the policy that a method writes for an instance.
std::string GetTransferOutputStem(const KillianDomain& domain, const Instance& instance,
                                  const TransferMethod& method);

}  // namespace kybern

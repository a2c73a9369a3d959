#pragma once

#include "reproductions/killian_methods.h"
#include "reproductions/killian_models.h"

namespace kybern {

// The returns of episodes 1, 2 and 10 in the paper's figures 2b, 3b and 4b, read from the plots.
struct PublishedReturns {
  double first;
  double second;
  double tenth;
};
KYBERN_RESULT_FIELDS(PublishedReturns, first, second, tenth)

struct TransferMethodResult {
  // By episode, over the runs.
  std::vector<Estimate> returns;
  std::vector<Estimate> greedy_returns;
  std::vector<TransferRunResult> runs;
  std::optional<PublishedReturns> paper;
};

// The returns of the simulator's heuristic policy on the second episode of each run.
struct HeuristicReturns {
  Estimate epsilon_greedy;
  Estimate greedy;
};
KYBERN_RESULT_FIELDS(HeuristicReturns, ("return", epsilon_greedy), ("return_greedy", greedy))

struct KillianDomainResult {
  std::string directory;
  std::vector<Index> training_ids;
  std::vector<Index> new_ids;
  NamedValues<TransferMethodResult> methods;
  std::optional<HeuristicReturns> heuristic;
  std::optional<LatentComparison> latents;
};

struct KillianResult {
  bool HasReturns() const {
    return std::ranges::any_of(domains,
                               [](const auto& entry) { return !entry.second.methods.empty(); });
  }

  std::uint64_t seed = 0;
  Index run_count = 0;
  Index episode_count = 0;
  NamedValues<KillianDomainResult> domains;
  std::optional<UncertaintyMaps> uncertainty;
  std::optional<ScalingComparison> scaling;
};

// Groups the results by quantity, then by domain, then by method.
void to_json(Json& json, const KillianResult& result);

// Reproduces the experiments of Killian, Daulton, Konidaris and Doshi-Velez 2017.
KillianResult ReproduceKillian(const ReproduceOptions& options, const Context& context);

}  // namespace kybern

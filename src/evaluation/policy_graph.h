#pragma once

#include <tuple>

#include "core/result_json.h"
#include "policy/policy.h"

namespace kybern {

// How far a policy's rollouts depart from the recorded state-action pairs.
struct DistributionShift {
  // The fraction of steps on which the action differs from the one logged at the nearest point.
  double other_action_fraction = kMissing;
  // The distance to the nearest point with the policy's action is in units of the 95% quantile of
  // the spacing between recorded points. `far_fraction` is the fraction of steps with distance > 1.
  double far_fraction = kMissing;
  double mean_distance = kMissing;
};
KYBERN_RESULT_FIELDS(DistributionShift, ("other_action_share", other_action_fraction),
                     ("far_share", far_fraction), mean_distance)

struct PulseCounts {
  Index pulse_count = 0;
  Index train_count = 0;
  Index single_pulse_count = 0;
};
KYBERN_RESULT_FIELDS(PulseCounts, ("pulses", pulse_count), ("trains", train_count),
                     ("single_pulses", single_pulse_count))

struct PulseGraphPlot {
  // The first two state components, the region index, and the fraction of all pulses.
  using Node = std::tuple<double, double, int, double>;

  // In descending order of that fraction.
  std::vector<Node> nodes;
  std::vector<std::pair<int, int>> edges;
  std::vector<Node> background;
};
KYBERN_RESULT_FIELDS(PulseGraphPlot, nodes, edges, background)

// Figure 2 of Bush et al. 2009.
struct PulseGraph {
  double simulated_s = kMissing;
  Index pulse_count = 0;
  // Before, in and after an event.
  NamedValues<PulseCounts> regions;
  // Part of a new policy's provenance. Saving the policy removes it.
  std::optional<PulseGraphPlot> plot;
};
KYBERN_RESULT_FIELDS(PulseGraph, simulated_s, ("pulses", pulse_count), regions, plot)

struct NeighborPolicyAnalysis {
  // Set if the model's actions were logged, and not assumed.
  std::optional<DistributionShift> distribution_shift;
  // Set if the first action is 0/1.
  std::optional<PulseGraph> graph;
};
KYBERN_RESULT_FIELDS(NeighborPolicyAnalysis, ("stray", distribution_shift), graph)

// Rolls out `policy` in the `neighbors` model in which it was learned.
NeighborPolicyAnalysis AnalyzeNeighborPolicy(const LearnedPolicy& policy, const FittedModel& model,
                                             const Context& context);

}  // namespace kybern

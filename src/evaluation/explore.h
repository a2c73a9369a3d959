#pragma once

#include <vector>

#include "evaluation/episode_runner.h"

namespace kybern {

// Runs the episodes of an episodic simulator with iterated model-based exploration. Random actions
// rarely reach the goal, and a model is valid only where it has data. So the first episodes of each
// instance are random, and each later round follows an epsilon-greedy policy learned from all
// earlier episodes.
std::vector<Trajectory> ExploreByLearning(const Simulator& simulator,
                                          std::vector<EpisodeSpec> episode_specs,
                                          Index episodes_per_instance, Index steps,
                                          const Context& context);

}  // namespace kybern

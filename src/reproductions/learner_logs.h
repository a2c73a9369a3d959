#pragma once

#include "evaluation/logs.h"

namespace kybern {

// Trains a model-free double DQN on each instance, and returns its first `episodes` episodes in
// order of completion. The simulator must produce one sample per step.
Recording LogDdqnTraining(const Simulator& simulator, const std::vector<Instance>& instances,
                          Index episodes, const Context& context);

}  // namespace kybern

#pragma once

#include <optional>
#include <vector>

#include "data/dataset.h"

namespace kybern {

// The mean inter-pulse interval of each episode in steps (zero without pulses), or nullopt unless
// every episode is periodic. Episodes too short to show a rate are skipped.
std::optional<std::vector<double>> FindFixedPulseIntervals(const Dataset& dataset, Index action);

}  // namespace kybern

#pragma once

#include "dynamics/model.h"

namespace kybern {

// Returns `options` with defaults for episodic data. The delay count is selected with small MLPs: a
// linear probe would add delays only to approximate nonlinearity, and redundant history lets a
// planner leave the data distribution.
FitOptions ApplyEpisodicDefaults(const Dataset& dataset, const FeatureExtractor& extractor,
                                 FitOptions options, const Random& random);

}  // namespace kybern

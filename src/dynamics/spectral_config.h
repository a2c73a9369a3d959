#pragma once

#include "dynamics/model.h"
#include "features/delay_space.h"

namespace kybern {

// Selects the window and dimension of a spectral (PCA delay) embedding. Writes the scan and the
// reason for the selection to `report`.
EmbeddingConfig SelectSpectralConfig(const Dataset& dataset, const FeatureExtractor& extractor,
                                     const DelaySpace& space, const FitOptions& options,
                                     const Context& context, Json& report);

}  // namespace kybern

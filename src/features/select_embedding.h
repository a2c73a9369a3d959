#pragma once

#include <optional>
#include <string>

#include "features/encoder.h"

namespace kybern {

// The parameters that the user set. Unset ones are selected from the data.
struct EmbeddingRequest {
  std::optional<Index> delays;
  std::optional<std::vector<double>> averages_s;
};

// Selects the shortest history whose cross-validated error is close to the minimum.
EmbeddingConfig SelectEmbeddingConfig(const Dataset& dataset, const FeatureExtractor& extractor,
                                      const EmbeddingRequest& request);

// Returns an encoder whose state is standardized over `dataset`.
Encoder MakeEncoder(const Dataset& dataset, const FeatureExtractor& extractor,
                    EmbeddingConfig config);

}  // namespace kybern

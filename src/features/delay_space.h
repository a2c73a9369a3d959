#pragma once

#include <optional>
#include <span>
#include <vector>

#include "features/embedding.h"

namespace kybern {

// A dataset's features, for building and evaluating spectral (PCA delay) embeddings.
class DelaySpace {
 public:
  struct TimeIndex {
    Index episode;
    Index step;
  };

  // A missing feature holds its last value, as in an Embedding.
  DelaySpace(const Dataset& dataset, const FeatureExtractor& extractor);

  // Returns one segment of `feature` per episode.
  std::vector<std::span<const float>> GetSegments(Index feature) const;
  // Returns up to `limit` evenly spaced time indices, each with `before` earlier and `after` later
  // steps.
  std::vector<TimeIndex> Sample(Index before, Index after, Index limit) const;

  // Returns the principal components of the delay vectors of `feature_indices`: the first
  // `dimension`, or by default those above the noise floor.
  EmbeddingConfig FitConfig(const std::vector<Index>& feature_indices, Index window,
                            std::optional<Index> dimension) const;
  // Returns one row of principal component scores per time index.
  Matrix Project(const EmbeddingConfig& config, const std::vector<TimeIndex>& time_indices) const;
  // Returns the mean absolute error, in standard deviations, of nearest-neighbor forecasts of
  // `feature` up to `horizon` steps ahead (the method of analogues).
  double ForecastError(const EmbeddingConfig& config, const std::vector<TimeIndex>& time_indices,
                       Index feature, Index horizon) const;

 private:
  float At(TimeIndex time_index, Index feature, Index ahead) const {
    return features_[time_index.episode][feature][time_index.step + ahead];
  }

  std::vector<Matrix> features_;
};

}  // namespace kybern

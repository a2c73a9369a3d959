#pragma once

#include <functional>
#include <vector>

#include "features/embedding.h"

namespace kybern {

// An episode's features and encoded control inputs.
struct EncodedEpisode {
  const Episode* episode = nullptr;
  const Individual* individual = nullptr;
  // Features x steps, and control inputs x steps.
  Matrix features;
  Matrix control_inputs;

  Index step_count() const { return features.cols(); }
};

// The pipeline from raw samples to a state. A model and its policies share one, so that training
// and deployment compute the same state.
struct Encoder {
  Schema schema;
  FeatureExtractor extractor;
  Embedding embedding;
  // The standard deviation of each feature's one-step delta. Models predict deltas in these units.
  Floats change_units;

  // The result holds pointers into `dataset`.
  std::vector<EncodedEpisode> EncodeEpisodes(const Dataset& dataset) const;

  // Calls `visit(step, embedding_state)` for each step of `encoded`, in order.
  void ForEachStep(const EncodedEpisode& encoded,
                   const std::function<void(Index, ConstView)>& visit) const;

  // Returns `next` - `present`, in the feature's change unit.
  float ComputeDelta(Index feature, float present, float next) const {
    const float change = next - present;
    return (extractor.is_angle(feature) ? WrapAngle(change) : change) / change_units[feature];
  }

  // Fits the scalers that standardize the state over `encoded_episodes`, and sets `change_units`.
  void FitScales(const std::vector<EncodedEpisode>& encoded_episodes);
};

inline bool AllKnown(ConstView column) {
  for (Index row = 0; row < column.rows; ++row) {
    if (std::isnan(column[row][0])) return false;
  }
  return true;
}

// Returns a stride that selects at most `limit` steps from `encoded_episodes`.
Index ComputeStride(const std::vector<EncodedEpisode>& encoded_episodes, Index limit);

void to_json(Json& json, const Encoder& encoder);
void from_json(const Json& json, Encoder& encoder);

}  // namespace kybern

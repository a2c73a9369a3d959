// The nearest-neighbor dynamics model of Bush et al. 2009: the state follows the transition of the
// nearest recorded point.
#pragma once

#include "dynamics/registry.h"
#include "features/neighbor_index.h"

namespace kybern {

// Recorded transitions in the order of their recording, one per row.
struct RecordedPoints {
  struct Tables {
    // The state, then the weighted control input.
    Matrix keys;
    // Empty if neighbors are selected by the state alone.
    Floats control_input_weights;
    Matrix next_states;
    Matrix next_features;
    // The reward, the next step's labels, and whether the episode terminated.
    Matrix outcomes;
    // The last point of each long recording, ascending.
    std::vector<Index> ends;
  };

  explicit RecordedPoints(Tables recorded);

  Index size() const { return index.size(); }
  Index state_size() const { return tables.next_states.cols(); }
  ConstView states() const { return index.points().Cols(0, state_size()); }
  float label(Index point, Index label_index) const {
    return tables.outcomes[point][1 + label_index];
  }
  bool is_end(Index point) const { return std::ranges::binary_search(tables.ends, point); }
  // Returns the recorded event statistics of a label, with times in steps.
  EventStatistics Events(Index label_index) const;
  // Returns the `fraction` quantile of the nearest-neighbor distances.
  float ComputeSpacingQuantile(double fraction) const;

  // `tables.keys` has been moved into `index`.
  Tables tables;
  SequentialNeighborIndex index;
  // A lower bound on the spacing, so that duplicate points also receive noise.
  float min_spacing;
};

class NeighborModel : public DynamicsModel {
 public:
  std::string kind() const override { return "neighbors"; }
  Index member_count() const override { return 1; }
  Index latent_count() const override { return individual_count; }
  Json Save() const override;
  std::shared_ptr<const DynamicsModel> Adapt(const AdaptJob& job) const override;
  std::unique_ptr<BatchDynamics> Bind(const Encoder& encoder,
                                      const std::vector<ModelSample>& model_samples,
                                      const BatchDynamicsOptions& options) const override;
  bool supports_planning() const override { return false; }
  const NeighborModel* GetTabularView() const override { return this; }

  std::shared_ptr<const RecordedPoints> points;
  Index individual_count = 1;
  // The standard deviation of the process noise per coordinate, in local nearest-neighbor
  // distances.
  float noise = 0;
  // The state offset of one pulse with `--stimulus interictal`; otherwise empty.
  Floats stimulus_offset;
};

RestoredDynamics RestoreNeighbors(const Json& json, const Encoder& encoder, Index latent_count);

// One rollout of a NeighborModel. `control_input` is one column, from Embedding::Encode.
class NeighborRollout {
 public:
  explicit NeighborRollout(const NeighborModel& model);

  View state() { return {key_.data(), points_.state_size(), 1, 1}; }
  void StartAt(Index point);
  // Returns the point nearest to the current state and `control_input`.
  PointIndex::Match Locate(ConstView control_input);
  // Advances one step and returns the point whose transition was used. Noise-free if `random` is
  // null.
  Index Step(ConstView control_input, Random* random);
  // The number of matches that did not continue the recording from the previous match.
  Index jumps() const { return jumps_; }

 private:
  const NeighborModel& model_;
  const RecordedPoints& points_;
  std::vector<float> key_;
  Index point_ = 0;
  Index jumps_ = 0;
};

}  // namespace kybern

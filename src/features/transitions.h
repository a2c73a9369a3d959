#pragma once

#include <vector>

#include "features/encoder.h"

namespace kybern {

// A dataset as supervised examples. Unlike batches, it has one example per row, so that random
// sampling reads whole cache lines.
struct Transitions {
  struct Origin {
    Index episode_index;
    Index step;
    Index individual;
    // Consecutive transitions are correlated, so cross-validation holds out whole blocks of them.
    Index block;

    // The assignment rotates by one fold per cycle, so that the starts of equal-length episodes do
    // not all fall in one fold.
    Index GetFold(Index folds) const { return (block + block / folds) % folds; }
  };

  Index state_size = 0;
  Index control_input_size = 0;
  Index feature_size = 0;
  Index label_size = 0;
  // Per row: the state, the control input, the feature deltas, the reward, the next step's labels,
  // and whether the episode terminated. The last four may be kMissing.
  Matrix table;
  std::vector<Origin> origins;

  Index size() const { return std::ssize(origins); }
  Index model_input_size() const { return state_size + control_input_size; }
  ConstView model_inputs() const { return table.Cols(0, model_input_size()); }
  ConstView inputs_and_deltas() const { return table.Cols(0, model_input_size() + feature_size); }
  ConstView feature_deltas() const { return table.Cols(model_input_size(), feature_size); }
  ConstView outcomes() const {
    return table.Cols(model_input_size() + feature_size, label_size + 2);
  }
  std::vector<Index> Folds(Index count) const;
};

// Skips steps with a missing action, and subsamples evenly to at most `limit` transitions.
Transitions CollectTransitions(const Encoder& encoder,
                               const std::vector<EncodedEpisode>& encoded_episodes, Index limit);

// Episodes of up to this many steps are episodic, with meaningful initial states. Longer ones are
// treated as segments of a continuing process.
inline constexpr Index kMaxEpisodicSteps = 500;

}  // namespace kybern

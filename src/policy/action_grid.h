#pragma once

#include <vector>

#include "policy/limits.h"

namespace kybern {

// The discretized joint action space of a planner: every level of a discrete action, and evenly
// spaced values of a continuous one.
class ActionGrid {
 public:
  ActionGrid(const Schema& schema, const Limits& limits);

  Index size() const { return size_; }
  bool has_continuous() const { return has_continuous_; }
  // Writes grid point `index`, within the slew rate limit from `last`, which may be kMissing.
  // `shift`, in [-0.5, 0.5], offsets each continuous value by that fraction of the grid spacing.
  void Write(Index index, float shift, ConstView last, View action) const;

 private:
  struct Axis {
    std::vector<float> levels;
    Index count;
    ActionConstraints constraints;
  };

  std::vector<Axis> axes_;
  Index size_ = 1;
  bool has_continuous_ = false;
};

}  // namespace kybern

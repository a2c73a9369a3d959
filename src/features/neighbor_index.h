#pragma once

#include <vector>

#include "features/neighbor_kernels.h"

namespace kybern {

// Exact nearest-neighbor search over the rows of a matrix. Queries are thread-safe.
class PointIndex {
 public:
  using Match = PointMatch;

  explicit PointIndex(Matrix points);

  const Matrix& points() const { return points_; }
  Index size() const { return points_.rows(); }

  // Returns the nearest point whose index is outside [`first`, `last`].
  Match NearestOutside(const float* query, Index first, Index last) const {
    return SearchBoxes(tree_, query, {}, first, last);
  }

 protected:
  Matrix points_;
  BoxTree tree_;
};

// A PointIndex of points in recorded order, optimized for queries that follow a trajectory.
class SequentialNeighborIndex : public PointIndex {
 public:
  explicit SequentialNeighborIndex(Matrix points);

  // The distance from `point` to its nearest neighbor.
  float spacing(Index point) const { return spacings_[point]; }

  // `previous` is a hint, normally the last result. Its successor is the exact answer if `query` is
  // within half its spacing, and otherwise gives an upper bound for the search.
  Match Nearest(const float* query, Index previous) const;

 private:
  std::vector<float> spacings_;
};

}  // namespace kybern

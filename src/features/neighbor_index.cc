#include "features/neighbor_index.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/parallel.h"

namespace kybern {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// In half spacings.
constexpr float kMaxHintDistance = 40;

Index FindWidestAxis(ConstView points, std::span<const std::int32_t> point_indices) {
  constexpr std::size_t kMaxSampleCount = 256;
  Index widest = 0;
  float max_extent = 0;
  for (Index axis = 0; axis < points.cols; ++axis) {
    float low = kInfinity;
    float high = -kInfinity;
    for (std::size_t i = 0; i < point_indices.size();
         i += 1 + point_indices.size() / kMaxSampleCount) {
      low = std::min(low, points[point_indices[i]][axis]);
      high = std::max(high, points[point_indices[i]][axis]);
    }
    if (high - low > max_extent) std::tie(widest, max_extent) = std::pair(axis, high - low);
  }
  return widest;
}

// Sorts into k-d tree order, splitting at powers of two so that each block is a subtree.
void SortIntoBlocks(ConstView points, std::span<std::int32_t> point_indices) {
  constexpr Index kMinParallelPointCount = 1 << 14;
  if (std::ssize(point_indices) <= kLanes) return;
  const Index axis = FindWidestAxis(points, point_indices);
  const std::size_t half = std::bit_floor(point_indices.size() - 1);
  std::nth_element(point_indices.begin(), point_indices.begin() + half, point_indices.end(),
                   [&](Index a, Index b) { return points[a][axis] < points[b][axis]; });
  const auto sort_side = [&](Index side) {
    SortIntoBlocks(points, side == 0 ? point_indices.first(half) : point_indices.subspan(half));
  };
  if (std::ssize(point_indices) >= kMinParallelPointCount) return ParallelFor(2, sort_side);
  sort_side(0);
  sort_side(1);
}

BoxTree BuildTree(ConstView points) {
  const Index axes = points.cols;
  BoxTree tree{axes, {}, std::vector<std::int32_t>(points.rows)};
  std::ranges::iota(tree.point_indices, 0);
  SortIntoBlocks(points, tree.point_indices);
  const auto get_offset = [&](Index entry, Index axis, Index bound_count) {
    return (entry / kLanes * axes + axis) * bound_count * kLanes + entry % kLanes;
  };
  Floats& leaves =
      tree.levels.emplace_back(std::max(PadToLanes(points.rows), kLanes) * axes, kInfinity);
  for (Index i = 0; i < points.rows; ++i) {
    for (Index axis = 0; axis < axes; ++axis)
      leaves[get_offset(i, axis, 1)] = points[tree.point_indices[i]][axis];
  }
  for (Index count = points.rows, bound_count = 1; count > kLanes; bound_count = 2) {
    const Index boxes = PadToLanes(count) / kLanes;
    Floats parent_level(PadToLanes(boxes) * axes * 2, kInfinity);
    for (Index box = 0; box < boxes; ++box) {
      const Index child_count = std::min(kLanes, count - box * kLanes);
      for (Index axis = 0; axis < axes; ++axis) {
        const float* lows = &tree.levels.back()[get_offset(box * kLanes, axis, bound_count)];
        const float* highs = lows + (bound_count - 1) * kLanes;
        parent_level[get_offset(box, axis, 2)] = *std::min_element(lows, lows + child_count);
        parent_level[get_offset(box, axis, 2) + kLanes] =
            *std::max_element(highs, highs + child_count);
      }
    }
    tree.levels.push_back(std::move(parent_level));
    count = boxes;
  }
  return tree;
}

}  // namespace

PointIndex::PointIndex(Matrix points) : points_(std::move(points)), tree_(BuildTree(points_)) {}

SequentialNeighborIndex::SequentialNeighborIndex(Matrix points)
    : PointIndex(std::move(points)), spacings_(size()) {
  constexpr Index kPointsPerTask = 2048;
  ParallelFor(size() / kPointsPerTask + 1, [&](Index task) {
    for (Index i = task * kPointsPerTask; i < std::min(size(), (task + 1) * kPointsPerTask); ++i) {
      // Iterating in tree order keeps each search's boxes in the cache.
      const Index point = tree_.point_indices[i];
      spacings_[point] = std::sqrt(NearestOutside(points_[point], point, point).squared_distance);
    }
  });
}

PointIndex::Match SequentialNeighborIndex::Nearest(const float* query, Index previous) const {
  Match hint{std::min(previous + 1, size() - 1), 0};
  const float* point = points()[hint.point];
  for (Index axis = 0; axis < points().cols(); ++axis) {
    hint.squared_distance += (query[axis] - point[axis]) * (query[axis] - point[axis]);
  }
  const float radius = spacings_[hint.point] / 2;
  if (!(hint.squared_distance > radius * radius)) return hint;
  // After a jump the hint is a loose bound, and a greedy descent finds a tighter one.
  if (hint.squared_distance > kMaxHintDistance * kMaxHintDistance * radius * radius) {
    const Match found = NearestOutside(query, -1, -1);
    return found.squared_distance < hint.squared_distance ? found : hint;
  }
  return SearchBoxes(tree_, query, hint, hint.point, hint.point);
}

}  // namespace kybern

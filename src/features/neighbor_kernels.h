// Exact nearest-neighbor search in a bounding volume hierarchy with branching factor kLanes.
#pragma once

#include <cstdint>
#include <vector>

#include "core/matrix.h"

namespace kybern {

struct PointMatch {
  Index point = -1;
  float squared_distance = std::numeric_limits<float>::infinity();
};

// Entry i of a level is the bounding box of the kLanes entries from i * kLanes in the level below.
// Each block of kLanes entries is stored axis by axis. Padding entries are at infinity.
struct BoxTree {
  Index axes = 0;
  // levels[0] holds the points. Other levels hold each axis's lower bounds, then its upper bounds.
  // The last level is a single block.
  std::vector<Floats> levels;
  // The caller's index of each entry of levels[0].
  std::vector<std::int32_t> point_indices;
};

// Returns `best` unless a point outside `first` to `last` is nearer. The tighter `best` is, the
// faster the search. It does not allocate.
PointMatch SearchBoxes(const BoxTree& tree, const float* query, PointMatch best, Index first,
                       Index last);

}  // namespace kybern

#pragma once

#include <vector>

#include "data/assembly/segment.h"

namespace kybern {

// The dataset-wide settings for splitting a segment into episodes.
struct AssemblyConfig {
  const ColumnRoles& roles;
  const Schema& schema;
  std::vector<const Source*> joined;
  // Per action and label: no file has a zero in that column, so an empty cell means zero.
  std::vector<bool> action_omits_zeros;
  std::vector<bool> label_omits_zeros;
};

// Includes episodes that are too short to use. Leaves Episode::individual unset.
std::vector<Episode> BuildEpisodes(const Segment& segment, const AssemblyConfig& config);

}  // namespace kybern

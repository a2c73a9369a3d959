#pragma once

#include <optional>
#include <vector>

#include "data/assembly/source.h"
#include "data/assembly/track.h"

namespace kybern {

// One individual's rows with no jump in time, aligned to the sample grid. Long dropouts may still
// split it into several episodes.
struct Segment {
  const Source* source = nullptr;
  const RowGroup* group = nullptr;
  double start_s = 0;
  Index sample_count = 0;
  // For a table.
  std::vector<RowRun> runs = {};
  // For EDF: the recorded time that precedes the segment, excluding gaps.
  double recorded_before_s = 0;
  Ending ending = Ending::kTimeOut;
  // With kTerminated: the sample after which the last action was taken.
  Index terminal_sample = 0;
};

std::vector<Segment> BuildSegments(const Source& source, const ColumnRoles& roles,
                                   const Schema& schema);

// Aligns column `name` to `segment`, from its own file or a `joined` one of the same individual.
ColumnTrack FindTrack(const Segment& segment, const std::vector<const Source*>& joined,
                      const std::string& name, double rate_hz);
// As FindTrack, for an action, input or reward, to which --action-timing applies.
ColumnTrack FindActionTrack(const Segment& segment, const std::vector<const Source*>& joined,
                            const std::string& name, double rate_hz, bool action_before);

}  // namespace kybern

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/assembly/clock_time.h"
#include "data/assembly/column_roles.h"
#include "data/assembly/episode_ends.h"

namespace kybern {

// The rows of one individual and episode, which may be interleaved with those of others.
struct RowGroup {
  std::string individual;
  std::string episode;
  // Half-open row ranges.
  std::vector<std::pair<Index, Index>> ranges;

  void ForEachRow(const auto& visit) const {
    for (const auto& [begin, end] : ranges) {
      for (Index row = begin; row < end; ++row) visit(row);
    }
  }
};

// A recording with its rows grouped by individual and episode, and its times in seconds.
struct Source {
  Source(Recording& file, const ColumnRoles& roles);

  void ForEachRow(const auto& visit) const {
    for (const RowGroup& group : groups) group.ForEachRow(visit);
  }
  bool SharesIndividualWith(const Source& other) const;

  Recording* recording;
  // Its `precise` values are seconds. Null for EDF and for tables without times.
  Channel* time = nullptr;
  // For clock times: the clock's reading at the file's time zero.
  std::optional<ClockOrigin> clock_origin;
  // The time of the first stored sample, on the file's clock.
  double first_time_s = 0;
  // An EDF file has one group, without ranges.
  std::vector<RowGroup> groups;
  bool has_episodes = false;
  EpisodeEndColumns ends;
  // The file lacks the first observation, and only adds columns to the files that have it.
  bool joined = false;
  // The rows have no constant rate.
  bool irregular = false;
  // The rows have a constant rate, except for extra rows between them.
  bool has_extra_rows = false;
  // The median time between rows.
  double interval_s = 0;
};

// Files are named after their stems by default. Where files with column `observed` share a stem but
// not a directory, prefixes the directories that distinguish them, as in site_a/p1.
void DisambiguateIndividuals(std::vector<Source>& sources, const ColumnRoles& roles,
                             const std::string& observed);

}  // namespace kybern

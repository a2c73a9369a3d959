// Checks that the doses in the files reach the steps: none merged, repeated or dropped unnoticed.
#pragma once

#include <map>
#include <vector>

#include "data/assembly/episodes.h"

namespace kybern {

class DoseChecker {
 public:
  // Throws InputError if a column that may hold boluses would be held as a rate by default.
  DoseChecker(const std::vector<Source>& sources, const AssemblyConfig& config);

  // `episodes` are those that are retained from `segment`. Throws InputError if the default rule of
  // an action does not give the total of a step's doses.
  void AddSegment(const Segment& segment, std::span<const Episode> episodes);

  // Warns of doses in no step and of merged pulses. Throws InputError for a joined file that has no
  // row in any step.
  void Report(const Context& context) const;

 private:
  struct DoseColumn {
    const Selector* selector;
    // Null for an input.
    const ActionSpec* action;
    // The row of Episode::actions or Episode::inputs.
    Index index;
    // Each nonzero cell is an amount that was given once.
    bool holds_boluses = false;
    Index merged_step_count = 0;
    std::string first_merged_location = {};
  };

  void AddAction(Index index);
  void AddInput(Index index);
  void CheckStepValues(DoseColumn& column, const ColumnTrack& track, const Segment& segment,
                       const Episode& episode) const;
  bool HasUsedRowForIndividuals(const Source& source, const std::string& name) const;
  void ReportUnusedRows(const DoseColumn& column, const Source& source,
                        const Context& context) const;

  const std::vector<Source>& sources_;
  const AssemblyConfig& config_;
  std::vector<DoseColumn> columns_;
  // For each column of boluses or joined pulses: which of its rows lie in a step.
  std::map<const Channel*, std::vector<bool>> used_rows_;
};

}  // namespace kybern

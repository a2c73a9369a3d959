// Converts the columns that a description names to numbers with the same unit in every file.
#pragma once

#include <vector>

#include "data/assembly/column_roles.h"

namespace kybern {

// Whether a lower-case level name, such as `off` or `none`, means no action.
bool IsOffName(std::string_view lower);

// Throws InputError for text and ambiguous numbers. Converts text such as yes and no to 1 and 0.
void RequireNumbers(const Recording& recording, Channel& channel);

// Masks the values given with --missing. A model's codes may name columns that these files lack.
void MaskMissingCodes(std::vector<Recording>& recordings, const ColumnRoles& roles);

// Converts column `name` of every file that has it to numbers in one unit: `expected_unit`, or else
// the first that a file states.
Quantity PrepareQuantity(std::vector<Recording>& recordings, const std::string& name,
                         std::string_view flag, const std::string& expected_unit);

// In a column where an empty cell means zero, a cell marked kNotMeasured is unknown. But if most
// cells are so marked and no file has an empty cell or a zero there, the marks are how the files
// write empty cells, as R does; this makes them empty.
void ResolveNotMeasuredCells(std::vector<Recording>& recordings, const Selector& selector);

// As PrepareQuantity, for a column of 0 and 1.
void PrepareBinaryColumn(std::vector<Recording>& recordings, const Selector& selector);

// As PrepareQuantity, for an action. Infers its levels from all files, but not `low` and `high`.
ActionSpec PrepareAction(std::vector<Recording>& recordings, const Selector& selector,
                         const ActionSpec* expected);

// The column of `selector`, or null if it selects events or `recording` has no such column.
const Channel* FindSelectedColumn(const Recording& recording, const Selector& selector);
bool ContainsZero(const std::vector<Recording>& recordings, const Selector& selector);

// Detects whether a quantity takes only a few integer values.
class LevelFinder {
 public:
  void Add(std::span<const float> values);
  // Ascending, or empty for a continuous quantity.
  std::vector<float> GetLevels() const;

 private:
  std::vector<float> levels_;
  bool continuous_ = false;
};

}  // namespace kybern

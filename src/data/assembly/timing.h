#pragma once

#include <vector>

#include "data/assembly/source.h"

namespace kybern {

// In a file with extra rows, a row within this fraction of a period of the grid is on the grid.
inline constexpr double kOnGridTolerance = 0.05;

// The rate of a table's rows, if it is constant. Records their spacing in `source`.
std::optional<double> EstimateRowRate(Source& source);

// Sets the rate and step of `schema`, and records the row spacing in each of `sources`.
void ChooseTiming(std::vector<Source>& sources, const ColumnRoles& roles, const Context& context,
                  Schema& schema);

}  // namespace kybern

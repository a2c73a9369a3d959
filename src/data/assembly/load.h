// Entry points that build a Dataset from files or recordings and a Description.
#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/recording.h"
#include "kybern/context.h"

namespace kybern {

// The schema and description that a model requires of new data.
struct ExpectedSchema {
  const Schema& schema;
  const LoadConfig& load_config;
};

// With `expected`, the description overrides the stored one field by field, and the result has the
// expected schema's shape, levels, units and timing under the new files' column names. Labels and
// rewards that the new files lack are then unknown rather than an error.
Dataset LoadDataset(const std::vector<std::string>& paths, const Description& description,
                    const Context& context, const ExpectedSchema* expected = nullptr);
Dataset AssembleDataset(std::vector<Recording> recordings, const Description& description,
                        const Context& context, const ExpectedSchema* expected = nullptr);

// A CSV or TSV file with all its columns, each with `precise` values.
Recording ReadTable(const std::string& path);

}  // namespace kybern

// Loads inline tables, and records the warnings.
#pragma once

#include <cmath>

#include "core/text.h"
#include "data/assembly/load.h"
#include "support.h"

namespace kybern::testing {

class Loading : public ::testing::Test {
 protected:
  Dataset Load(std::string_view table, const ExpectedSchema* expected = nullptr) {
    return LoadFiles({directory.Write("log.csv", table)}, expected);
  }
  Dataset LoadFiles(const std::vector<std::string>& paths,
                    const ExpectedSchema* expected = nullptr) {
    Context context;
    context.on_warning = [&](std::string_view message) { warnings += message; };
    return LoadDataset(paths, description, context, expected);
  }

  TemporaryDirectory directory;
  Description description;
  std::string warnings;
};

// A matrix's row as "1 2 ?", where the question mark is kMissing.
inline std::string FormatRow(const Matrix& matrix, Index row = 0) {
  std::string text;
  for (const float value : matrix.Row(row)) {
    text += (text.empty() ? "" : " ") + (std::isnan(value) ? "?" : FormatShortest(value));
  }
  return text;
}

}  // namespace kybern::testing

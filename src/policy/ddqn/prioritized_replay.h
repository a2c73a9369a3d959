#pragma once

#include <vector>

#include "core/matrix.h"
#include "core/random.h"

namespace kybern {

// Rank-based prioritized experience replay (Schaul et al. 2016). The row of rank r is sampled with
// probability approximately proportional to r^-priority_exponent. A full buffer evicts its oldest
// row.
class PrioritizedReplayBuffer {
 public:
  struct Options {
    Index capacity = 1 << 17;
    // Must be less than 1.
    double priority_exponent = 0.2;
    double importance_exponent = 0.1;
  };

  PrioritizedReplayBuffer(Index width, const Options& options);

  Index size() const { return std::ssize(errors_); }
  ConstView table() const { return table_; }

  // Returns a new row for the caller to fill. It has maximum priority until SetError.
  std::span<float> Add();
  void SetError(Index row, float error);
  // Stratified sampling: fills `rows` with one row per equal-probability stratum, and `weights`
  // with their importance weights. The buffer must not be empty.
  void Draw(Random& random, std::span<Index> rows, std::span<float> weights);

 private:
  void SortByPriority();

  Options options_;
  Matrix table_;
  std::vector<float> errors_;
  // Row indices by descending TD error, as of the last sort.
  std::vector<std::int32_t> order_;
  Index added_count_ = 0;
  Index change_count_ = 0;
};

}  // namespace kybern

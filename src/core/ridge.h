#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/matrix.h"

namespace kybern {

// Ridge regression with an intercept and a small penalty. The Gram matrices are accumulated once,
// so that subsets of the inputs can be compared cheaply.
class Ridge {
 public:
  // Each row of `inputs` and `targets` is one example, and `folds` holds its zero-based
  // cross-validation fold. Examples with a missing value are skipped.
  Ridge(ConstView inputs, ConstView targets, std::span<const Index> folds);
  ~Ridge();

  // (inputs + 1) x targets, the last row being the intercepts: the layout of a dense layer.
  Matrix SolveWeights() const;
  // The cross-validated mean squared error of each target, using only the columns `inputs`.
  std::vector<double> ComputeHeldOutErrors(const std::vector<Index>& inputs) const;

 private:
  struct GramMatrices;
  std::unique_ptr<GramMatrices> grams_;
};

}  // namespace kybern

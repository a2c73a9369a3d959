#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/schema.h"

namespace kybern {

// A per-step reward expression over the actions, the labels and the next observations. Not
// thread-safe.
class RewardExpression {
 public:
  static constexpr std::size_t kMaxLength = 4096;
  static constexpr std::size_t kMaxLabels = 6;

  RewardExpression(const std::string& text, const Schema& schema);
  ~RewardExpression();

  bool uses_labels() const { return !used_labels_.empty(); }

  // `labels` holds probabilities, and each reward is the expectation over them.
  void Evaluate(ConstView actions, ConstView observations, ConstView labels, float* rewards);

 private:
  struct Parser;

  // Returns the expression's value for each 0/1 assignment of the used labels (the corners of their
  // hypercube). The first label is the lowest index bit.
  const double* EvaluateCorners(ConstView actions, ConstView observations, Index batch_index);

  std::string text_;
  std::unique_ptr<Parser> parser_;
  // Actions, observations, labels.
  std::vector<double> variables_;
  // Quantity::offset of each observation. The expression reads original units.
  std::vector<double> offsets_;
  std::vector<Index> used_labels_;
  std::vector<double*> label_variables_;
  // If the expression depends only on discrete actions and labels, the corners of the first
  // `cache_capacity_` joint actions are cached. The last slot of `corners_` is for uncached
  // actions.
  Index cache_capacity_ = 0;
  std::vector<float> cached_actions_;
  std::vector<double> corners_;
};

// Returns a column's identifier in expressions: characters other than letters and digits become
// `_`.
std::string VariableName(const std::string& name);

}  // namespace kybern

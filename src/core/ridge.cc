#include "core/ridge.h"

#include <Eigen/Dense>
#include <ranges>

#include "core/parallel.h"

namespace kybern {

// Gram matrices of (inputs, 1, targets), per fold and in total.
struct Ridge::GramMatrices {
  Index inputs = 0;
  Index targets = 0;
  std::vector<Eigen::MatrixXd> folds;
  Eigen::MatrixXd all;

  Eigen::MatrixXd Solve(const Eigen::MatrixXd& sums, const std::vector<Index>& indices) const {
    // Negligible with many examples, but enough to regularize collinear inputs.
    constexpr double kPenalty = 0.01;
    Eigen::MatrixXd gram = sums(indices, indices);
    gram.diagonal().array() += kPenalty;
    return gram.llt().solve(Eigen::MatrixXd(sums(indices, Eigen::lastN(targets))));
  }
};

Ridge::Ridge(ConstView inputs, ConstView targets, std::span<const Index> folds)
    : grams_(std::make_unique<GramMatrices>()) {
  grams_->inputs = inputs.cols;
  grams_->targets = targets.cols;
  const Index width = inputs.cols + 1 + targets.cols;
  grams_->all.setZero(width, width);
  grams_->folds.assign(folds.empty() ? 0 : std::ranges::max(folds) + 1, grams_->all);
  ParallelFor(std::ssize(grams_->folds), [&](Index fold) {
    Eigen::MatrixXd& sums = grams_->folds[fold];
    Eigen::MatrixXd block(width, 256);
    Index column_count = 0;
    const auto flush = [&] {
      if (column_count > 0)
        sums.selfadjointView<Eigen::Lower>().rankUpdate(block.leftCols(column_count));
      column_count = 0;
    };
    for (Index example = 0; example < inputs.rows; ++example) {
      if (folds[example] != fold) continue;
      double* to = std::copy_n(inputs[example], inputs.cols, &block(0, column_count));
      *to = 1;
      std::copy_n(targets[example], targets.cols, to + 1);
      if (block.col(column_count).allFinite()) ++column_count;
      if (column_count == block.cols()) flush();
    }
    flush();
    sums = Eigen::MatrixXd(sums.selfadjointView<Eigen::Lower>());
  });
  for (const Eigen::MatrixXd& fold : grams_->folds) grams_->all += fold;
}

Ridge::~Ridge() = default;

Matrix Ridge::SolveWeights() const {
  const std::vector<Index> indices(std::from_range, std::views::iota(Index{0}, grams_->inputs + 1));
  const Eigen::MatrixXd solution = grams_->Solve(grams_->all, indices);
  Matrix weights(solution.rows(), solution.cols());
  for (Index row = 0; row < weights.rows(); ++row)
    std::ranges::copy(solution.row(row), weights[row]);
  return weights;
}

std::vector<double> Ridge::ComputeHeldOutErrors(const std::vector<Index>& inputs) const {
  std::vector<Index> indices = inputs;
  indices.push_back(grams_->inputs);
  const auto targets = Eigen::lastN(grams_->targets);
  Eigen::VectorXd errors = Eigen::VectorXd::Zero(grams_->targets);
  for (const Eigen::MatrixXd& fold : grams_->folds) {
    const Eigen::MatrixXd weights = grams_->Solve(grams_->all - fold, indices);
    const Eigen::MatrixXd gram = fold(indices, indices);
    const Eigen::MatrixXd slope = gram * weights - 2 * fold(indices, targets);
    errors += fold.diagonal().tail(grams_->targets) +
              weights.cwiseProduct(slope).colwise().sum().transpose();
  }
  errors = errors.cwiseMax(0) / std::max(1.0, grams_->all(grams_->inputs, grams_->inputs));
  return {errors.begin(), errors.end()};
}

}  // namespace kybern

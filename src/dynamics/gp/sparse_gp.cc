#include "dynamics/gp/sparse_gp.h"

#include <Eigen/Cholesky>
#include <stdexcept>

namespace kybern {
namespace {

// Diagonal jitter, as a fraction of the maximum prior variance. Smaller eigenvalues are lost in
// rounding.
constexpr double kGpJitter = 1e-9;

Eigen::MatrixXd ComputeCholeskyFactor(const Eigen::MatrixXd& covariance) {
  const Eigen::LLT<Eigen::MatrixXd> cholesky(covariance);
  if (cholesky.info() != Eigen::Success || !covariance.allFinite()) {
    throw std::runtime_error("Training diverged: a kernel matrix is singular. Nothing was saved.");
  }
  return cholesky.matrixL();
}

Eigen::MatrixXd SolveLower(const Eigen::MatrixXd& factor, const Eigen::MatrixXd& right) {
  return factor.triangularView<Eigen::Lower>().solve(right);
}

Eigen::MatrixXd SolveTransposed(const Eigen::MatrixXd& factor, const Eigen::MatrixXd& right) {
  return factor.transpose().triangularView<Eigen::Upper>().solve(right);
}

Eigen::VectorXd ComputeInverseScales(const GpKernel& kernel) {
  return kernel.logs.tail(kernel.logs.size() - 2).array().exp();
}

// The squared-exponential factor, between points that are already scaled.
Eigen::MatrixXd ComputeSquaredExponential(const GpKernel& kernel, const Eigen::MatrixXd& left,
                                          const Eigen::MatrixXd& right) {
  const auto from = left.bottomRows(left.rows() - kernel.linear_rows);
  const auto to = right.bottomRows(from.rows());
  Eigen::MatrixXd exponents = from.transpose() * to;
  const Eigen::VectorXd left_terms = 2 * kernel.logs[0] - from.colwise().squaredNorm().array() / 2;
  for (Index j = 0; j < to.cols(); ++j) {
    exponents.col(j) =
        ((exponents.col(j) + left_terms).array() - to.col(j).squaredNorm() / 2).max(-100).exp();
  }
  return exponents;
}

}  // namespace

Eigen::MatrixXd GpKernel::ComputeCovariance(const Eigen::MatrixXd& left,
                                            const Eigen::MatrixXd& right) const {
  const Eigen::VectorXd scales = ComputeInverseScales(*this);
  const Eigen::MatrixXd from = scales.asDiagonal() * left;
  const Eigen::MatrixXd to = scales.asDiagonal() * right;
  if (linear_rows == 0) return ComputeSquaredExponential(*this, from, to);
  return ComputeSquaredExponential(*this, from, to)
      .cwiseProduct(from.topRows(linear_rows).transpose() * to.topRows(linear_rows));
}

Eigen::VectorXd GpKernel::Variances(const Eigen::MatrixXd& points) const {
  const double signal = std::exp(2 * logs[0]);
  if (linear_rows == 0) return Eigen::VectorXd::Constant(points.cols(), signal);
  const Eigen::MatrixXd scaled = ComputeInverseScales(*this).asDiagonal() * points;
  return signal * scaled.topRows(linear_rows).colwise().squaredNorm();
}

GpMarginalLikelihood::GpMarginalLikelihood(const GpKernel& kernel, const Eigen::MatrixXd& points,
                                           const Eigen::VectorXd& targets)
    : hyperparameter_gradient(kernel.logs.size()) {
  const Index count = points.cols();
  const Index linear = kernel.linear_rows;
  const Eigen::VectorXd scales = ComputeInverseScales(kernel);
  const Eigen::MatrixXd scaled = scales.asDiagonal() * points;
  const Eigen::MatrixXd signal = kernel.ComputeCovariance(points, points);
  const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(count, count);
  const double noise = kernel.noise() * kernel.noise();
  const Eigen::MatrixXd factor = ComputeCholeskyFactor(signal + noise * identity);
  const Eigen::MatrixXd inverse = SolveTransposed(factor, SolveLower(factor, identity));
  const Eigen::VectorXd solved = inverse * targets;
  loss = targets.dot(solved) / 2 + factor.diagonal().array().log().sum();

  // Twice the gradient with respect to the kernel matrix (eq. 5.9).
  const Eigen::MatrixXd kernel_gradient = inverse - solved * solved.transpose();
  const Eigen::MatrixXd weighted = kernel_gradient.cwiseProduct(signal);
  Eigen::MatrixXd scaled_gradient =
      scaled * weighted - scaled * weighted.colwise().sum().asDiagonal();
  if (linear > 0) {
    scaled_gradient.topRows(linear) =
        scaled.topRows(linear) *
        kernel_gradient.cwiseProduct(ComputeSquaredExponential(kernel, scaled, scaled));
  }
  hyperparameter_gradient << weighted.sum(), noise * kernel_gradient.trace(),
      scaled_gradient.cwiseProduct(scaled).rowwise().sum();
  point_gradient = scales.asDiagonal() * scaled_gradient;
}

// A pivoted Cholesky factorisation.
Eigen::MatrixXd SelectPseudoInputs(const GpKernel& kernel, const Eigen::MatrixXd& candidates,
                                   Index count) {
  count = std::min(count, candidates.cols());
  Eigen::VectorXd unexplained = kernel.Variances(candidates);
  const double negligible = 100 * kGpJitter * unexplained.maxCoeff();
  Eigen::MatrixXd factor(candidates.cols(), count);
  Eigen::MatrixXd chosen(candidates.rows(), count);
  for (Index m = 0; m < count; ++m) {
    Index pivot = 0;
    const double largest = unexplained.maxCoeff(&pivot);
    if (m > 0 && largest <= negligible) return chosen.leftCols(m);
    chosen.col(m) = candidates.col(pivot);
    factor.col(m) = (kernel.ComputeCovariance(candidates, chosen.col(m)) -
                     factor.leftCols(m) * factor.row(pivot).head(m).transpose()) /
                    std::sqrt(largest);
    unexplained -= factor.col(m).cwiseAbs2();
  }
  return chosen;
}

SparseGp::SparseGp(GpKernel kernel, Eigen::MatrixXd pseudo_inputs, const Eigen::MatrixXd& points,
                   const Eigen::VectorXd& targets)
    : kernel_(std::move(kernel)), pseudo_inputs_(std::move(pseudo_inputs)) {
  constexpr Index kBlockSize = 256;
  const Index size = pseudo_inputs_.cols();
  Eigen::MatrixXd prior = kernel_.ComputeCovariance(pseudo_inputs_, pseudo_inputs_);
  prior.diagonal().array() += kGpJitter * prior.diagonal().maxCoeff();
  prior_factor_ = ComputeCholeskyFactor(prior);
  Eigen::MatrixXd precision = Eigen::MatrixXd::Identity(size, size);
  Eigen::VectorXd information = Eigen::VectorXd::Zero(size);
  for (Index first = 0; first < points.cols(); first += kBlockSize) {
    const Eigen::MatrixXd block =
        points.middleCols(first, std::min(kBlockSize, points.cols() - first));
    Eigen::MatrixXd whitened =
        SolveLower(prior_factor_, kernel_.ComputeCovariance(pseudo_inputs_, block));
    // FITC adds each point's conditional variance, given the pseudo-inputs, to its noise.
    const Eigen::VectorXd inverse_deviations =
        ((kernel_.Variances(block) - whitened.colwise().squaredNorm().transpose()).array().max(0) +
         kernel_.noise() * kernel_.noise())
            .rsqrt();
    whitened *= inverse_deviations.asDiagonal();
    precision.selfadjointView<Eigen::Lower>().rankUpdate(whitened);
    information += whitened * targets.segment(first, block.cols()).cwiseProduct(inverse_deviations);
  }
  posterior_factor_ = ComputeCholeskyFactor(precision);
  weights_ = SolveTransposed(
      prior_factor_,
      SolveTransposed(posterior_factor_, SolveLower(posterior_factor_, information)));
}

Eigen::VectorXd SparseGp::DrawWeights(Random& random) const {
  Eigen::VectorXd normals(weights_.size());
  for (double& normal : normals) normal = random.DrawNormal();
  return weights_ + SolveTransposed(prior_factor_, SolveTransposed(posterior_factor_, normals));
}

Eigen::VectorXd SparseGp::Variances(const Eigen::MatrixXd& points) const {
  const Eigen::MatrixXd whitened =
      SolveLower(prior_factor_, kernel_.ComputeCovariance(pseudo_inputs_, points));
  return kernel_.Variances(points) +
         (SolveLower(posterior_factor_, whitened).colwise().squaredNorm() -
          whitened.colwise().squaredNorm())
             .transpose();
}

}  // namespace kybern

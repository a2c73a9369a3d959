#include "dynamics/latent_posterior.h"

#include <Eigen/Cholesky>
#include <numeric>

namespace kybern {
namespace {

// A few individuals span only a subspace of the latent, so this fraction of their mean variance is
// added to the covariance's diagonal.
constexpr double kVarianceFloorFraction = 0.02;
// Losses that exceed the best particle's by this much are compressed logarithmically, because the
// predictive variance omits the model's misspecification for a new individual.
constexpr double kRobustLossScale = 4;

using SquareMap = Eigen::Map<const Eigen::MatrixXd>;

// Writes normalized importance `weights`, and returns the effective sample size.
double ComputeWeights(const std::vector<double>& losses, double exponent,
                      std::vector<double>& weights) {
  const double min_loss = std::ranges::min(losses);
  std::ranges::transform(losses, weights.begin(),
                         [&](double loss) { return std::exp(exponent * (min_loss - loss)); });
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return 1 / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

}  // namespace

LatentPosterior::LatentPosterior(ConstView latents)
    : mean_(latents.rows), covariance_(latents.rows * latents.rows) {
  const auto count = static_cast<double>(latents.cols);
  MatchMoments(latents, std::vector<double>(latents.cols, 1 / count));
  // The variance of a further draw from a Gaussian whose mean and variance were estimated.
  for (double& entry : covariance_) entry *= (count + 1) / std::max(count - 1, 1.0);
  const double floor =
      kVarianceFloorFraction * GetTotalVariance() / std::max<Index>(latents.rows, 1) + 1e-12;
  for (Index i = 0; i < latents.rows; ++i) covariance_[i * latents.rows + i] += floor;
}

void LatentPosterior::MatchMoments(ConstView latents, const std::vector<double>& weights) {
  const Index size = latents.rows;
  for (Index i = 0; i < size; ++i)
    mean_[i] = std::inner_product(weights.begin(), weights.end(), latents[i], 0.0);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      double sum = i == j ? 1e-12 : 0;
      for (Index k = 0; k < latents.cols; ++k)
        sum += weights[k] * (latents[i][k] - mean_[i]) * (latents[j][k] - mean_[j]);
      covariance_[i * size + j] = sum;
    }
  }
}

Matrix LatentPosterior::Draw(Index count, Random& random) const {
  const Index size = std::ssize(mean_);
  Eigen::MatrixXd normals = Eigen::MatrixXd::Zero(size, count);
  for (Index k = 0; k + 1 < count; k += 2) {
    for (Index i = 0; i < size; ++i) normals(i, k + 1) = -(normals(i, k) = random.DrawNormal());
  }
  // Whitens the samples, so that uninformative examples leave the posterior unchanged.
  if (count >= 4 * size)
    Eigen::MatrixXd(normals * normals.transpose() / count).llt().matrixL().solveInPlace(normals);
  const Eigen::MatrixXd offsets =
      SquareMap(covariance_.data(), size, size).llt().matrixL() * normals;
  Matrix samples(size, count);
  for (Index i = 0; i < size; ++i) {
    for (Index k = 0; k < count; ++k) samples[i][k] = mean_[i] + offsets(i, k);
  }
  return samples;
}

void LatentPosterior::Update(const Network& network, Likelihood& likelihood,
                             const Examples& examples, std::span<const Index> batch,
                             Index max_stage_count, Random& random) {
  std::vector<double> weights(kParticles);
  for (double remaining_exponent = kTemperingExponent;
       remaining_exponent > 0 && max_stage_count > 0 && !mean_.empty(); --max_stage_count) {
    const Matrix particles = Draw(kParticles, random);
    std::vector<double> totals(kParticles);
    for (const Index example : batch) {
      const auto losses = likelihood.LossesOverLatents(network, particles, examples, example);
      if (!std::isfinite(std::accumulate(losses.begin(), losses.end(), 0.0))) continue;
      const float min_loss = std::ranges::min(losses);
      for (Index k = 0; k < kParticles; ++k)
        totals[k] += kRobustLossScale * std::log1p((losses[k] - min_loss) / kRobustLossScale);
    }
    double exponent = remaining_exponent;
    while (ComputeWeights(totals, exponent, weights) < 0.4 * kParticles) exponent *= 0.7;
    remaining_exponent -= exponent;
    MatchMoments(particles, weights);
  }
}

void LatentPosterior::SetMean(ConstView mean) {
  for (Index i = 0; i < mean.rows; ++i) mean_[i] = mean[i][0];
}

double LatentPosterior::GetTotalVariance() const {
  return SquareMap(covariance_.data(), std::ssize(mean_), std::ssize(mean_)).trace();
}

double LatentPosterior::ComputeDistanceTo(const LatentPosterior& other) const {
  const Index size = std::ssize(mean_);
  return (SquareMap(other.mean_.data(), size, 1) - SquareMap(mean_.data(), size, 1)).norm() /
         std::sqrt(std::max(GetTotalVariance(), 1e-12));
}

}  // namespace kybern

#pragma once

#include <vector>

#include "dynamics/likelihood.h"

namespace kybern {

// A Gaussian posterior over one member's latent, updated by assumed-density filtering (Opper 1998):
// importance sampling with the likelihood of new examples, then moment matching. It needs no
// gradient, and its cost per example is constant.
class LatentPosterior {
 public:
  // The batch size of the Likelihood passed to Update.
  static constexpr Index kParticles = 64;

  // The likelihood is raised to this power, because consecutive steps have correlated errors.
  static constexpr double kTemperingExponent = 0.3;

  // Fits the predictive distribution of a new column of `latents`. For a population, this is the
  // prior.
  explicit LatentPosterior(ConstView latents);

  // Conditions on `batch` by adaptive tempering in up to `max_stage_count` stages, each as large as
  // the effective sample size allows. Any remaining likelihood exponent is discarded.
  void Update(const Network& network, Likelihood& likelihood, const Examples& examples,
              std::span<const Index> batch, Index max_stage_count, Random& random);

  // Returns `count` antithetic samples, whose mean is exact. A single sample is the mean.
  Matrix Draw(Index count, Random& random) const;
  void SetMean(ConstView mean);
  // Returns the trace of the covariance.
  double GetTotalVariance() const;
  // Returns the distance between the means, divided by the root of this total variance. A few
  // individuals are too few to estimate a Mahalanobis distance.
  double ComputeDistanceTo(const LatentPosterior& other) const;

 private:
  void MatchMoments(ConstView latents, const std::vector<double>& weights);

  std::vector<double> mean_;
  std::vector<double> covariance_;
};

}  // namespace kybern

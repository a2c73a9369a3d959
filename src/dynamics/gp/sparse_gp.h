// Gaussian process (GP) regression. Each point is a column: a latent, then the model inputs.
#pragma once

#include <Eigen/Core>

#include "core/random.h"

namespace kybern {

// A squared-exponential kernel with a length scale per row. If `linear_rows` is not zero, that many
// leading rows enter through their dot product instead, which makes the process a sum of
// independent bases weighted by the latent (Doshi-Velez and Konidaris 2016).
struct GpKernel {
  // The logs of the signal's and the noise's standard deviations, then of each row's inverse
  // length scale.
  Eigen::VectorXd logs;
  Index linear_rows = 0;

  double noise() const { return std::exp(logs[1]); }
  Eigen::MatrixXd ComputeCovariance(const Eigen::MatrixXd& left,
                                    const Eigen::MatrixXd& right) const;
  Eigen::VectorXd Variances(const Eigen::MatrixXd& points) const;
};

// The exact negative log marginal likelihood (Rasmussen and Williams 2006, eq. 5.8), without its
// constant, and its gradients.
struct GpMarginalLikelihood {
  GpMarginalLikelihood(const GpKernel& kernel, const Eigen::MatrixXd& points,
                       const Eigen::VectorXd& targets);

  double loss;
  Eigen::VectorXd hyperparameter_gradient;
  Eigen::MatrixXd point_gradient;
};

// Selects up to `count` of `candidates`, greedily by conditional variance (Burt et al. 2020).
Eigen::MatrixXd SelectPseudoInputs(const GpKernel& kernel, const Eigen::MatrixXd& candidates,
                                   Index count);

// The posterior of the sparse pseudo-input GP, or FITC (Snelson and Ghahramani 2005, eq. 8).
class SparseGp {
 public:
  SparseGp(GpKernel kernel, Eigen::MatrixXd pseudo_inputs, const Eigen::MatrixXd& points,
           const Eigen::VectorXd& targets);

  // The posterior mean at x is k(x, pseudo-inputs) times these weights.
  const Eigen::VectorXd& weights() const { return weights_; }
  // Returns the weights of a function sampled from the posterior.
  Eigen::VectorXd DrawWeights(Random& random) const;
  // Returns the posterior variance of the function at `points`, excluding the noise.
  Eigen::VectorXd Variances(const Eigen::MatrixXd& points) const;

 private:
  GpKernel kernel_;
  Eigen::MatrixXd pseudo_inputs_;
  // Lower Cholesky factors: of the pseudo-inputs' kernel, and of the posterior precision of their
  // whitened values.
  Eigen::MatrixXd prior_factor_;
  Eigen::MatrixXd posterior_factor_;
  Eigen::VectorXd weights_;
};

}  // namespace kybern

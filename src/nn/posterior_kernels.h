// SIMD kernels for networks with a factorized Gaussian weight posterior.
#pragma once

#include <cstdint>
#include <span>

#include "nn/dense_kernels.h"

namespace kybern {

// One entry per weight in each array.
struct WeightDistributions {
  const float* means;
  const float* scales;
  const float* prior_means;
  const float* prior_precisions;
};

// Draws weights = means + scales e, where e is what FillNormal gives for `key`. Returns the part of
// log q(weights) - log p(weights) that depends on the draw.
float DrawWeights(std::uint64_t key, const WeightDistributions& distributions,
                  std::span<float> weights);

// Adds one draw's term to the gradients of the means and log scales. `gradient` is the likelihood's
// gradient with respect to `weights`, and `importance` multiplies that of -log p.
void AddDrawGradient(const WeightDistributions& distributions, std::span<const float> weights,
                     const float* gradient, float importance, float* mean_gradient,
                     float* log_scale_gradient);

// Samples pre-activations from N(means, variances) and applies `activation`. Overwrites `means`
// with the results and `variances` with their squares.
void DrawUnits(std::uint64_t key, Activation activation, std::span<float> means, float* variances);

void Exponentiate(std::span<const float> from, std::span<float> to);

}  // namespace kybern

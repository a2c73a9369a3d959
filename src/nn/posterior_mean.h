#pragma once

#include "nn/alpha_energy.h"

namespace kybern {

// A Monte Carlo estimate of the posterior predictive mean, by the local reparameterization trick
// (Kingma et al. 2015): for one example, sampling the pre-activations is equivalent to sampling the
// weights, and needs far fewer random numbers.
class PosteriorMean {
 public:
  // `posterior` must outlive the object.
  PosteriorMean(const WeightPosterior& posterior, Index draws);

  // Each column uses independent draws.
  void Forward(ConstView inputs, Random& random, View outputs);

 private:
  const WeightPosterior& posterior_;
  Floats variances_;
  // The inputs and then each layer's activations, with one column per draw.
  std::vector<Matrix> units_;
  std::vector<Matrix> squares_;
};

}  // namespace kybern

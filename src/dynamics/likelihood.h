#pragma once

#include <span>

#include "dynamics/mlp_ensemble.h"
#include "features/transitions.h"

namespace kybern {

// Supervised examples, one per row.
struct Examples {
  ConstView inputs;
  ConstView targets;
  // If empty, all examples are from one individual.
  std::span<const Transitions::Origin> origins;
  Index individual_count = 1;
};

// Returns a member's parameters as one array: the network's weights, then the latents.
Floats Flatten(const Member& member);
void Unflatten(const Floats& parameters, Member& member);

// The negative log-likelihood of batches of examples under one member of an MlpEnsemble.
class Likelihood {
 public:
  Likelihood(const MlpEnsemble& mlp_ensemble, Index batch_size);

  // Returns one loss per example. The span is valid until the next call.
  std::span<const float> Losses(const Floats& parameters, const Examples& examples,
                                std::span<const Index> batch);
  // Writes the gradient of the summed loss.
  void Gradient(const Floats& parameters, const Examples& examples, std::span<const Index> batch,
                Floats& gradient);
  // Returns the loss of `example` under each column of `latents`.
  std::span<const float> LossesOverLatents(const Network& network, ConstView latents,
                                           const Examples& examples, Index example);

 private:
  void Gather(const Floats& parameters, const Examples& examples, std::span<const Index> batch);
  ConstView ComputeOutputs(const float* weights, Index count);
  std::span<const float> Evaluate(const float* weights, Index count, bool with_gradient);

  MixtureDensityHead head_;
  Matrix bounds_;
  Index latent_size_;
  Index weight_count_;
  MlpWorkspace workspace_;
  Matrix inputs_;
  Matrix targets_;
  Matrix latent_gradient_;
  std::vector<Index> individuals_;
  Floats losses_;
};

}  // namespace kybern

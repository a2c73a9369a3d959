#pragma once

#include "dynamics/hip_mdp.h"
#include "nn/alpha_energy.h"

namespace kybern {

struct BnnTraining {
  float alpha = 0.5F;
  Index weight_samples = 4;
  Index batch_size = 64;
  Index updates = 0;
  // Initial Adam learning rates, which decay linearly to zero. A rate of zero freezes that group.
  float mean_rate = 0;
  // The rate for the weights' log standard deviations and the log noise.
  float deviation_rate = 0;
  float latent_rate = 0;
  // If true, no weight's standard deviation may exceed its initial value.
  bool forbids_widening = false;
  CheckpointConfig checkpoints = {};
};

// Minimizes the black-box alpha-divergence (BB-alpha) energy on `transitions`, and returns its
// final value per transition. Throws if training diverges.
double TrainBnn(const Transitions& transitions, WeightPrior prior, const BnnTraining& training,
                Random random, const Context& context, const std::string& task,
                WeightPosterior& posterior, Latents& latents);

}  // namespace kybern

#pragma once

#include "dynamics/gp/sparse_gp.h"
#include "dynamics/hip_mdp.h"

namespace kybern {

// A fitted sparse Gaussian process (GP) for one feature's delta.
struct GpTerm {
  Index feature = 0;
  GpKernel kernel;
  Eigen::MatrixXd pseudo_inputs;
  // One posterior sample per member, in columns.
  Eigen::MatrixXd weights;
};

struct GpTraining {
  Index pseudo_inputs = 200;
  Index members = 1;
};

// Fits one term per column of `targets`, which has a row per transition, and optimizes `latents`.
std::vector<GpTerm> TrainGp(const Transitions& transitions, ConstView targets,
                            const GpTraining& training, const Random& random,
                            const Context& context, const std::string& task, Latents& latents);

}  // namespace kybern

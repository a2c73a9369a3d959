#pragma once

#include <span>
#include <vector>

#include "dynamics/ensemble/ensemble.h"

namespace kybern {

// Backpropagation through time (BPTT) for one ensemble member: noise-free rollouts under the logged
// control inputs, recorded so that their errors can be backpropagated through the network and the
// embedding.
class DifferentiableRollout {
 public:
  struct Start {
    const EncodedEpisode* encoded;
    Index step;
    // The column of the member's latents.
    Index latent_index;
    const float* embedding_state;
  };

  // The latents in `parameters` have `personas` columns.
  DifferentiableRollout(const Encoder& encoder, const Ensemble& ensemble, Index latent_count,
                        Index horizon);

  // Runs kLanes rollouts. `parameters` holds the weights and then the latents.
  void Forward(const Floats& parameters, std::span<const Start> initial_states);
  // Features x rollouts: the prediction minus the recording after step `step`, or kMissing where
  // nothing was recorded. Before Backward, the caller replaces each by the gradient of the loss.
  View errors(Index step) { return steps_[step].errors; }
  // Adds the gradient with respect to the parameters to `gradient`.
  void Backward(const Floats& parameters, std::span<const Start> initial_states, Floats& gradient);

 private:
  struct Step {
    MlpWorkspace workspace;
    Matrix model_inputs;
    // The latent, and the model inputs clamped to their bounds.
    Matrix inputs;
    ConstView outputs;
    Matrix residuals;
    // The features after the step, before and after they are clamped.
    Matrix unbounded;
    Matrix predicted;
    Matrix errors;
  };

  void PredictFeatures(Step& step, std::span<const Start> initial_states, Index step_index);

  const Encoder& encoder_;
  const Ensemble::Parts& parts_;
  const Matrix& bounds_;
  Index latent_count_;
  Index latent_size_;
  Index weight_count_;
  std::vector<Step> steps_;
  Matrix memory_;
  Floats tape_;
  Matrix changes_;
};

}  // namespace kybern

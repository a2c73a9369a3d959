#pragma once

#include <vector>

#include "core/serial.h"
#include "nn/array_kernels.h"
#include "nn/head_kernels.h"
#include "nn/network.h"

namespace kybern {

// A network whose leading inputs are a latent.
struct Member {
  Network network;
  // One latent per column: that of a training individual, or a posterior sample after adaptation.
  Matrix latents;
};

// A deep ensemble: independently trained networks of one architecture, whose disagreement estimates
// epistemic uncertainty.
struct MlpEnsemble {
  MixtureDensityHead head;
  std::vector<Member> members;
  // The lower (row 0) and upper (row 1) bounds to which inputs are clamped. Networks extrapolate
  // without bound, so out-of-distribution errors would compound in a rollout.
  Matrix input_bounds = {};

  bool empty() const { return members.empty(); }
  Index size() const { return std::ssize(members); }
  Index latent_size() const { return members.front().latents.rows(); }
};

KYBERN_JSON_FIELDS(MixtureDensityHead, KYBERN_KEY(modes, component_count),
                   KYBERN_KEY(values, value_count), KYBERN_KEY(flags, binary_output_count),
                   KYBERN_KEY(marked_modes, marked_component_count))
KYBERN_JSON_FIELDS(Member, network, latents)
KYBERN_JSON_FIELDS(MlpEnsemble, head, members, input_bounds)

// Checks the shapes of a deserialized ensemble. `inputs` excludes the latent.
void ValidateMlpEnsemble(const MlpEnsemble& mlp_ensemble, Index inputs, Index latent_count);

// The (member, latent) pair that defines the dynamics of one rollout.
struct ModelSample {
  // Taken modulo the member count. Adjacent batch indices with one member are evaluated together.
  Index member = 0;
  Index latent_index = 0;
  // For domain randomization, the latent is extrapolated away from `reference_latent_index` by
  // `extrapolation_factor` times their difference.
  Index reference_latent_index = 0;
  float extrapolation_factor = 0;
};

// Writes the latent of `model_sample`, given one column of `latents` per latent index.
void WriteLatent(ConstView latents, const ModelSample& model_sample, View latent);

// Evaluates an MlpEnsemble with one ModelSample bound to each batch index.
class MlpEnsembleEvaluator {
 public:
  MlpEnsembleEvaluator(const MlpEnsemble& mlp_ensemble,
                       const std::vector<ModelSample>& model_samples);

  // Calls `visit(outputs, first_batch_index)` for consecutive blocks of the batch.
  template <class Visitor>
  void Forward(ConstView inputs, const Visitor& visit) {
    for (const Block& range : blocks_) {
      const View block = inputs_.Cols(0, range.count);
      Copy(latents_.Cols(range.first, range.count), block);
      ClampRows(inputs.Cols(range.first, range.count), mlp_ensemble_.input_bounds,
                block.Rows(latents_.rows(), inputs.rows));
      visit(
          workspace_.Forward(mlp_ensemble_.members[range.member].network.parameters.data(), block),
          range.first);
    }
  }

  // Writes the mean values and binary-output probabilities for each batch index.
  void PredictMean(ConstView inputs, View expected) {
    Forward(inputs, [&](ConstView outputs, Index first) {
      ComputeHeadMean(mlp_ensemble_.head, outputs, expected.Cols(first, outputs.cols));
    });
  }

 private:
  // Small enough for a layer's activations to stay in the L1 cache.
  static constexpr Index kMaxBlockSize = 64;

  struct Block {
    Index member;
    Index first;
    Index count;
  };

  const MlpEnsemble& mlp_ensemble_;
  std::vector<Block> blocks_;
  Matrix latents_;
  Matrix inputs_;
  MlpWorkspace workspace_;
};

}  // namespace kybern

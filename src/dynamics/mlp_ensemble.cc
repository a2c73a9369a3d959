#include "dynamics/mlp_ensemble.h"

namespace kybern {

void ValidateMlpEnsemble(const MlpEnsemble& mlp_ensemble, Index inputs, Index latent_count) {
  const MixtureDensityHead& head = mlp_ensemble.head;
  Require(
      head.component_count >= 0 && head.component_count <= MixtureDensityHead::kMaxComponentCount &&
          head.value_count >= 0 && head.value_count <= kMaxDimension &&
          (head.component_count > 0) == (head.value_count > 0) &&
          head.marked_component_count >= 0 && head.marked_component_count <= head.component_count &&
          head.binary_output_count >= 0 && head.binary_output_count <= kMaxDimension,
      "a mixture density head's modes, values or flags count is out of range");
  for (const Member& member : mlp_ensemble.members) {
    const Architecture& shape = member.network.shape;
    Require(
        shape.widths == mlp_ensemble.members.front().network.shape.widths &&
            shape.input_count() == member.latents.rows() + inputs &&
            mlp_ensemble.input_bounds.rows() == 2 && mlp_ensemble.input_bounds.cols() == inputs &&
            shape.output_count() == head.output_count() && member.latents.cols() == latent_count,
        "a network does not match its model");
  }
}

void WriteLatent(ConstView latents, const ModelSample& model_sample, View latent) {
  for (Index row = 0; row < latents.rows; ++row) {
    latent[row][0] = std::lerp(latents[row][model_sample.latent_index],
                               latents[row][model_sample.reference_latent_index],
                               -model_sample.extrapolation_factor);
  }
}

MlpEnsembleEvaluator::MlpEnsembleEvaluator(const MlpEnsemble& mlp_ensemble,
                                           const std::vector<ModelSample>& model_samples)
    : mlp_ensemble_(mlp_ensemble),
      latents_(mlp_ensemble.latent_size(), std::ssize(model_samples)),
      inputs_(mlp_ensemble.members.front().network.shape.input_count(),
              std::min(kMaxBlockSize, std::ssize(model_samples))),
      workspace_(mlp_ensemble.members.front().network.shape, inputs_.cols(),
                 MlpWorkspace::Use::kPredict) {
  for (Index batch_index = 0; batch_index < std::ssize(model_samples); ++batch_index) {
    const Index member = model_samples[batch_index].member % mlp_ensemble.size();
    WriteLatent(mlp_ensemble.members[member].latents, model_samples[batch_index],
                latents_.Cols(batch_index, 1));
    if (blocks_.empty() || blocks_.back().member != member ||
        blocks_.back().count == kMaxBlockSize) {
      blocks_.push_back({member, batch_index, 0});
    }
    ++blocks_.back().count;
  }
}

}  // namespace kybern

#include "dynamics/likelihood.h"

namespace kybern {
namespace {

// The expected error of the best latent for a new individual, in the targets' units.
constexpr float kMisspecificationError = 0.07F;

Index GetIndividual(const Examples& examples, Index example) {
  return examples.individual_count > 1 ? examples.origins[example].individual : 0;
}

}  // namespace

Floats Flatten(const Member& member) {
  Floats parameters = member.network.parameters;
  for (Index row = 0; row < member.latents.rows(); ++row) {
    parameters.insert(parameters.end(), member.latents[row],
                      member.latents[row] + member.latents.cols());
  }
  return parameters;
}

void Unflatten(const Floats& parameters, Member& member) {
  const Index weights = member.network.shape.parameter_count();
  std::copy_n(parameters.begin(), weights, member.network.parameters.begin());
  const Index latent_count = member.latents.cols();
  Copy({parameters.data() + weights, member.latents.rows(), latent_count, latent_count},
       member.latents);
}

Likelihood::Likelihood(const MlpEnsemble& mlp_ensemble, Index batch_size)
    : head_(mlp_ensemble.head),
      bounds_(mlp_ensemble.input_bounds),
      latent_size_(mlp_ensemble.latent_size()),
      weight_count_(mlp_ensemble.members.front().network.shape.parameter_count()),
      workspace_(mlp_ensemble.members.front().network.shape, batch_size, MlpWorkspace::Use::kTrain),
      inputs_(latent_size_ + bounds_.cols(), batch_size),
      targets_(head_.target_count(), batch_size),
      latent_gradient_(latent_size_, batch_size),
      individuals_(batch_size),
      losses_(batch_size) {}

void Likelihood::Gather(const Floats& parameters, const Examples& examples,
                        std::span<const Index> batch) {
  const Index count = std::ssize(batch);
  for (Index i = 0; i < count; ++i) individuals_[i] = GetIndividual(examples, batch[i]);
  for (Index row = 0; row < latent_size_; ++row) {
    const float* latents = &parameters[weight_count_ + row * examples.individual_count];
    for (Index i = 0; i < count; ++i) inputs_[row][i] = latents[individuals_[i]];
  }
  GatherColumns(examples.inputs, batch, inputs_.Rows(latent_size_, bounds_.cols()).Cols(0, count));
  GatherColumns(examples.targets, batch, targets_.Cols(0, count));
}

ConstView Likelihood::ComputeOutputs(const float* weights, Index count) {
  const View model_inputs = inputs_.Rows(latent_size_, bounds_.cols()).Cols(0, count);
  ClampRows(model_inputs, bounds_, model_inputs);
  return workspace_.Forward(weights, inputs_.Cols(0, count));
}

std::span<const float> Likelihood::Evaluate(const float* weights, Index count, bool with_gradient) {
  const ConstView outputs = ComputeOutputs(weights, count);
  ComputeHeadLoss(head_, outputs, targets_, losses_.data(),
                  with_gradient ? workspace_.output_gradient() : View{});
  if (with_gradient && head_.component_count == 1)
    ApplyBetaNllWeights(head_, outputs, workspace_.output_gradient());
  return std::span(losses_).first(count);
}

std::span<const float> Likelihood::Losses(const Floats& parameters, const Examples& examples,
                                          std::span<const Index> batch) {
  Gather(parameters, examples, batch);
  return Evaluate(parameters.data(), std::ssize(batch), false);
}

void Likelihood::Gradient(const Floats& parameters, const Examples& examples,
                          std::span<const Index> batch, Floats& gradient) {
  Gather(parameters, examples, batch);
  Evaluate(parameters.data(), std::ssize(batch), true);
  workspace_.Backward(parameters.data(), gradient.data(), latent_gradient_);
  std::fill(gradient.begin() + weight_count_, gradient.end(), 0.0F);
  for (Index row = 0; row < latent_size_; ++row) {
    float* latents = &gradient[weight_count_ + row * examples.individual_count];
    for (Index i = 0; i < std::ssize(batch); ++i)
      latents[individuals_[i]] += latent_gradient_[row][i];
  }
}

std::span<const float> Likelihood::LossesOverLatents(const Network& network, ConstView latents,
                                                     const Examples& examples, Index example) {
  Copy(latents, inputs_);
  for (Index i = 0; i < bounds_.cols(); ++i)
    Fill(inputs_.Rows(latent_size_ + i, 1), examples.inputs[example][i]);
  for (Index i = 0; i < targets_.rows(); ++i)
    Fill(targets_.Rows(i, 1), examples.targets[example][i]);
  if (head_.component_count != 1 || head_.binary_output_count > 0)
    return Evaluate(network.parameters.data(), latents.cols, false);

  // With a single Gaussian, all particles are weighted with the same predictive variance. Otherwise
  // the likelihood would favor latents that inflate the variance, regardless of their mean.
  const ConstView outputs = ComputeOutputs(network.parameters.data(), latents.cols);
  const std::span losses = std::span(losses_).first(latents.cols);
  std::ranges::fill(losses, 0.0F);
  for (Index v = 0; v < head_.value_count; ++v) {
    const float target = examples.targets[example][v];
    if (std::isnan(target)) continue;
    const auto scales = outputs.Row(head_.scale(0, v));
    const float variance =
        std::exp(2 * std::ranges::min(scales)) + kMisspecificationError * kMisspecificationError;
    const float* means = outputs[head_.mean(0, v)];
    for (Index k = 0; k < latents.cols; ++k)
      losses[k] += (target - means[k]) * (target - means[k]) / (2 * variance);
  }
  return losses;
}

}  // namespace kybern

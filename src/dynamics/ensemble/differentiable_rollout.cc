#include "dynamics/ensemble/differentiable_rollout.h"

#include <array>

namespace kybern {
namespace {

// The backward pass of the mixture's mean, whose result was `means`.
void BackpropagateMixtureMean(const MixtureDensityHead& head, ConstView outputs, ConstView means,
                              ConstView means_gradient, View output_gradient) {
  Fill(output_gradient, 0);
  for (Index batch_index = 0; batch_index < outputs.cols; ++batch_index) {
    std::array<float, MixtureDensityHead::kMaxComponentCount> weights{};
    float max_logit = outputs[0][batch_index];
    for (Index k = 1; k < head.component_count; ++k)
      max_logit = std::max(max_logit, outputs[k][batch_index]);
    float total = 0;
    // Clamped well above the subnormal numbers, on which arithmetic is slow.
    for (Index k = 0; k < head.component_count; ++k)
      total += weights[k] = std::exp(std::max(outputs[k][batch_index] - max_logit, -20.0F));
    for (Index k = 0; k < head.component_count; ++k) {
      for (Index v = 0; v < head.value_count; ++v) {
        const float mode_mean_gradient = weights[k] / total * means_gradient[v][batch_index];
        output_gradient[head.mean(k, v)][batch_index] = mode_mean_gradient;
        output_gradient[k][batch_index] +=
            mode_mean_gradient * (outputs[head.mean(k, v)][batch_index] - means[v][batch_index]);
      }
    }
  }
}

}  // namespace

DifferentiableRollout::DifferentiableRollout(const Encoder& encoder, const Ensemble& ensemble,
                                             Index latent_count, Index horizon)
    : encoder_(encoder),
      parts_(ensemble.parts()),
      bounds_(ensemble.common().bounds),
      latent_count_(latent_count),
      latent_size_(parts_.mlp_ensemble.latent_size()),
      weight_count_(parts_.mlp_ensemble.members.front().network.shape.parameter_count()),
      memory_(encoder.embedding.embedding_state_size(), kLanes),
      changes_(encoder.extractor.size(), kLanes) {
  const Architecture& shape = parts_.mlp_ensemble.members.front().network.shape;
  steps_.assign(horizon, {MlpWorkspace(shape, kLanes, MlpWorkspace::Use::kRecord),
                          Matrix(shape.input_count() - latent_size_, kLanes),
                          Matrix(shape.input_count(), kLanes), ConstView{}, changes_, changes_,
                          changes_, changes_});
}

void DifferentiableRollout::Forward(const Floats& parameters,
                                    std::span<const Start> initial_states) {
  const Embedding& embedding = encoder_.embedding;
  Step& first = steps_.front();
  tape_.clear();
  for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
    Copy({initial_states[batch_index].embedding_state, embedding.embedding_state_size(), 1, 1},
         memory_.Cols(batch_index, 1));
    for (Index row = 0; row < latent_size_; ++row)
      first.inputs[row][batch_index] = parameters[weight_count_ + row * latent_count_ +
                                                  initial_states[batch_index].latent_index];
  }
  for (Index step_index = 0; step_index < std::ssize(steps_); ++step_index) {
    Step& step = steps_[step_index];
    if (step_index > 0) Copy(first.inputs.Rows(0, latent_size_), step.inputs);
    const View control_input =
        step.model_inputs.Rows(embedding.state_size(), embedding.control_input_size());
    for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
      const EncodedEpisode& encoded = *initial_states[batch_index].encoded;
      Copy(
          encoded.control_inputs.Cols(
              std::min(initial_states[batch_index].step + step_index, encoded.step_count() - 1), 1),
          control_input.Cols(batch_index, 1));
    }
    embedding.FillMissing(memory_, control_input);
    embedding.procedures().project.Record(Embedding::MakeFrame(memory_, step.model_inputs), tape_);
    ClampRows(step.model_inputs, parts_.mlp_ensemble.input_bounds,
              step.inputs.Rows(latent_size_, step.model_inputs.rows()));
    step.outputs = step.workspace.Forward(parameters.data(), step.inputs);
    ComputeHeadMean(parts_.mlp_ensemble.head, step.outputs, step.residuals);
    DenseForward(parts_.linear, step.model_inputs, Activation::kNone, changes_);
    PredictFeatures(step, initial_states, step_index);
    embedding.procedures().step.Record(Embedding::MakeFrame(memory_, step.predicted, control_input),
                                       tape_);
  }
}

void DifferentiableRollout::PredictFeatures(Step& step, std::span<const Start> initial_states,
                                            Index step_index) {
  const ConstView present = encoder_.embedding.GetPresentFeatures(memory_);
  for (Index f = 0; f < changes_.rows(); ++f) {
    const bool is_angle = encoder_.extractor.is_angle(f);
    for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
      const float change =
          changes_[f][batch_index] + parts_.residual_units[f] * step.residuals[f][batch_index];
      const float unbounded = present[f][batch_index] + encoder_.change_units[f] * change;
      step.unbounded[f][batch_index] = is_angle ? WrapAngle(unbounded) : unbounded;
      step.predicted[f][batch_index] = is_angle
                                           ? step.unbounded[f][batch_index]
                                           : std::clamp(unbounded, bounds_[0][f], bounds_[1][f]);
      const EncodedEpisode& encoded = *initial_states[batch_index].encoded;
      const Index next_step = initial_states[batch_index].step + step_index + 1;
      const float error = next_step < encoded.step_count()
                              ? step.predicted[f][batch_index] - encoded.features[f][next_step]
                              : kMissing;
      step.errors[f][batch_index] = is_angle ? WrapAngle(error) : error;
    }
  }
}

void DifferentiableRollout::Backward(const Floats& parameters,
                                     std::span<const Start> initial_states, Floats& gradient) {
  const Embedding& embedding = encoder_.embedding;
  Matrix memory_gradient(embedding.embedding_state_size(), kLanes);
  Matrix feature_gradient = changes_;
  Matrix change_gradient = changes_;
  Matrix residual_gradient = changes_;
  Matrix input_gradient(latent_size_ + embedding.state_size(), kLanes);
  Matrix state_gradient(embedding.state_size(), kLanes);
  Matrix control_gradient(embedding.control_input_size(), kLanes);
  Floats weight_gradient(weight_count_);
  Floats mean_weight_gradient(weight_count_);
  MlpWorkspace backward(parts_.mlp_ensemble.members.front().network.shape, kLanes,
                        MlpWorkspace::Use::kTrain);
  const Index horizon = std::ssize(steps_);
  for (Index step_index = horizon - 1; step_index >= 0; --step_index) {
    Step& step = steps_[step_index];
    const ConstView next = step.predicted;
    Fill(feature_gradient, 0);
    embedding.procedures().step.Backpropagate(
        Embedding::MakeFrame(
            memory_, next,
            step.model_inputs.Rows(embedding.state_size(), embedding.control_input_size())),
        Embedding::MakeGradientFrame(memory_gradient, feature_gradient, control_gradient), tape_);
    for (Index f = 0; f < feature_gradient.rows(); ++f) {
      for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
        const bool is_clamped = next[f][batch_index] != step.unbounded[f][batch_index];
        const float unbounded_gradient =
            is_clamped ? 0 : feature_gradient[f][batch_index] + step.errors[f][batch_index];
        memory_gradient[f][batch_index] += unbounded_gradient;
        change_gradient[f][batch_index] = encoder_.change_units[f] * unbounded_gradient;
        residual_gradient[f][batch_index] =
            parts_.residual_units[f] * change_gradient[f][batch_index];
      }
    }
    BackpropagateMixtureMean(parts_.mlp_ensemble.head, step.outputs, step.residuals,
                             residual_gradient, backward.GetOutputGradient(step.workspace));
    backward.BackwardThrough(step.workspace, parameters.data(), weight_gradient.data(),
                             input_gradient);
    UpdateMovingAverage(weight_gradient, 1.0F / (horizon - step_index), mean_weight_gradient);
    for (Index row = 0; row < latent_size_; ++row) {
      for (Index batch_index = 0; batch_index < kLanes; ++batch_index)
        gradient[weight_count_ + row * latent_count_ + initial_states[batch_index].latent_index] +=
            input_gradient[row][batch_index];
    }
    if (step_index == 0) break;
    DenseBackward(parts_.linear, change_gradient, Activation::kNone, {}, state_gradient);
    for (Index row = 0; row < state_gradient.rows(); ++row) {
      const float* cause = step.model_inputs[row];
      const float* input = step.inputs[latent_size_ + row];
      const float* row_gradient = input_gradient[latent_size_ + row];
      float* to = state_gradient[row];
      for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
        const float passed = row_gradient[batch_index];
        to[batch_index] += cause[batch_index] == input[batch_index] ? passed : 0;
      }
    }
    embedding.procedures().project.Backpropagate(
        Embedding::MakeFrame(memory_, step.model_inputs),
        Embedding::MakeGradientFrame(memory_gradient, state_gradient), tape_);
  }
  for (Index i = 0; i < weight_count_; ++i) gradient[i] += horizon * mean_weight_gradient[i];
}

}  // namespace kybern

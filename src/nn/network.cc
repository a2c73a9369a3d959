#include "nn/network.h"

#include <utility>

#include "core/serial.h"

namespace kybern {

Index Architecture::GetOffset(Index layer) const {
  Index offset = 0;
  for (Index i = 0; i < layer; ++i) offset += (widths[i] + 1) * widths[i + 1];
  return offset;
}

Architecture MakeMlpArchitecture(Index inputs, const std::vector<Index>& hidden, Index outputs,
                                 Activation activation) {
  Architecture shape{{inputs}, activation};
  shape.widths.append_range(hidden);
  shape.widths.push_back(outputs);
  return shape;
}

Network InitializeNetwork(Architecture shape, Random& random, float output_gain) {
  Floats parameters(shape.parameter_count());
  for (Index layer = 0; layer < shape.layer_count(); ++layer) {
    const View weights = shape.GetWeights(parameters.data(), layer);
    const double gain = layer + 1 == shape.layer_count() ? output_gain : 1;
    const double scale = gain * std::sqrt((layer == 0 ? 1.0 : 2.0) / shape.widths[layer]);
    for (Index row = 0; row + 1 < weights.rows; ++row) {
      for (float& weight : weights.Row(row)) weight = scale * random.DrawNormal();
    }
  }
  return {std::move(shape), std::move(parameters)};
}

void to_json(Json& json, const Network& network) {
  json = {{"widths", network.shape.widths},
          {"activation", network.shape.activation == Activation::kRelu ? "relu" : "smooth"},
          {"parameters", network.parameters}};
}

void from_json(const Json& json, Network& network) {
  json.at("widths").get_to(network.shape.widths);
  Require(network.shape.layer_count() >= 1, "a network has no layers");
  for (const Index width : network.shape.widths)
    Require(width >= 1 && width <= kMaxDimension, "a layer's width is out of range");
  network.shape.activation =
      json.at("activation") == "relu" ? Activation::kRelu : Activation::kSmooth;
  json.at("parameters").get_to(network.parameters);
  Require(std::ssize(network.parameters) == network.shape.parameter_count(),
          "a network's parameters do not fit its shape");
}

MlpWorkspace::MlpWorkspace(Architecture shape, Index batch_size, Use use)
    : shape_(std::move(shape)) {
  for (Index layer = 0; layer < shape_.layer_count(); ++layer) {
    const Index width = shape_.widths[layer + 1];
    outputs_.emplace_back(width, batch_size);
    if (use == Use::kPredict) continue;
    if (shape_.activation == Activation::kSmooth) preactivations_.emplace_back(width, batch_size);
    if (use == Use::kRecord) continue;
    gradients_.emplace_back(width, batch_size);
    scratch_.resize(std::max(std::ssize(scratch_), PadToLanes(width) * PadToLanes(batch_size)));
  }
}

ConstView MlpWorkspace::Forward(const float* parameters, ConstView inputs) {
  inputs_ = inputs;
  ConstView x = inputs;
  for (Index layer = 0; layer < shape_.layer_count(); ++layer) {
    const View y = outputs_[layer].Cols(0, x.cols);
    DenseForward(shape_.GetWeights(parameters, layer), x,
                 layer + 1 == shape_.layer_count() ? Activation::kNone : shape_.activation, y,
                 preactivations_.empty() ? View{} : preactivations_[layer].Cols(0, x.cols));
    x = y;
  }
  return x;
}

void MlpWorkspace::BackwardThrough(const MlpWorkspace& recorded, const float* parameters,
                                   float* gradient, View input_gradient) {
  const Index batch_size = recorded.inputs_.cols;
  for (Index layer = shape_.layer_count() - 1; layer >= 0; --layer) {
    const ConstView dy = gradients_[layer].Cols(0, batch_size);
    const ConstView x =
        layer == 0 ? recorded.inputs_ : recorded.outputs_[layer - 1].Cols(0, batch_size);
    const ConstView weights = shape_.GetWeights(parameters, layer);
    if (gradient != nullptr)
      DenseGradient(x, dy, shape_.GetWeights(gradient, layer), scratch_.data());
    if (layer > 0) {
      DenseBackward(
          weights, dy, shape_.activation,
          preactivations_.empty() ? x : recorded.preactivations_[layer - 1].Cols(0, batch_size),
          gradients_[layer - 1].Cols(0, batch_size));
    } else if (input_gradient.rows > 0) {
      DenseBackward(weights, dy, Activation::kNone, {}, input_gradient.Cols(0, batch_size));
    }
  }
}

}  // namespace kybern

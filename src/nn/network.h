#pragma once

#include <vector>

#include "core/json.h"
#include "core/matrix.h"
#include "core/random.h"
#include "nn/dense_kernels.h"

namespace kybern {

// The shape of a multilayer perceptron. Its parameters are in one array, ordered by layer.
struct Architecture {
  // Inputs, each hidden layer, outputs.
  std::vector<Index> widths;
  Activation activation = Activation::kSmooth;

  Index layer_count() const { return std::ssize(widths) - 1; }
  Index input_count() const { return widths.front(); }
  Index output_count() const { return widths.back(); }
  // The index of the first parameter of `layer`; GetOffset(layer_count()) is the parameter count.
  Index GetOffset(Index layer) const;
  Index parameter_count() const { return GetOffset(layer_count()); }

  template <class T>
  BasicView<T> GetWeights(T* parameters, Index layer) const {
    return {parameters + GetOffset(layer), widths[layer] + 1, widths[layer + 1], widths[layer + 1]};
  }
};

Architecture MakeMlpArchitecture(Index inputs, const std::vector<Index>& hidden, Index outputs,
                                 Activation activation = Activation::kSmooth);

struct Network {
  Architecture shape;
  Floats parameters;
};

// He initialisation, with the last layer scaled by `output_gain`.
Network InitializeNetwork(Architecture shape, Random& random, float output_gain = 0.1F);

void to_json(Json& json, const Network& network);
void from_json(const Json& json, Network& network);

// The buffers to run any network of one shape on up to `batch_size` examples, with no allocation.
class MlpWorkspace {
 public:
  // kRecord stores the activations that another workspace needs for the backward pass.
  enum class Use { kPredict, kRecord, kTrain };

  MlpWorkspace(Architecture shape, Index batch_size, Use use);

  // The result is valid until the next call. `inputs` must remain valid until Backward.
  ConstView Forward(const float* parameters, ConstView inputs);

  // The buffer for the gradient with respect to the outputs of the last Forward.
  View output_gradient() { return GetOutputGradient(*this); }
  // Overwrites `gradient` unless it is null, and `input_gradient` with the gradient with respect to
  // as many leading inputs as it has rows.
  void Backward(const float* parameters, float* gradient, View input_gradient = {}) {
    BackwardThrough(*this, parameters, gradient, input_gradient);
  }

  // As output_gradient and Backward, for the last Forward of `recorded`. Many forward passes can
  // thus share one set of gradient buffers, which stays in the cache.
  View GetOutputGradient(const MlpWorkspace& recorded) {
    return gradients_.back().Cols(0, recorded.inputs_.cols);
  }
  void BackwardThrough(const MlpWorkspace& recorded, const float* parameters, float* gradient,
                       View input_gradient);

 private:
  Architecture shape_;
  ConstView inputs_;
  std::vector<Matrix> outputs_;
  // Stored only if Backward needs them.
  std::vector<Matrix> preactivations_;
  std::vector<Matrix> gradients_;
  Floats scratch_;
};

}  // namespace kybern

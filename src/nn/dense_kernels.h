// Matrix products for dense layers. Weights are (inputs + 1) x outputs, the last row being the
// biases; data has one column per example.
#pragma once

#include "core/matrix.h"

namespace kybern {

enum class Activation {
  kNone,
  kRelu,
  // x times a smoothstep gate over [-2, 2]: the shape of GELU, with no exponential to compute.
  kSmooth,
};

// y = activation(W'x + b). If `preactivations` is given, it receives W'x + b.
void DenseForward(ConstView weights, ConstView x, Activation activation, View y,
                  View preactivations = {});

// dx = (W dy) * activation'(preactivations), for as many leading rows of `weights` as dx has. For
// kRelu, the activated values may be passed as `preactivations`.
void DenseBackward(ConstView weights, ConstView dy, Activation activation, ConstView preactivations,
                   View dx);

// Overwrites `gradient`, which has the weights' shape. `scratch` must hold dy's transpose, with
// both sides padded to kLanes.
void DenseGradient(ConstView x, ConstView dy, View gradient, float* scratch);

// Column j of `to` becomes the leading entries of row `rows[j]` of `table`.
void GatherColumns(ConstView table, std::span<const Index> rows, View to);

}  // namespace kybern

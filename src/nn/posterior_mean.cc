#include "nn/posterior_mean.h"

#include <numeric>

#include "nn/posterior_kernels.h"

namespace kybern {

PosteriorMean::PosteriorMean(const WeightPosterior& posterior, Index draws)
    : posterior_(posterior) {
  for (const float log_scale : posterior.log_scales())
    variances_.push_back(std::exp(2 * log_scale));
  for (const Index width : posterior.shape.widths) units_.emplace_back(width, draws);
  squares_ = units_;
}

void PosteriorMean::Forward(ConstView inputs, Random& random, View outputs) {
  const Architecture& shape = posterior_.shape;
  for (Index col = 0; col < inputs.cols; ++col) {
    for (Index row = 0; row < inputs.rows; ++row) {
      Fill(units_[0].Rows(row, 1), inputs[row][col]);
      Fill(squares_[0].Rows(row, 1), inputs[row][col] * inputs[row][col]);
    }
    for (Index layer = 0; layer < shape.layer_count(); ++layer) {
      const View units = units_[layer + 1];
      DenseForward(shape.GetWeights(posterior_.parameters.data(), layer), units_[layer],
                   Activation::kNone, units);
      DenseForward(shape.GetWeights(variances_.data(), layer), squares_[layer], Activation::kNone,
                   squares_[layer + 1]);
      DrawUnits(random.DrawBits(),
                layer + 1 == shape.layer_count() ? Activation::kNone : shape.activation,
                std::span(units.data, units.rows * units.stride), squares_[layer + 1][0]);
    }
    for (Index row = 0; row < outputs.rows; ++row) {
      const auto draws = units_.back().Row(row);
      outputs[row][col] = std::reduce(draws.begin(), draws.end()) / draws.size();
    }
  }
}

}  // namespace kybern

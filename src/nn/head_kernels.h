// Output distributions of a network.
#pragma once

#include "core/matrix.h"

namespace kybern {

// A mixture density head (Bishop 1994): `component_count` diagonal Gaussians over `value_count`
// quantities, then `binary_output_count` Bernoulli outputs. The output rows are one logit per
// component; per component, the means and then the raw log scales; and one logit per binary output.
// The targets are the values and then the binary outputs.
struct MixtureDensityHead {
  static constexpr Index kMaxComponentCount = 8;

  Index component_count = 0;
  Index value_count = 0;
  Index binary_output_count = 0;
  // If nonzero, an extra target selects the components that may explain the values: 1 for this many
  // of the last, 0 for the others, kMissing for all. Marked events get dedicated components.
  Index marked_component_count = 0;

  Index target_count() const {
    return value_count + binary_output_count + static_cast<Index>(marked_component_count > 0);
  }
  Index output_count() const { return first_binary_output() + binary_output_count; }
  Index mean(Index component, Index value) const {
    return component_count + 2 * component * value_count + value;
  }
  Index scale(Index component, Index value) const { return mean(component, value) + value_count; }
  Index first_binary_output() const { return component_count * (1 + 2 * value_count); }
};

// Each column's negative log-likelihood, without the Gaussian constant or missing targets. If
// `gradient` is given, it receives the gradient with respect to `outputs`.
void ComputeHeadLoss(const MixtureDensityHead& head, ConstView outputs, ConstView targets,
                     float* losses, View gradient = {});

// Beta-NLL with beta = 0.5 (Seitzer et al. 2022), for one component: scales each column's gradient
// by its predicted standard deviation relative to the batch mean. The optimum is unchanged, but the
// mean is no longer underfitted where its error is large.
void ApplyBetaNllWeights(const MixtureDensityHead& head, ConstView outputs, View gradient);

// Draws the values, given one uniform per column and one standard normal per value and column.
void SampleHead(const MixtureDensityHead& head, ConstView outputs, const float* uniforms,
                ConstView normals, View values);

// Writes the mixture mean and then, if `expected` has rows for them, the binary probabilities.
void ComputeHeadMean(const MixtureDensityHead& head, ConstView outputs, View expected);

}  // namespace kybern

#pragma once

#include "dynamics/neighbors/neighbors.h"

namespace kybern {

struct NeighborFit {
  NeighborModel model;
  // The maximum relative error between simulation and data, over each label's fraction, length and
  // interval. Without events: over the first component's mean, deviation and increments.
  double error = kMissing;
  // The mean number of steps for which a rollout follows consecutive recorded points.
  double follow_steps = 0;
  // Whether simulated events match the data only after each label's EventPostprocessor.
  bool is_postprocessed = false;
  // The multiple of the interictal template that a pulse adds, if there were pulses to fit it to.
  std::optional<double> gain;
};

NeighborFit FitNeighborModel(const Dataset& dataset, const Encoder& encoder,
                             const FitOptions& options, const Random& random);

// Sets `fit.model.noise` to `fixed_noise` or calibrates it, and measures the simulation error.
void CalibrateNeighborNoise(const Dataset& dataset, std::optional<double> fixed_noise,
                            const Random& random, NeighborFit& fit);

// Sets `fit.model.stimulus_offset`, with its gain fitted to the `stimulated` episodes.
void FitInterictalStimulus(const Encoder& encoder, const std::vector<EncodedEpisode>& stimulated,
                           const Random& random, NeighborFit& fit);

}  // namespace kybern

#pragma once

#include "dynamics/likelihood.h"

namespace kybern {

// The held-out performance of a small, briefly trained MLP.
struct Probe {
  // One column per example.
  Matrix predicted;
  Matrix actual;
  // The squared error, as a fraction of the targets' variance.
  double unexplained = 1;
  double loss = 0;
};

Probe RunProbe(const Examples& examples, const MixtureDensityHead& head, const Random& random);

}  // namespace kybern

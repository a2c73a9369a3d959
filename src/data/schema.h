#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "core/matrix.h"

namespace kybern {

struct Quantity {
  std::string name;
  std::string unit;
  bool angle = false;
  // Subtracted in double precision before a value becomes a float: every float sample of this
  // quantity is relative to it. Zero unless float32 would lose resolution.
  double offset = 0;
};

struct ActionSpec {
  std::string name;
  std::string unit;
  // The values of a discrete action, ascending. Empty for a continuous one.
  std::vector<float> levels;
  // The name of each level, if the files use names.
  std::vector<std::string> level_names;
  float low = 0;
  float high = 0;

  bool discrete() const { return !levels.empty(); }
  // A 0/1 action.
  bool pulse() const { return levels.size() == 2 && levels[0] == 0 && levels[1] == 1; }
};

// The quantities of a system and its timing: what a Dataset, a model and a policy must agree on.
struct Schema {
  std::vector<Quantity> observations;
  std::vector<ActionSpec> actions;
  std::vector<Quantity> inputs;
  std::vector<Quantity> covariates;
  std::vector<std::string> labels;
  bool has_reward = false;
  // Some episode ended by termination.
  bool has_terminal = false;
  double rate_hz = 1;
  double step_s = 1;

  // Rounded to an integer if it is one within the precision of the logged times.
  double samples_per_step() const {
    const double samples = step_s * rate_hz;
    return std::abs(samples - std::round(samples)) < 1e-5 * samples ? std::round(samples) : samples;
  }
  // Step k holds the samples in [GetFirstSample(k), GetFirstSample(k + 1)).
  Index GetFirstSample(Index step) const {
    return static_cast<Index>(std::ceil(static_cast<double>(step) * samples_per_step() - 1e-6));
  }
};

}  // namespace kybern

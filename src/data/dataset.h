#pragma once

#include <string>
#include <vector>

#include "core/matrix.h"
#include "data/schema.h"
#include "kybern/description.h"

namespace kybern {

enum class Ending { kTimeOut, kTerminated, kGap };

// A contiguous part of one individual's data. Step k is a window of samples. Its action is chosen
// after the window's last sample, and first affects step k + 1, so a transition is (step k, action
// k, reward k) -> step k + 1. Unknown values are kMissing, as the last action and reward may be.
struct Episode {
  Index individual = 0;
  // The file path, for messages.
  std::string source;
  // Time of the first sample, on the file's clock.
  double start_s = 0;
  // Observations x samples, on one grid at Schema::rate_hz; only whole steps.
  Matrix samples;
  // Actions x steps, in the file's units. A discrete action holds one of its levels.
  Matrix actions;
  // Inputs x steps: the value that acts over the same rows as the step's action. It is held over
  // empty cells, and kMissing before the first.
  Matrix inputs;
  // Labels x steps: 0 or 1.
  Matrix labels;
  // 1 x steps.
  Matrix rewards;
  // With kTerminated, the transition into the last step ended the episode. If the file has no row
  // for that outcome, the last step still exists, with missing samples.
  Ending ending = Ending::kTimeOut;

  Index step_count() const { return rewards.cols(); }
};

struct Individual {
  std::string name;
  std::vector<float> covariates;
};

// The Description stored with a model, with all inferred fields filled in. Its `events` and
// `labelled` are specific to the recordings, and are reused only for files in `file_names`.
struct LoadConfig {
  Description description;
  std::vector<std::string> file_names;
};

struct Dataset {
  Schema schema;
  LoadConfig load_config;
  std::vector<Individual> individuals;
  std::vector<Episode> episodes;
};

}  // namespace kybern

// The stages of the state embedding. A stage is one function, which declares its memory and outputs
// and adds its operations to three procedures. The live controller, batched rollouts, gradients and
// both exports all run those procedures.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "features/feature_extractor.h"
#include "graph/procedure.h"

namespace kybern {

// How much history a state holds. Times are in steps.
struct EmbeddingConfig {
  // Features of this many steps, the present one included.
  Index delays = 1;
  // Actions and inputs of this many past steps.
  Index control_input_delays = 0;
  // Time constants of exponential moving averages of the features, their magnitudes, the actions
  // and the inputs.
  std::vector<float> averages;
  // If false, the averages of the actions and inputs are omitted.
  bool averages_control_inputs = true;
  // If not empty, the delays reach the state only as `components` times the features at these lags:
  // the spectral embedding of Bush et al. 2009.
  std::vector<Index> taps;
  Matrix components;
};

// Describes one element of the state.
struct StateRow {
  enum class Kind : std::uint8_t {
    kPresent,
    kChange,
    kComponent,
    kPastControlInput,
    kAverage,
    kSincePulse,
    kCovariate
  };

  Kind kind;
  std::string name;
  // The lookback, in steps.
  float lookback_steps = 0;
  // Whether it is made of the history of an action or input, and of which.
  bool is_control_input = false;
  Index source = 0;
};

// One row of the control input vector: a scaled action or input, or the indicator of one level.
struct ControlInputSpec {
  enum class Kind : std::uint8_t { kScaled, kPulse, kLevel };

  Kind kind;
  std::string name;
  // Indexes the actions and then the inputs.
  Index source;
  // The value that an indicator stands for.
  float level;
  // The encoded value while nothing acts.
  float idle_value;

  // The factor on the previous value that replaces a missing one: a missing pulse is none.
  float hold_factor() const { return kind == Kind::kPulse ? 0 : 1; }
};

struct StageBuilder {
  // The buffers of the three procedures.
  static constexpr int kMemoryBuffer = 1;
  static constexpr int kFeatureBuffer = 2;
  static constexpr int kStateBuffer = 2;
  static constexpr int kControlBuffer = 3;
  static constexpr int kCovariateBuffer = 3;

  const Schema& schema;
  const FeatureExtractor& extractor;
  const EmbeddingConfig& config;
  const std::vector<ControlInputSpec>& control_specs;
  const std::vector<Scaler>& covariate_scalers;

  // Sets the memory from an episode's first features and its covariates.
  Procedure reset = {};
  // Updates the memory from a step's control inputs and the features that followed.
  Procedure step = {};
  // Computes the unscaled state from the memory.
  Procedure project = {};

  // In the memory: the newest features and control inputs, with missing values filled in, and the
  // scaled covariates.
  Rows newest_features = {};
  Rows newest_controls = {};
  Rows covariates = {};
  // Run after all stages, for memory that must follow theirs.
  std::vector<std::function<void()>> deferred = {};

  Index embedding_state_size = 0;
  std::vector<StateRow> state_rows = {};
  // For each element of the state, the memory row that it copies, or -1 if `project` computes it.
  std::vector<Index> source_rows = {};

  Rows AddMemory(Index size) {
    return Rows::MakeRange(kMemoryBuffer, (embedding_state_size += size) - size, size);
  }
  // Adds an element to the state: a copy of `memory_row`, or else the returned row, for `project`
  // to set.
  Rows AddOutput(StateRow description, const Rows& memory_row = {});
};

using FeatureStage = std::function<void(StageBuilder&)>;

// The built-in stages, in the order of their memory and outputs.
std::vector<FeatureStage> GetFeatureStages();

}  // namespace kybern

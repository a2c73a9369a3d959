#pragma once

#include "core/matrix.h"

namespace kybern {

// The result of the last Reset or Step, with one column or element per batch index.
struct StepResult {
  // A simulator gives the step's samples, channel after channel. A model gives the state.
  Matrix observations;
  // A simulator gives 0 or 1 for each sample, label after label. A model gives probabilities.
  Matrix labels;
  Floats rewards;
  // The probability that the step terminated the episode. The caller handles truncation.
  Floats terminals;
};

// A vectorized environment: a batch of rollouts that step together. Simulators and learned models
// both implement it.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual void Reset(Index batch_index) = 0;
  // `actions` is actions x batch size, in the units of the logs.
  virtual void Step(ConstView actions) = 0;

  // The scaled features of the last step, where the observations are states built from them.
  virtual ConstView features() const { return {}; }

  Index batch_size() const { return std::ssize(step_result_.rewards); }
  const StepResult& step_result() const { return step_result_; }
  void ResetAll() {
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) Reset(batch_index);
  }

 protected:
  Environment(Index observations, Index labels, Index batch_size)
      : step_result_{Matrix(observations, batch_size), Matrix(labels, batch_size),
                     Floats(batch_size), Floats(batch_size)} {}

  StepResult step_result_;
};

}  // namespace kybern

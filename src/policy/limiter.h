// The limits on actions: range, rate of change, pulse gap, windowed totals, first action, and the
// guard outside the training range.
#pragma once

#include "graph/procedure.h"
#include "policy/limits.h"

namespace kybern {

// The training range of `feature`, widened by 0.1% so that a natural bound, such as a cosine's, is
// not taken for an excursion.
std::pair<float, float> GetGuardedRange(const Feature& feature);

// Declares the limits' state in a Program, and defines their procedures. Buffer 1 of each holds the
// actions or, for `observe`, the scaled features.
struct LimiterProgram {
  // The range guard needs `extractor`, and is omitted if that is null.
  LimiterProgram(Program& program, const Schema& schema, const Limits& limits,
                 const FeatureExtractor* extractor);

  // Updates the range guard. An action whose effect has a known sign may not move from its fallback
  // value in the outward direction, until the feature is back within the 5th to 95th percentiles of
  // the training data (hysteresis). One of unknown sign takes its fallback value while the feature
  // is outside the range.
  Procedure observe;
  // Projects the actions on the feasible set, which is never empty: an action is allowed only if
  // the totals can still be kept while it ramps down at the limit on change.
  Procedure clamp;
  // Counts the applied actions, and advances a step.
  Procedure record;

  // Zero while the next action is an episode's first.
  Rows is_started;
  // Per feature: -1 or 1 from when it goes below or above the range until its release, or else 0.
  Rows sides;
  // Set by `observe`: a feature is outside the range.
  Rows any_outside;
  // Set by `clamp`, per action: the most that the totals and the gap allow, and the fallback value
  // reduced to that.
  Rows ceilings;
  Rows fallbacks;
  // After this many steps, no limit depends on an earlier action.
  Index memory_step_count = 0;
};

// Runs a LimiterProgram on a batch of rollouts. Only the constructor allocates.
class Limiter {
 public:
  Limiter(const Schema& schema, const Limits& limits, Index batch_size,
          const FeatureExtractor* extractor = nullptr)
      : definition_(program_, schema, limits, extractor), state_(program_, batch_size) {}

  void Observe(ConstView features) { definition_.observe.Run(state_.Bind(BindInput(features))); }
  void Clamp(View actions) { definition_.clamp.Run(state_.Bind(actions)); }
  void Record(ConstView actions) { definition_.record.Run(state_.Bind(BindInput(actions))); }
  // Resets one rollout. A real controller's counters outlast an episode, so it never does this.
  void Clear(Index batch_index) { state_.Reset(batch_index); }
  // Per rollout, as LimiterProgram::any_outside.
  const float* GetOutsideFlags() { return definition_.any_outside.GetRow(state_.Bind(), 0); }

 private:
  Program program_;
  LimiterProgram definition_;
  ProgramState state_;
};

}  // namespace kybern

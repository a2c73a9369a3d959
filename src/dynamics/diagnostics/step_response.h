// Step responses of a fitted model, and the checks on their signs that precede policy learning.
#pragma once

#include "dynamics/model.h"

namespace kybern {

// Returns `a` - `b`, wrapped to the shorter arc if `channel` is an angle.
inline float LevelDifference(const Encoder& encoder, Index channel, float a, float b) {
  return encoder.extractor.is_angle(channel) ? WrapAngle(a - b) : a - b;
}

// The difference between rollouts with an action held at its high and at its low quantile, from
// logged states. Other actions are held at their medians, and inputs at their last values.
struct StepResponse {
  // Per member: channels x steps, in the files' units.
  std::vector<Matrix> members;

  // Returns the mean over members and steps. Its sign is the direction of the effect.
  double Mean(Index channel) const;
};

StepResponse ComputeStepResponse(const FittedModel& model, Index action);

// The direction in which a higher action moves a feature.
enum class EffectSign : std::uint8_t { kNone, kPositive, kNegative, kUnknown };
// Indexed by action, then by feature.
using EffectSigns = std::vector<std::vector<EffectSign>>;

// The sign on which the model's members and logged states agree. An entry of `expect`, as in
// RequireExpectedEffects, overrides it.
EffectSigns EstimateEffectSigns(const FittedModel& model, const std::vector<std::string>& expect);

// Sets `failure_reason` for each action whose predicted effect has the sign of its feedback
// correlation. Confounding by indication biases the estimate towards that sign, so only an effect
// of the opposite sign can be trusted.
void CheckConfounding(FittedModel& model);

// Each entry of `expect` is OBSERVATION:ACTION:up|down. Throws InputError if the mean step response
// has the opposite sign, or if a required direction is missing. Warns if only some members agree.
void RequireExpectedEffects(const FittedModel& model, const std::vector<std::string>& expect,
                            const Context& context);

}  // namespace kybern

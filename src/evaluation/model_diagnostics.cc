#include "evaluation/model_diagnostics.h"

#include "core/error.h"
#include "dynamics/diagnostics/step_response.h"

namespace kybern {
namespace {

ActionEffect ComputeActionEffect(const FittedModel& model, Index action) {
  const Schema& schema = model.schema();
  const IdentifiabilityResult& identifiability = model.identifiability[action];
  const StepResponse response = ComputeStepResponse(model, action);
  ActionEffect effect;
  effect.explained_by_own_past = std::max(0.0, 1 - identifiability.unexplained_by_history);
  effect.explained_by_state = std::max(0.0, 1 - identifiability.unexplained_by_state);
  effect.failure_reason = identifiability.failure_reason;
  effect.low = identifiability.action_quantiles.front();
  effect.high = identifiability.action_quantiles.back();
  effect.duration_s = static_cast<double>(response.members.front().cols()) * schema.step_s;
  for (Index c = 0; c < std::ssize(schema.observations); ++c) {
    const std::string& name = schema.observations[c].name;
    if (c < std::ssize(identifiability.feedback_correlations) &&
        identifiability.feedback_correlations[c] != 0)
      effect.feedback_correlations[name] = identifiability.feedback_correlations[c];
    effect.mean_response[name] = response.Mean(c);
    for (const Matrix& member : response.members)
      effect.member_responses[name].emplace_back(std::from_range, member.Row(c));
  }
  return effect;
}

}  // namespace

ModelDiagnostics RunModelDiagnostics(const FittedModel& model, const Dataset& dataset,
                                     const ValidateOptions& options, const Context& context) {
  if (options.adapt_s && !options.leave_one_out)
    ThrowInputError(
        "--adapt-on applies only with --leave-one-out. Add that, or use `kybern adapt`.");
  ModelDiagnostics result{CheckIntervals(model, dataset, options, context), {}, {}};
  for (Index action = 0; action < std::ssize(model.identifiability); ++action)
    result.actions[model.schema().actions[action].name] = ComputeActionEffect(model, action);
  if (options.leave_one_out)
    result.leave_one_out = RunLeaveOneOut(model, dataset, options, context);
  return result;
}

}  // namespace kybern

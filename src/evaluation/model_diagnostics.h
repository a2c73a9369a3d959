#pragma once

#include "evaluation/leave_one_out.h"

namespace kybern {

// The identifiability of one action's effect, and the step response that the model predicts.
struct ActionEffect {
  // The fractions of the action's variance explained by its own past, and by the state.
  double explained_by_own_past = kMissing;
  double explained_by_state = kMissing;
  // The significant partial correlations of the action with each channel.
  NamedValues<double> feedback_correlations;
  // Why no policy can be learned for this action; empty if one can.
  std::string failure_reason;
  // The action is held at `high` instead of `low` for `duration_s`.
  double low = kMissing;
  double high = kMissing;
  double duration_s = kMissing;
  // By channel: the mean response, and the response by member and step.
  NamedValues<double> mean_response;
  NamedValues<std::vector<std::vector<double>>> member_responses;
};
KYBERN_RESULT_FIELDS(ActionEffect, explained_by_own_past, explained_by_state,
                     ("follows", feedback_correlations), ("objection", failure_reason),
                     ("from", low), ("to", high), ("over_s", duration_s), mean_response)

struct ModelDiagnostics {
  // By channel.
  NamedValues<CalibrationResult> intervals;
  NamedValues<ActionEffect> actions;
  std::optional<LeaveOneOutResult> leave_one_out;
};
KYBERN_RESULT_FIELDS(ModelDiagnostics, intervals, actions, leave_one_out)

ModelDiagnostics RunModelDiagnostics(const FittedModel& model, const Dataset& dataset,
                                     const ValidateOptions& options, const Context& context);

}  // namespace kybern

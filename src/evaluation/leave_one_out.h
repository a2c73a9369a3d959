#pragma once

#include "evaluation/intervals.h"

namespace kybern {

// RMSE by method, then by channel.
using MethodErrors = NamedValues<NamedValues<double>>;

struct LeaveOneOutErrors {
  MethodErrors free_run_rmse;
  // Set if a horizon was given.
  std::optional<MethodErrors> at_horizon;
};
KYBERN_RESULT_FIELDS(LeaveOneOutErrors, free_run_rmse, at_horizon)

struct IndividualErrors : LeaveOneOutErrors {
  std::string name;
};
KYBERN_RESULT_FIELDS(IndividualErrors, name, KYBERN_BASE(LeaveOneOutErrors))

// The errors pooled over all scored individuals, and those of each.
struct LeaveOneOutResult : LeaveOneOutErrors {
  NamedValues<CalibrationResult> intervals;
  Nullable<double> adapt_s;
  std::vector<IndividualErrors> individuals;
  // The first channel of the first of `individuals`, and its calibrated interval multiplier.
  ForecastPlot plot;
  double plot_multiplier = kMissing;
};
KYBERN_RESULT_FIELDS(LeaveOneOutResult, KYBERN_BASE(LeaveOneOutErrors), intervals, adapt_s,
                     individuals)

// Leave-one-individual-out cross-validation. Each fold fits the other individuals with the settings
// of `model`, adapts on the individual's first part, and forecasts its remainder. Simpler baselines
// forecast the same remainder.
LeaveOneOutResult RunLeaveOneOut(const FittedModel& model, const Dataset& dataset,
                                 const ValidateOptions& options, const Context& context);

}  // namespace kybern

#pragma once

#include "evaluation/forecast.h"

namespace kybern {

// Per channel, in the files' units: the RMSE of the model's mean rollout and of the persistence
// baseline.
struct ForecastErrors {
  NamedValues<double> free_run_rmse;
  NamedValues<double> hold_last_rmse;
};
KYBERN_RESULT_FIELDS(ForecastErrors, free_run_rmse, hold_last_rmse)

struct ForecastResult : ForecastErrors {
  NamedValues<std::string> units;
  // The errors at the last step of each window. Set if a horizon was given.
  std::optional<ForecastErrors> at_horizon;
  std::vector<ForecastPlot> plots;
};
KYBERN_RESULT_FIELDS(ForecastResult, units, KYBERN_BASE(ForecastErrors), at_horizon)

ForecastResult EvaluateFreeRun(const FittedModel& model, const Dataset& dataset,
                               const std::vector<EncodedEpisode>& encoded_episodes,
                               const ValidateOptions& options, const Context& context);

}  // namespace kybern

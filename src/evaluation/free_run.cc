#include "evaluation/free_run.h"

#include "core/progress.h"

namespace kybern {
namespace {

constexpr Index kPlottedChannels = 4;

}  // namespace

ForecastResult EvaluateFreeRun(const FittedModel& model, const Dataset& dataset,
                               const std::vector<EncodedEpisode>& encoded_episodes,
                               const ValidateOptions& options, const Context& context) {
  const Schema& schema = dataset.schema;
  const ForecastTiming timing(schema, options);
  std::vector<ForecastWindow> windows;
  for (const EncodedEpisode& encoded : encoded_episodes) timing.AppendWindows(encoded, 0, windows);
  if (windows.empty())
    Warn(context,
         "No episode is longer than the warm-up, so there is no free run. Lower --warmup.");
  const auto forecasts = ForecastByModel(model, windows, false, context);
  const auto persistence = ForecastByPersistence(model.encoder, windows);

  ForecastResult result;
  if (options.horizon_s) result.at_horizon = ForecastErrors();
  for (Index channel = 0; channel < std::ssize(schema.observations); ++channel) {
    const std::string& name = schema.observations[channel].name;
    result.units[name] = schema.observations[channel].unit;
    result.free_run_rmse[name] = ComputeRmse(forecasts, channel);
    result.hold_last_rmse[name] = ComputeRmse(persistence, channel);
    if (result.at_horizon) {
      result.at_horizon->free_run_rmse[name] = ComputeRmse(forecasts, channel, timing.horizon);
      result.at_horizon->hold_last_rmse[name] = ComputeRmse(persistence, channel, timing.horizon);
    }
    if (channel < kPlottedChannels && !windows.empty())
      result.plots.push_back(MakeForecastPlot(schema, forecasts, channel));
  }
  return result;
}

}  // namespace kybern

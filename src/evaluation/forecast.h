// Multi-step forecasts of segments of a recording, from the preceding state and the logged actions
// and inputs.
#pragma once

#include "dynamics/model.h"

namespace kybern {

// The `step_count` steps of an episode after step `first`.
struct ForecastWindow {
  const EncodedEpisode* encoded;
  Index first;
  Index step_count;
};

// ValidateOptions' warm-up and horizon, in steps.
struct ForecastTiming {
  ForecastTiming(const Schema& schema, const ValidateOptions& options);

  // Appends windows that cover `encoded` after the warm-up and after its first `known_steps`.
  void AppendWindows(const EncodedEpisode& encoded, Index known_steps,
                     std::vector<ForecastWindow>& windows) const;

  Index warmup;
  Index horizon;
};

// Matrices are channels x steps, in the files' units.
struct WindowForecast {
  ForecastWindow window;
  // The forecast minus the recording; kMissing where nothing was recorded.
  Matrix errors;
  Matrix mean;
  // Across the rollouts.
  Matrix standard_deviation = {};
};

// Averages rollouts of every member with several latents. `noisy` enables process noise.
std::vector<WindowForecast> ForecastByModel(const FittedModel& model,
                                            const std::vector<ForecastWindow>& windows, bool noisy,
                                            const Context& context);
// The persistence baseline: repeats the last observed value.
std::vector<WindowForecast> ForecastByPersistence(const Encoder& encoder,
                                                  const std::vector<ForecastWindow>& windows);
// Returns the forecast `mean` with its errors against the recording.
WindowForecast ScoreForecast(const Encoder& encoder, const ForecastWindow& window, Matrix mean);

// The RMSE over all steps, or over those exactly `ahead` steps after the start of their window. NaN
// if there are none.
double ComputeRmse(const std::vector<WindowForecast>& forecasts, Index channel,
                   std::optional<Index> ahead = {});

// The forecasts of one channel at the start of the first episode.
struct ForecastPlot {
  Quantity channel;
  std::vector<double> time_s, recorded, predicted, standard_deviation;
};

ForecastPlot MakeForecastPlot(const Schema& schema, const std::vector<WindowForecast>& forecasts,
                              Index channel);

}  // namespace kybern

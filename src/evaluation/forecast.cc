#include "evaluation/forecast.h"

#include "core/error.h"
#include "dynamics/diagnostics/step_response.h"
#include "dynamics/free_run.h"

namespace kybern {
namespace {

constexpr Index kMaxLatentCount = 8;
constexpr Index kMinNoisyRolloutCount = 48;
constexpr Index kPlottedPoints = 1200;

float GetRecordedValue(const Encoder& encoder, const EncodedEpisode& encoded, Index channel,
                       Index step) {
  return encoder.extractor.features[channel].scaler.InverseTransform(
      encoded.features[channel][step]);
}

WindowForecast SummarizeRollouts(const Encoder& encoder, const ForecastWindow& window,
                                 std::span<const Matrix> rollouts) {
  Matrix mean = rollouts.front();
  Matrix standard_deviation = mean;
  for (Index channel = 0; channel < mean.rows(); ++channel) {
    for (Index i = 0; i < window.step_count; ++i) {
      // Offsets from the first rollout average correctly when angles straddle the wrap-around.
      Moments offsets;
      for (const Matrix& rollout : rollouts)
        offsets.Add(LevelDifference(encoder, channel, rollout[channel][i], mean[channel][i]));
      mean[channel][i] += offsets.mean();
      standard_deviation[channel][i] = offsets.standard_deviation();
    }
  }
  WindowForecast forecast = ScoreForecast(encoder, window, std::move(mean));
  forecast.standard_deviation = std::move(standard_deviation);
  return forecast;
}

}  // namespace

ForecastTiming::ForecastTiming(const Schema& schema, const ValidateOptions& options) {
  RequireWithin("--warmup", options.warmup_samples, 0, 1e9);
  RequireWithin("--horizon", options.horizon_s.value_or(schema.step_s), schema.step_s, 1e15);
  warmup = std::max<Index>(1, std::ceil(options.warmup_samples / schema.samples_per_step() - 1e-6));
  horizon = std::llround(std::min(1e15, options.horizon_s.value_or(1e300) / schema.step_s));
}

void ForecastTiming::AppendWindows(const EncodedEpisode& encoded, Index known_steps,
                                   std::vector<ForecastWindow>& windows) const {
  for (Index first = std::max(warmup, known_steps) - 1; first + 1 < encoded.step_count();
       first += horizon) {
    windows.push_back({&encoded, first, std::min(horizon, encoded.step_count() - 1 - first)});
  }
}

WindowForecast ScoreForecast(const Encoder& encoder, const ForecastWindow& window, Matrix mean) {
  Matrix errors = mean;
  for (Index c = 0; c < mean.rows(); ++c) {
    for (Index i = 0; i < window.step_count; ++i) {
      errors[c][i] =
          LevelDifference(encoder, c, mean[c][i],
                          GetRecordedValue(encoder, *window.encoded, c, window.first + 1 + i));
    }
  }
  return {window, std::move(errors), std::move(mean)};
}

std::vector<WindowForecast> ForecastByModel(const FittedModel& model,
                                            const std::vector<ForecastWindow>& windows, bool noisy,
                                            const Context& context) {
  const Index members = model.dynamics->member_count();
  std::vector<ModelReplay> replays;
  std::vector<Matrix> rollouts;
  std::vector<Index> counts;
  for (const ForecastWindow& window : windows) {
    const std::vector<Index> latent_indices =
        model.GetLatentIndices(window.encoded->individual->name);
    const Index rollouts_per_member =
        std::max(std::min(std::ssize(latent_indices), kMaxLatentCount),
                 noisy ? (kMinNoisyRolloutCount + members - 1) / members : 1);
    for (const ModelSample& model_sample : model.AssignModelSamples(
             counts.emplace_back(members * rollouts_per_member), latent_indices)) {
      replays.push_back({window.encoded, window.first, window.step_count, model_sample});
      rollouts.emplace_back(std::ssize(model.schema().observations), window.step_count);
    }
  }
  RunReplays(model, replays, noisy, context, noisy ? "Drawing intervals" : "Running the model free",
             [&](Index index, Index completed_count, const ModelEnvironment& environment,
                 Index batch_index) {
               Copy(environment.levels().Cols(batch_index, 1),
                    rollouts[index].Cols(completed_count - 1, 1));
             });
  std::vector<WindowForecast> forecasts;
  for (Index w = 0, first = 0; w < std::ssize(windows); first += counts[w++]) {
    forecasts.push_back(SummarizeRollouts(model.encoder, windows[w],
                                          std::span(rollouts).subspan(first, counts[w])));
  }
  return forecasts;
}

std::vector<WindowForecast> ForecastByPersistence(const Encoder& encoder,
                                                  const std::vector<ForecastWindow>& windows) {
  std::vector<WindowForecast> forecasts;
  for (const ForecastWindow& window : windows) {
    Matrix persistence(std::ssize(encoder.schema.observations), window.step_count);
    for (Index channel = 0; channel < persistence.rows(); ++channel) {
      Index step = window.first;
      while (step > 0 && std::isnan(window.encoded->features[channel][step])) --step;
      Fill(persistence.Rows(channel, 1), GetRecordedValue(encoder, *window.encoded, channel, step));
    }
    forecasts.push_back(ScoreForecast(encoder, window, std::move(persistence)));
  }
  return forecasts;
}

double ComputeRmse(const std::vector<WindowForecast>& forecasts, Index channel,
                   std::optional<Index> ahead) {
  Moments squares;
  for (const WindowForecast& forecast : forecasts) {
    for (Index i = 0; i < forecast.window.step_count; ++i) {
      if (!ahead || i + 1 == *ahead) squares.Add(std::pow(forecast.errors[channel][i], 2.0));
    }
  }
  return squares.count() > 0 ? std::sqrt(squares.mean()) : kMissing;
}

ForecastPlot MakeForecastPlot(const Schema& schema, const std::vector<WindowForecast>& forecasts,
                              Index channel) {
  ForecastPlot plot;
  plot.channel = schema.observations[channel];
  const double offset = schema.observations[channel].offset;
  Index points = 0;
  for (const WindowForecast& forecast : forecasts) {
    const ForecastWindow& window = forecast.window;
    if (window.encoded != forecasts.front().window.encoded) break;
    for (Index i = 0; i < window.step_count && points++ < kPlottedPoints; ++i) {
      plot.time_s.push_back(window.encoded->episode->start_s +
                            static_cast<double>(window.first + 1 + i) * schema.step_s);
      plot.recorded.push_back(offset + (forecast.mean[channel][i] - forecast.errors[channel][i]));
      plot.predicted.push_back(offset + forecast.mean[channel][i]);
      plot.standard_deviation.push_back(forecast.standard_deviation[channel][i]);
    }
  }
  return plot;
}

}  // namespace kybern

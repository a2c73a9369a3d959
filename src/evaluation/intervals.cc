#include "evaluation/intervals.h"

namespace kybern {
namespace {

constexpr double kNominalCoverage = 0.9;
constexpr double kGaussianMultiplier = 1.645;
constexpr Index kCalibrationGroups = 5;
constexpr Index kMaxCheckedStepCount = 25'000;
constexpr Index kMaxCheckedWindowCount = 2000;

struct CoverageAccumulator {
  Moments covered;
  Moments widths;

  void Add(double error, double half_width) {
    covered.Add(static_cast<double>(error <= half_width));
    widths.Add(2 * half_width);
  }
  IntervalCoverage Summarize() const {
    return covered.count() == 0 ? IntervalCoverage()
                                : IntervalCoverage{covered.mean(), widths.mean()};
  }
};

}  // namespace

void IntervalCheck::Add(Index group, const WindowForecast& forecast, Index channel, Index step) {
  const float error = std::abs(forecast.errors[channel][step]);
  if (!std::isnan(error))
    groups_[group].push_back({error, forecast.standard_deviation[channel][step]});
}

double IntervalCheck::GetMultiplier(Index group) const {
  std::vector<double> ratios;
  for (Index other = 0; other < std::ssize(groups_); ++other) {
    if (other == group) continue;
    for (const Outcome& outcome : groups_[other]) {
      if (outcome.standard_deviation > 0)
        ratios.push_back(outcome.error / outcome.standard_deviation);
    }
  }
  return ratios.empty() ? kGaussianMultiplier
                        : ComputeQuantile(std::move(ratios), kNominalCoverage);
}

CalibrationResult IntervalCheck::Summarize() const {
  CoverageAccumulator calibrated;
  CoverageAccumulator uncalibrated;
  Moments widening;
  for (Index group = 0; group < std::ssize(groups_); ++group) {
    const double multiplier = GetMultiplier(group);
    widening.Add(multiplier / kGaussianMultiplier);
    for (const Outcome& outcome : groups_[group]) {
      calibrated.Add(outcome.error, multiplier * outcome.standard_deviation);
      uncalibrated.Add(outcome.error, kGaussianMultiplier * outcome.standard_deviation);
    }
  }
  return {calibrated.Summarize(), widening.mean(), uncalibrated.Summarize()};
}

NamedValues<CalibrationResult> CheckIntervals(const FittedModel& model, const Dataset& dataset,
                                              const ValidateOptions& options,
                                              const Context& context) {
  const ForecastTiming timing(dataset.schema, options);
  const std::vector<EncodedEpisode> encoded_episodes = model.encoder.EncodeEpisodes(dataset);
  std::vector<ForecastWindow> all;
  for (const EncodedEpisode& encoded : encoded_episodes) timing.AppendWindows(encoded, 0, all);
  Index steps = 0;
  for (const ForecastWindow& window : all) steps += window.step_count;
  const Index stride =
      1 + std::max(steps / kMaxCheckedStepCount, std::ssize(all) / kMaxCheckedWindowCount);
  std::vector<ForecastWindow> windows;
  steps = 0;
  for (Index w = 0; w < std::ssize(all); w += stride) {
    steps += windows.emplace_back(all[w]).step_count =
        std::min(all[w].step_count, kMaxCheckedStepCount);
  }
  const auto forecasts = ForecastByModel(model, windows, true, context);

  NamedValues<CalibrationResult> results;
  for (Index channel = 0; channel < std::ssize(dataset.schema.observations); ++channel) {
    IntervalCheck check(kCalibrationGroups);
    Index step_index = 0;
    for (const WindowForecast& forecast : forecasts) {
      for (Index i = 0; i < forecast.window.step_count; ++i)
        check.Add(step_index++ * kCalibrationGroups / steps, forecast, channel, i);
    }
    results[dataset.schema.observations[channel].name] = check.Summarize();
  }
  return results;
}

}  // namespace kybern

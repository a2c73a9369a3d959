#pragma once

#include "evaluation/forecast.h"

namespace kybern {

// The empirical coverage and mean width of nominal 90% prediction intervals.
struct IntervalCoverage {
  double coverage = kMissing;
  double width = kMissing;
};
KYBERN_RESULT_FIELDS(IntervalCoverage, coverage, width)

// The coverage after calibration, and before it with the Gaussian multiplier.
struct CalibrationResult : IntervalCoverage {
  // The mean ratio of the calibrated multiplier to the Gaussian one.
  double widening = kMissing;
  IntervalCoverage uncalibrated;
};
KYBERN_RESULT_FIELDS(CalibrationResult, KYBERN_BASE(IntervalCoverage), widening, uncalibrated)

// Checks nominal 90% prediction intervals of the form mean ± multiplier × standard deviation, by
// split conformal prediction: each group of outcomes is calibrated on the other groups.
class IntervalCheck {
 public:
  explicit IntervalCheck(Index groups) : groups_(groups) {}

  void Add(Index group, const WindowForecast& forecast, Index channel, Index step);
  // The multiplier that covers 90% of the outcomes outside `group`, or the Gaussian one if there
  // are none.
  double GetMultiplier(Index group) const;
  CalibrationResult Summarize() const;

 private:
  struct Outcome {
    float error;
    float standard_deviation;
  };

  std::vector<std::vector<Outcome>> groups_;
};

// Runs an IntervalCheck per channel on the model's free runs over `dataset`, in five consecutive
// groups.
NamedValues<CalibrationResult> CheckIntervals(const FittedModel& model, const Dataset& dataset,
                                              const ValidateOptions& options,
                                              const Context& context);

}  // namespace kybern

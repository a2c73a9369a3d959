#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/result_json.h"
#include "dynamics/events.h"
#include "simulators/simulator.h"

namespace kybern {

// The scores of one episode after its burn-in, on a simulator or in a model.
struct Score {
  double total_reward = 0;
  double duration_s = 0;
  // The fraction of time with the first label.
  double label_fraction = kMissing;
  EventStatistics events = {};
  // Steps per second on which the first action was not zero.
  double action_rate_hz = 0;
  // In a model: the fractions of steps outside the training range, and with a limited action.
  double out_of_range_fraction = 0;
  double limited_fraction = 0;
};

// One value for each reported measure. `cost` is the negated reward per second.
template <class Value>
struct Measures {
  Value total_reward{kMissing};
  Value cost{kMissing};
  Value label_fraction{kMissing};
  Value action_rate_hz{kMissing};
  Value duration_s{kMissing};
};
template <class Value>
KYBERN_RESULT_FIELDS(Measures<Value>, ("return", total_reward), cost, label_fraction,
                     action_rate_hz, duration_s)

// Selects one measure, for both its mean and its interval.
struct MeasureField {
  double Measures<double>::* mean;
  Bounds Measures<Bounds>::* interval;
};
inline constexpr MeasureField kReturnField{&Measures<double>::total_reward,
                                           &Measures<Bounds>::total_reward};
inline constexpr MeasureField kCostField{&Measures<double>::cost, &Measures<Bounds>::cost};
inline constexpr MeasureField kLabelFractionField{&Measures<double>::label_fraction,
                                                  &Measures<Bounds>::label_fraction};
inline constexpr MeasureField kActionRateField{&Measures<double>::action_rate_hz,
                                               &Measures<Bounds>::action_rate_hz};

struct MeanScores : Measures<double> {
  // Set only for scores in a model.
  std::optional<double> out_of_range_fraction;
  std::optional<double> limited_fraction;
};
KYBERN_RESULT_FIELDS(MeanScores, KYBERN_BASE(Measures<double>), out_of_range_fraction,
                     limited_fraction)

// Means with their 95% confidence intervals.
struct ScoreEstimate {
  MeanScores mean;
  Measures<Bounds> interval;
};
KYBERN_RESULT_FIELDS(ScoreEstimate, mean, interval)

struct IndividualScores : Measures<double> {
  std::string name;
  // Of the first label's events. Unset if there is no label.
  std::optional<double> mean_length_s;
  std::optional<double> mean_interval_s;
};
KYBERN_RESULT_FIELDS(IndividualScores, name, KYBERN_BASE(Measures<double>), mean_length_s,
                     mean_interval_s)

// Per step: the range of the first channel's samples, the first action and the first label.
struct TrajectoryPlot {
  Quantity channel;
  std::vector<double> time_s, low, high, action, label;
};

// One agent's scores over a set of individuals.
struct ScoreSummary : ScoreEstimate {
  // The names of the first label and the first action, which the measures refer to.
  Nullable<std::string> label;
  std::string action;
  bool pulsed = false;
  std::vector<IndividualScores> individuals;
  // Replaces `individuals` in a saved policy, which is anonymized.
  std::optional<Index> individual_count;
  // Whether the scores come from a model.
  bool predicted = false;
  // The first individual's first episode. Empty unless a page draws it.
  TrajectoryPlot plot;
};
KYBERN_RESULT_FIELDS(ScoreSummary, label, action, pulsed, KYBERN_BASE(ScoreEstimate), individuals,
                     individual_count)

// The assumption, if any, that a model makes about an effect that its logs do not show.
struct ModelAssumption {
  std::optional<std::vector<std::string>> GetNotes() const {
    return assumption.transform([](const std::string& text) { return std::vector{text}; });
  }

  std::optional<std::string> assumption;
};
KYBERN_RESULT_FIELDS(ModelAssumption, assumption, ("notes", GetNotes()))

Score ScoreTrajectory(const Schema& schema, const Trajectory& trajectory, Index first_step);

// `scores` has an equal number of consecutive entries for each of `names`. Intervals are over the
// individuals, or over the episodes if there is only one individual.
ScoreSummary SummarizeScores(const Schema& schema, const std::vector<std::string>& names,
                             std::span<const Score> scores);

std::vector<std::string> GetInstanceNames(const std::vector<Instance>& instances);

TrajectoryPlot MakeTrajectoryPlot(const Schema& schema, const Trajectory& trajectory,
                                  Index first_step);

}  // namespace kybern

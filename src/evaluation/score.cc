#include "evaluation/score.h"

#include "core/statistics.h"

namespace kybern {
namespace {

constexpr Index kPlottedSteps = 1500;

struct MeasureDefinition {
  MeasureField field;
  double (*compute)(const Score&);
  double upper_bound = std::numeric_limits<double>::infinity();
};

constexpr MeasureDefinition kMeasures[] = {
    {kReturnField, [](const Score& score) { return score.total_reward; }},
    {kCostField, [](const Score& score) { return 0 - score.total_reward / score.duration_s; }},
    {kLabelFractionField, [](const Score& score) { return score.label_fraction; }, 1},
    {kActionRateField, [](const Score& score) { return score.action_rate_hz; }},
    {{&Measures<double>::duration_s, &Measures<Bounds>::duration_s},
     [](const Score& score) { return score.duration_s; }},
};

}  // namespace

Score ScoreTrajectory(const Schema& schema, const Trajectory& trajectory, Index first_step) {
  Score score;
  score.duration_s = static_cast<double>(trajectory.steps - 1 - first_step) * schema.step_s;
  for (Index step = first_step; step + 1 < trajectory.steps; ++step) {
    score.total_reward += trajectory.rewards[step];
    if (trajectory.actions[0][step] != 0) score.action_rate_hz += 1 / score.duration_s;
  }
  if (!schema.labels.empty()) {
    const Index first = schema.GetFirstSample(first_step + 1);
    score.events.Add(
        trajectory.labels.Row(0).subspan(first, schema.GetFirstSample(trajectory.steps) - first),
        1 / schema.rate_hz);
    score.label_fraction = score.events.fraction();
  }
  return score;
}

ScoreSummary SummarizeScores(const Schema& schema, const std::vector<std::string>& names,
                             std::span<const Score> scores) {
  const std::size_t episode_count = scores.size() / names.size();
  ScoreSummary summary;
  if (!schema.labels.empty()) summary.label = {schema.labels.front()};
  summary.action = schema.actions.front().name;
  summary.pulsed = schema.actions.front().pulse();
  for (std::size_t i = 0; i < names.size(); ++i) {
    IndividualScores& individual = summary.individuals.emplace_back();
    individual.name = names[i];
    if (!summary.label) continue;
    EventStatistics events;
    for (const Score& score : scores.subspan(i * episode_count, episode_count))
      events.Add(score.events);
    individual.mean_length_s = events.mean_length_s();
    individual.mean_interval_s = events.mean_interval_s();
  }
  for (const auto& [field, compute, upper_bound] : kMeasures) {
    std::vector<double> values;
    std::vector<double> means;
    for (const Score& score : scores) values.push_back(compute(score));
    for (std::size_t i = 0; i < names.size(); ++i) {
      summary.individuals[i].*field.mean = means.emplace_back(
          EstimateMean(std::span(values).subspan(i * episode_count, episode_count)).mean);
    }
    const Estimate estimate = EstimateMean(names.size() > 1 ? means : values);
    summary.mean.*field.mean = estimate.mean;
    // The mean of nonnegative values cannot be negative.
    const bool clamp_to_zero = std::ranges::min(values) >= 0 && estimate.low < 0;
    summary.interval.*
        field.interval = {clamp_to_zero ? 0 : estimate.low, std::min(estimate.high, upper_bound)};
  }
  return summary;
}

std::vector<std::string> GetInstanceNames(const std::vector<Instance>& instances) {
  std::vector<std::string> names;
  names.reserve(instances.size());
  for (const Instance& instance : instances) names.push_back(std::to_string(instance.id));
  return names;
}

TrajectoryPlot MakeTrajectoryPlot(const Schema& schema, const Trajectory& trajectory,
                                  Index first_step) {
  TrajectoryPlot plot;
  plot.channel = schema.observations.front();
  for (Index step = first_step; step < std::min(trajectory.steps, first_step + kPlottedSteps);
       ++step) {
    const Index first = schema.GetFirstSample(step);
    const auto [low, high] = std::ranges::minmax(
        trajectory.samples.Row(0).subspan(first, schema.GetFirstSample(step + 1) - first));
    plot.time_s.push_back(static_cast<double>(step - first_step) * schema.step_s);
    plot.low.push_back(low);
    plot.high.push_back(high);
    plot.action.push_back(trajectory.actions[0][step]);
    if (!schema.labels.empty()) plot.label.push_back(trajectory.labels[0][first]);
  }
  return plot;
}

}  // namespace kybern

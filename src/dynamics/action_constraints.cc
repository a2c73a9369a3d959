#include "dynamics/action_constraints.h"

#include <utility>

#include "core/serial.h"
#include "core/statistics.h"

namespace kybern {

KYBERN_JSON_FIELDS(ActionConstraints::WindowSumLimit, steps, KYBERN_KEY(most, max_sum))

namespace {

double ComputeMaxWindowSum(const Dataset& dataset, Index action, Index window,
                           float missing_value) {
  double max_sum = 0;
  for (const Episode& episode : dataset.episodes) {
    const auto get_value = [&](Index step) {
      const float value = episode.actions[action][step];
      return std::isnan(value) ? missing_value : value;
    };
    double sum = 0;
    for (Index step = 0; step < episode.step_count(); ++step) {
      sum += get_value(step);
      if (step >= window) sum -= get_value(step - window);
      max_sum = std::max(max_sum, sum);
    }
  }
  return max_sum;
}

// Sets `first_low` and `first_high`. Skips episodes that resume after a gap, in mid-treatment.
void MeasureFirstActions(const Dataset& dataset, Index action, ActionConstraints& constraints) {
  Moments first_actions;
  const Episode* previous = nullptr;
  for (const Episode& episode : dataset.episodes) {
    const bool resumes = previous != nullptr && previous->ending == Ending::kGap &&
                         previous->individual == episode.individual;
    previous = &episode;
    const auto values = episode.actions.Row(action);
    const auto first = std::ranges::find_if(values, [](float x) { return !std::isnan(x); });
    if (!resumes && first != values.end()) first_actions.Add(*first);
  }
  if (first_actions.count() == 0) return;
  constraints.first_low = first_actions.low();
  constraints.first_high = first_actions.high();
}

// Whether most steps at 1 are followed by another.
bool IsSwitch(const Dataset& dataset, Index action) {
  Moments stays_on;
  for (const Episode& episode : dataset.episodes) {
    const float* values = episode.actions[action];
    for (Index step = 1; step < episode.step_count(); ++step) {
      if (values[step - 1] > 0) stays_on.Add(values[step]);
    }
  }
  return stays_on.mean() > 0.5;
}

ActionConstraints MeasureAction(const Dataset& dataset, Index action) {
  const ActionSpec& spec = dataset.schema.actions[action];
  ActionConstraints constraints;
  constraints.low = spec.pulse() ? 0 : spec.low;
  constraints.high = spec.high;
  MeasureFirstActions(dataset, action, constraints);
  if (IsCategorical(spec)) return constraints;

  Index max_step_count = 1;
  Index gap = ActionConstraints::kMaxWindowSteps;
  float change = 0;
  for (const Episode& episode : dataset.episodes) {
    max_step_count = std::max(max_step_count, episode.step_count());
    const float* values = episode.actions[action];
    for (Index step = 0, pulse = -ActionConstraints::kMaxWindowSteps; step < episode.step_count();
         ++step) {
      if (step > 0) change = std::fmax(change, std::abs(values[step] - values[step - 1]));
      if (values[step] > 0) gap = std::min(gap, step - std::exchange(pulse, step));
    }
  }
  std::vector<Index> windows = {GetShortWindowSteps(dataset.schema)};
  if (spec.pulse()) {
    constraints.gap = std::min(gap, max_step_count);
    constraints.is_switch = IsSwitch(dataset, action);
  } else {
    // A dose that changes only between episodes gives no information on the slew rate limit.
    if (change > 0) constraints.change = change;
    windows.push_back(10 * windows.front());
  }
  // A signed action, such as a torque, is not a cumulative dose.
  if (spec.low < 0) return constraints;
  for (Index window : windows) {
    window = std::min({window, max_step_count, ActionConstraints::kMaxWindowSteps});
    if (!constraints.totals.empty() && constraints.totals.back().steps == window) continue;
    constraints.totals.push_back(
        {window, ComputeMaxWindowSum(dataset, action, window, constraints.low)});
  }
  return constraints;
}

}  // namespace

bool IsCategorical(const ActionSpec& action) {
  return action.levels.size() > 2 && action.low == 0 &&
         action.high + 1 == static_cast<float>(action.levels.size());
}

Index GetShortWindowSteps(const Schema& schema) {
  return std::lround(
      std::clamp<double>(60 / schema.step_s, 10, ActionConstraints::kMaxWindowSteps));
}

std::vector<ActionConstraints> MeasureActionConstraints(const Dataset& dataset) {
  std::vector<ActionConstraints> constraints(dataset.schema.actions.size());
  for (Index action = 0; action < std::ssize(constraints); ++action) {
    constraints[action] = MeasureAction(dataset, action);
  }
  return constraints;
}

void to_json(Json& json, const ActionConstraints& constraints) {
  json = {{"low", constraints.low},
          {"high", constraints.high},
          {"change", constraints.change},
          {"gap", constraints.gap},
          {"totals", constraints.totals},
          {"first_low", constraints.first_low},
          {"first_high", constraints.first_high},
          {"is_switch", constraints.is_switch}};
}

void from_json(const Json& json, ActionConstraints& constraints) {
  constraints = {json.at("low"), json.at("high"), json.at("change"), json.at("gap"),
                 json.at("totals")};
  constraints.first_low = json.value("first_low", constraints.first_low);
  constraints.first_high = json.value("first_high", constraints.first_high);
  constraints.is_switch = json.value("is_switch", false);
  Require(constraints.low <= constraints.high && constraints.first_low <= constraints.first_high &&
              constraints.change > 0 && constraints.gap >= 1 && constraints.totals.size() <= 16 &&
              std::ranges::all_of(constraints.totals,
                                  [](const ActionConstraints::WindowSumLimit& limit) {
                                    return limit.steps >= 1 &&
                                           limit.steps <= ActionConstraints::kMaxWindowSteps;
                                  }),
          "an action's constraints (low, high, change, gap, totals) are inconsistent");
}

}  // namespace kybern

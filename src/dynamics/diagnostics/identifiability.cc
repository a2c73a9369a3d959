#include "dynamics/diagnostics/identifiability.h"

#include <format>

#include "core/parallel.h"
#include "data/schedule.h"
#include "dynamics/diagnostics/behavior_policy.h"
#include "dynamics/probe.h"

namespace kybern {
namespace {

// An action is pure feedback if the observations explain all but this fraction of the variance that
// its history leaves. An epsilon-greedy policy with epsilon = 0.1 still passes.
constexpr double kMinExcitationFraction = 0.15;
constexpr double kSmoothScheduleResidual = 0.05;
constexpr Index kMaxProbeExampleCount = 50'000;

// The minimum fraction of steps on which an exploring policy deviates from its greedy action.
constexpr double kMinExplorationRate = 0.01;
// In nats per step.
constexpr double kDeterministicPolicyGain = 0.5;

// The held-out performance of a small behavior cloning network that predicts one action.
struct ActionProbe {
  // The squared error as a fraction of the action's variance.
  double unexplained = 1;
  // The negative log-likelihood per step.
  double loss = 0;
  // For a discrete action: the fraction of steps on which the most probable level was not taken,
  // over all steps and over the third with the most confident predictions.
  double deviation_rate = 0;
  double confident_deviation_rate = 0;
};

void MeasureDeviationRates(ConstView predicted, ConstView taken, ActionProbe& probe) {
  std::vector<std::pair<float, bool>> uncertainties_and_deviations;
  for (Index i = 0; i < predicted.cols; ++i) {
    Index mode = 0;
    for (Index t = 1; t < predicted.rows; ++t) {
      if (predicted[t][i] > predicted[mode][i]) mode = t;
    }
    const float probability = predicted[mode][i];
    const bool expected = predicted.rows > 1 || probability > 0.5F;
    uncertainties_and_deviations.emplace_back(expected ? 1 - probability : probability,
                                              expected != (taken[mode][i] > 0));
  }
  std::ranges::stable_sort(uncertainties_and_deviations, {}, &std::pair<float, bool>::first);
  Moments deviation_rate;
  for (const auto& [uncertainty, deviates] : uncertainties_and_deviations) {
    deviation_rate.Add(static_cast<double>(deviates));
    if (3 * deviation_rate.count() <= predicted.cols)
      probe.confident_deviation_rate = deviation_rate.mean();
  }
  probe.deviation_rate = deviation_rate.mean();
}

ActionProbe ProbeAction(ConstView inputs, ConstView targets, bool discrete,
                        std::span<const Transitions::Origin> origins, const Random& random) {
  const MixtureDensityHead head =
      discrete ? MixtureDensityHead{0, 0, targets.cols} : MixtureDensityHead{2, 1, 0};
  const Probe fitted = RunProbe({inputs, targets, origins}, head, random);
  ActionProbe probe{fitted.unexplained, fitted.loss};
  if (discrete) MeasureDeviationRates(fitted.predicted, fitted.actual, probe);
  return probe;
}

// Tells random exploration from hidden confounding. An epsilon-greedy policy is exact on most
// steps, and deviates at the same rate in every state. A policy that depends on unlogged variables
// always deviates slightly, and rarely where the prediction is confident.
bool AppearsRandomized(const ActionProbe& state_probe, const ActionProbe& history_probe,
                       bool discrete, bool has_reward) {
  if (!discrete) {
    // Exact predictions on most steps gain far more likelihood than the squared error accounts for.
    const double gaussian_gain = std::log(history_probe.unexplained / state_probe.unexplained) / 2;
    return gaussian_gain > 0 &&
           history_probe.loss - state_probe.loss > gaussian_gain + kDeterministicPolicyGain;
  }
  // A learning agent is nonstationary, so no single policy fits its logs.
  if (has_reward) return state_probe.confident_deviation_rate >= kMinExplorationRate;
  return state_probe.deviation_rate < 0.6 * history_probe.deviation_rate &&
         state_probe.confident_deviation_rate >=
             std::max(kMinExplorationRate, 0.4 * state_probe.deviation_rate);
}

std::array<float, 3> ComputeActionQuantiles(const Dataset& dataset, Index action) {
  std::vector<double> values;
  for (const Episode& episode : dataset.episodes) {
    for (const float value : episode.actions.Row(action)) {
      if (!std::isnan(value)) values.push_back(value);
    }
  }
  const ActionSpec& spec = dataset.schema.actions[action];
  if (values.empty()) return {spec.low, spec.low, spec.high};
  // Not interpolated, so that each is a level of a discrete action.
  const auto get_quantile = [&](double fraction) {
    const auto nth = values.begin() + static_cast<Index>(fraction * values.size());
    std::nth_element(values.begin(), nth, values.end());
    return static_cast<float>(*nth);
  };
  if (get_quantile(0.1) == get_quantile(0.9)) return {spec.low, get_quantile(0.5), spec.high};
  return {get_quantile(0.1), get_quantile(0.5), get_quantile(0.9)};
}

IdentifiabilityResult CheckAction(const Dataset& dataset, const Encoder& encoder,
                                  const Transitions& transitions, Index action,
                                  const Random& random) {
  const ActionSpec& spec = dataset.schema.actions[action];
  if (spec.low == spec.high) {
    return {0, 0,
            std::format("`{}` is {} throughout the logs, so they cannot show what it does. Record "
                        "it at several values or rates.",
                        spec.name, spec.low)};
  }
  if (const auto gaps = FindFixedPulseIntervals(dataset, action)) {
    if (std::ranges::min(*gaps) < 0.95 * std::ranges::max(*gaps)) return {0, 0, ""};
    return {0, 0,
            std::format("`{}` runs at one fixed rate throughout the logs, so they cannot show what "
                        "another would do. Add recordings at other rates, or with none.",
                        spec.name)};
  }

  const Index count = std::min(transitions.size(), kMaxProbeExampleCount);
  const auto& rows = encoder.embedding.state_rows();
  const auto [first_row, row_count] = encoder.embedding.GetControlInputRows(action);
  // The extra zero column keeps the matrix nonempty if the state has no action history.
  Matrix histories(count, std::ranges::count(rows, true, &StateRow::is_control_input) + 1);
  Matrix states(count, transitions.state_size);
  Matrix targets(count, row_count);
  std::vector<Transitions::Origin> origins(count);
  for (Index i = 0; i < count; ++i) {
    const Index from = i * transitions.size() / count;
    const float* row = transitions.table[from];
    origins[i] = transitions.origins[from];
    std::copy_n(row, states.cols(), states[i]);
    std::copy_n(row + transitions.state_size + first_row, row_count, targets[i]);
    for (Index s = 0, col = 0; s < states.cols(); ++s) {
      if (rows[s].is_control_input) histories[i][col++] = row[s];
    }
  }
  ActionProbe state_probe;
  ActionProbe history_probe;
  ParallelFor(2, [&](Index uses_state) {
    (uses_state == 1 ? state_probe : history_probe) = ProbeAction(
        uses_state == 1 ? states : histories, targets, spec.discrete(), origins, random);
  });
  IdentifiabilityResult result{
      history_probe.unexplained, state_probe.unexplained, "",
      ComputeFeedbackCorrelations(dataset, encoder.extractor, action),
      AppearsRandomized(state_probe, history_probe, spec.discrete(), dataset.schema.has_reward)};
  // The residual of a smooth schedule is too small to compare the two probes' errors.
  const bool scheduled =
      result.unexplained_by_history < kSmoothScheduleResidual && !result.HasFeedback();
  if (!scheduled &&
      result.unexplained_by_state < kMinExcitationFraction * result.unexplained_by_history) {
    result.failure_reason = std::format(
        "`{}` only ever follows the observations: they explain {:.0f}% of what its own past does "
        "not. Its effect cannot be told from that of the condition that prompted it, and a "
        "treatment given to the sickest would look harmful. Add logs in which it is varied at "
        "random or on a schedule fixed in advance.",
        spec.name, 100 * (1 - result.unexplained_by_state / result.unexplained_by_history));
  } else if (!spec.discrete() && !result.HasFeedback() && IsRandomWalk(dataset, action)) {
    result.expect_suffices = true;
    result.failure_reason = std::format(
        "`{0}` wanders from step to step for no reason that the logs show. Slow random excitation "
        "looks like that, but so does a dose that tracks a condition which was not logged, and "
        "its effect may then come out reversed. State the direction that you know with `learn "
        "--expect OBSERVATION:{0}:up|down`, or add logs in which it steps between set values.",
        spec.name);
  }
  return result;
}

}  // namespace

bool IdentifiabilityResult::HasFeedback() const {
  return std::ranges::any_of(feedback_correlations,
                             [](double correlation) { return correlation != 0; });
}

std::vector<IdentifiabilityResult> CheckIdentifiability(const Dataset& dataset,
                                                        const Encoder& encoder,
                                                        const Transitions& transitions,
                                                        const Random& random) {
  std::vector<IdentifiabilityResult> result(dataset.schema.actions.size());
  ParallelFor(std::ssize(result), [&](Index action) {
    result[action] = CheckAction(dataset, encoder, transitions, action, random.Fork(action));
    result[action].action_quantiles = ComputeActionQuantiles(dataset, action);
  });
  return result;
}

}  // namespace kybern

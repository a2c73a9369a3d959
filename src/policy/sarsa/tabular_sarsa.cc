#include "policy/sarsa/tabular_sarsa.h"

#include "core/progress.h"

namespace kybern {
namespace {

constexpr Index kMaxResetAttemptCount = 100;

struct SarsaVisit {
  Index state;
  TabularEnvironment::Outcome outcome;
};

// Applies the lambda-returns in one backward pass. The last visit only provides the bootstrap
// value, unless it terminated.
void BackUpVisits(const std::vector<SarsaVisit>& visits, double baseline,
                  const SarsaOptions& options, Matrix& update_counts, Matrix& values) {
  double next_return = 0;
  for (auto visit = visits.rbegin(); visit != visits.rend(); ++visit) {
    float& value = values[visit->state][visit->outcome.action];
    if (visit == visits.rbegin() && !visit->outcome.terminated) {
      next_return = value;
      continue;
    }
    const double target = visit->outcome.reward - baseline + options.discount * next_return;
    // The step size decays more slowly than 1/n, to forget the targets of earlier policies.
    const float count = ++update_counts[visit->state][visit->outcome.action];
    value += (target - value) * std::pow(count, -0.7F);
    next_return = std::lerp(double{value}, target, options.lambda);
  }
}

}  // namespace

SarsaResult RunSarsa(TabularEnvironment& environment, Index state_count, Index action_count,
                     const SarsaOptions& options, Random random, const Context& context) {
  SarsaResult result{Matrix(state_count, action_count)};
  Matrix update_counts(state_count, action_count);
  std::vector<Index> visit_counts(state_count);
  const auto required_visits = static_cast<Index>(options.visits) + 1;
  const auto required_state_count = static_cast<Index>(std::ceil(options.coverage * state_count));
  Progress progress(context, "Learning by SARSA", required_state_count);
  std::vector<SarsaVisit> visits;
  Index covered = 0;
  double total_reward = 0;
  while (covered < required_state_count && result.steps < options.max_step_count) {
    const Index covered_before = covered;
    visits.clear();
    // Prefers under-visited states. The paper samples uniformly, but the policy soon avoids seizure
    // states, and uniform restarts can need tens of millions of steps to meet the stopping rule.
    Index state = environment.Reset(random);
    for (Index attempt = 0;
         attempt < kMaxResetAttemptCount && visit_counts[state] >= required_visits; ++attempt) {
      state = environment.Reset(random);
    }
    do {
      covered += static_cast<Index>(++visit_counts[state] == required_visits);
      const Index action = random.DrawUniform() < options.epsilon ? random.DrawIndex(action_count)
                                                                  : result.GetGreedyAction(state);
      visits.push_back({state, environment.Step(action, random)});
      state = visits.back().outcome.state;
      total_reward += visits.back().outcome.reward;
    } while (std::ssize(visits) < options.restart_steps && !visits.back().outcome.terminated);
    result.steps += std::ssize(visits);
    BackUpVisits(visits, options.center_rewards ? total_reward / result.steps : 0, options,
                 update_counts, result.values);
    progress.Advance(std::min(covered, required_state_count) - covered_before);
  }
  if (covered < required_state_count) progress.Advance(required_state_count - covered);
  result.coverage = static_cast<double>(covered) / state_count;
  return result;
}

}  // namespace kybern

#include "policy/rollout.h"

namespace kybern {

RolloutTotals RollOut(Environment& environment, Actor& actor, Limiter* limiter, Index action_count,
                      Index burn_in_step_count, Index scored_step_count) {
  const Index batch_size = environment.batch_size();
  const StepResult& result = environment.step_result();
  const std::vector<double> zeros(batch_size);
  RolloutTotals totals{zeros, zeros, zeros, zeros, zeros, zeros};
  std::vector<double> survival(batch_size, 1);
  Matrix actions(action_count, batch_size);
  Matrix requested = actions;
  const float* is_outside = limiter != nullptr ? limiter->GetOutsideFlags() : nullptr;
  environment.ResetAll();
  for (Index step = -burn_in_step_count; step < scored_step_count; ++step) {
    actor.Act(result.observations, actions);
    Copy(actions, requested);
    if (limiter != nullptr) {
      if (environment.features().rows > 0) limiter->Observe(environment.features());
      limiter->Clamp(actions);
      limiter->Record(actions);
    }
    environment.Step(actions);
    if (step < 0) continue;
    double total_survival = 0;
    for (Index i = 0; i < batch_size; ++i) {
      bool is_limited = false;
      for (Index a = 0; a < action_count; ++a) is_limited |= actions[a][i] != requested[a][i];
      totals.returns[i] += survival[i] * result.rewards[i];
      totals.steps[i] += survival[i];
      if (result.labels.rows() > 0) totals.labelled[i] += survival[i] * result.labels[0][i];
      totals.active[i] += actions[0][i] != 0 ? survival[i] : 0;
      if (is_outside != nullptr) totals.out_of_range[i] += survival[i] * is_outside[i];
      totals.limited[i] += is_limited ? survival[i] : 0;
      total_survival += survival[i] *= 1 - result.terminals[i];
    }
    if (total_survival < 1e-3) break;
  }
  return totals;
}

}  // namespace kybern

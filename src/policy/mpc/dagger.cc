// The distillation of an MpcPolicy by DAgger.
#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/model_environment.h"
#include "dynamics/train.h"
#include "policy/limiter.h"
#include "policy/mlp_policy.h"
#include "policy/mpc/mpc.h"

namespace kybern {
namespace {

constexpr Index kIterationCount = 6;
constexpr Index kRolloutCount = 12;
constexpr Index kStepsPerRollout = 400;
constexpr Index kRowsPerIteration = kRolloutCount * kStepsPerRollout;

// Returns a head for the continuous actions, scaled as MlpPolicy scores, followed by one binary
// output per discrete level.
MixtureDensityHead MakeHead(const std::vector<ActionSpec>& actions) {
  const Index values = std::ssize(actions) - std::ranges::count_if(actions, &ActionSpec::discrete);
  return {std::min<Index>(values, 1), values,
          MlpPolicy::GetScoreOffset(actions, std::ssize(actions)) - values};
}

void WriteTargets(const std::vector<ActionSpec>& actions, ConstView chosen, float* value,
                  float* flag) {
  for (Index a = 0; a < chosen.rows; ++a) {
    const ActionSpec& spec = actions[a];
    for (const float level : spec.levels) *flag++ = static_cast<float>(level == chosen[a][0]);
    if (!spec.discrete()) *value++ = 2 * (chosen[a][0] - spec.low) / (spec.high - spec.low) - 1;
  }
}

// Returns `trained` with only the outputs that are MlpPolicy scores, in MlpPolicy's order.
Network ExtractScoreNetwork(const Network& trained, const std::vector<ActionSpec>& actions) {
  const MixtureDensityHead head = MakeHead(actions);
  Network network = trained;
  network.shape.widths.back() = head.target_count();
  network.parameters.resize(network.shape.parameter_count());
  const ConstView from =
      trained.shape.GetWeights(trained.parameters.data(), trained.shape.layer_count() - 1);
  const View to =
      network.shape.GetWeights(network.parameters.data(), network.shape.layer_count() - 1);
  Index score = 0;
  Index value = 0;
  for (const ActionSpec& spec : actions) {
    const Index count = std::max<Index>(std::ssize(spec.levels), 1);
    const Index first =
        spec.discrete() ? head.first_binary_output() + score - value : head.mean(0, value++);
    Copy(from.Cols(first, count), to.Cols(score, count));
    score += count;
  }
  return network;
}

// Runs one model rollout under `student_policy`, or under the planner if that is null, and writes
// each state with the planner's action to `rows`. Returns the fraction of steps on which they
// agree.
double CollectExpertLabels(const MpcPolicy& planner, const Limits& limits,
                           const MlpPolicy* student_policy, ModelSample model_sample,
                           const Random& random, View rows) {
  const FittedModel& model = *planner.GetPlanningModel();
  const auto& actions = model.schema().actions;
  const MpcPolicy expert_policy = planner.MakeExpert(model_sample.latent_index);
  const auto expert = expert_policy.MakeActor(1);
  const auto student = student_policy != nullptr ? student_policy->MakeActor(1) : nullptr;
  ModelEnvironment environment(model, {model_sample}, Task::MakeUnrewarded(), random);
  Limiter limiter(model.schema(), limits, 1);
  Matrix expert_action(std::ssize(actions), 1);
  Matrix applied_action = expert_action;
  const ConstView state = environment.step_result().observations;
  double agreement = 0;
  for (Index row = 0, elapsed_steps = 0; row < rows.rows; ++row) {
    if (elapsed_steps == 0) {
      environment.Reset(0);
      limiter.Clear(0);
      Fill(applied_action, kMissing);
    }
    expert->ObserveTransition(environment.embedding_state(), {}, applied_action);
    expert->Act(state, expert_action);
    Copy(state, {rows[row], state.rows, 1, 1});
    WriteTargets(actions, expert_action, rows[row] + state.rows,
                 rows[row] + state.rows + MakeHead(actions).value_count);
    applied_action = expert_action;
    if (student != nullptr) student->Act(state, applied_action);
    const float tolerance = actions[0].discrete() ? 0 : 0.1F * (actions[0].high - actions[0].low);
    if (std::abs(applied_action[0][0] - expert_action[0][0]) <= tolerance)
      agreement += 1.0 / rows.rows;
    limiter.Clamp(applied_action);
    limiter.Record(applied_action);
    environment.Step(applied_action);
    elapsed_steps = environment.step_result().terminals[0] > 0.5F
                        ? 0
                        : (elapsed_steps + 1) % model.initial_states.horizon;
  }
  return agreement;
}

}  // namespace

PolicyFunctionPtr MpcPolicy::Distill(const Limits& limits, const Random& random,
                                     const Context& context, double& agreement) const {
  const auto& actions = model_.schema().actions;
  const MixtureDensityHead head = MakeHead(actions);
  const Index state_size = model_.encoder.embedding.state_size();
  Matrix table(kIterationCount * kRowsPerIteration, state_size + head.target_count());
  std::vector<Transitions::Origin> origins(table.rows());
  for (Index row = 0; row < table.rows(); ++row) origins[row].block = row / 100;
  std::shared_ptr<MlpPolicy> student_policy;
  std::vector<double> agreements(kRolloutCount);
  Progress progress(context, "Distilling the planner", kIterationCount);
  for (Index iteration = 0; iteration < kIterationCount; ++iteration) {
    const auto model_samples = model_.DrawRandomizedModelSamples(
        kRolloutCount, iteration, random.Fork("roles").Fork(iteration));
    ParallelFor(kRolloutCount, [&](Index i) {
      const Index first = iteration * kRowsPerIteration + i * kStepsPerRollout;
      agreements[i] = CollectExpertLabels(*this, limits, student_policy.get(),
                                          {model_samples[i].member, model_samples[i].latent_index},
                                          random.Fork(first), table.Rows(first, kStepsPerRollout));
    });
    const ConstView aggregated = table.Rows(0, (iteration + 1) * kRowsPerIteration);
    const TrainOptions options{.hidden = {48, 48},
                               .members = 1,
                               .max_updates = iteration + 1 == kIterationCount ? 10'000 : 3000,
                               .prior_precision = 1};
    const MlpEnsemble trained =
        TrainMlpEnsemble({aggregated.Cols(0, state_size),
                          aggregated.Cols(state_size, head.target_count()), origins},
                         head, options, random.Fork(iteration), {}, "")
            .mlp_ensemble;
    student_policy = std::make_shared<MlpPolicy>(
        actions, ExtractScoreNetwork(trained.members.front().network, actions));
    progress.Advance();
  }
  agreement = EstimateMean(agreements).mean;
  return student_policy;
}

}  // namespace kybern

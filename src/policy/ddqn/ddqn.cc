#include "policy/ddqn/ddqn.h"

#include "core/progress.h"

namespace kybern {
namespace {

// Epsilon decays geometrically from 1, as in Killian et al. 2017, over kEpsilonDecayFraction of the
// training.
constexpr double kFinalEpsilon = 0.15;
constexpr double kEpsilonDecayFraction = 0.75;
// Temporally extended epsilon-greedy exploration (Dabney et al. 2021): a random action is repeated
// for at least n steps with probability 1 / n. Independent actions rarely reach a distant goal.
constexpr Index kMaxRepeatSteps = 30;

constexpr Index kMinEnvironmentCount = 64;
constexpr double kModelStepCount = 400'000;
constexpr Index kStepsPerUpdate = 8;
constexpr Index kEvaluationCount = 20;

}  // namespace

DdqnTrainer::DdqnTrainer(Environment& environment, const Schema& schema, const Limits& limits,
                         Index horizon, const DoubleQOptions& options, const Random& random)
    : environment_(environment),
      horizon_(horizon),
      random_(random.Fork("exploration")),
      limiter_(schema, limits, environment.batch_size()),
      learner_(schema.actions, environment.step_result().observations.rows(),
               environment.batch_size(), options, random.Fork("network")),
      actor_(learner_.MakeActor(environment.batch_size())),
      states_(environment.step_result().observations),
      requested_actions_(std::ssize(schema.actions), environment.batch_size()),
      applied_actions_(requested_actions_),
      exploration_actions_(requested_actions_),
      exploration_steps_(environment.batch_size()),
      elapsed_steps_(environment.batch_size()) {
  environment_.ResetAll();
}

void DdqnTrainer::Advance(double progress, Index updates) {
  const StepResult& step_result = environment_.step_result();
  Copy(step_result.observations, states_);
  actor_->Act(states_, requested_actions_);
  Explore(std::pow(kFinalEpsilon, std::min(1.0, progress / kEpsilonDecayFraction)));
  Copy(requested_actions_, applied_actions_);
  limiter_.Clamp(applied_actions_);
  limiter_.Record(applied_actions_);
  environment_.Step(applied_actions_);
  for (Index batch_index = 0; batch_index < environment_.batch_size(); ++batch_index) {
    const float terminal = step_result.terminals[batch_index];
    const bool last = ++elapsed_steps_[batch_index] == horizon_ || random_.DrawUniform() < terminal;
    learner_.AddTransition(batch_index,
                           {states_.Cols(batch_index, 1), requested_actions_.Cols(batch_index, 1),
                            step_result.rewards[batch_index], terminal,
                            step_result.observations.Cols(batch_index, 1), last});
    if (!last) continue;
    environment_.Reset(batch_index);
    limiter_.Clear(batch_index);
    elapsed_steps_[batch_index] = exploration_steps_[batch_index] = 0;
    ++finished_episodes_;
  }
  for (Index i = 0; i < updates; ++i) learner_.Update(progress);
}

void DdqnTrainer::Explore(double epsilon) {
  // With this probability of starting a repeat, a fraction `epsilon` of all steps is exploratory.
  const double mean_duration = std::log(kMaxRepeatSteps + 0.5) + std::numbers::egamma;
  const double start_probability = epsilon / (epsilon + (1 - epsilon) * mean_duration);
  for (Index batch_index = 0; batch_index < environment_.batch_size(); ++batch_index) {
    if (exploration_steps_[batch_index] == 0 && random_.DrawUniform() < start_probability) {
      exploration_steps_[batch_index] =
          std::min<double>(kMaxRepeatSteps, 1 / (1 - random_.DrawUniform()));
      for (Index action = 0; action < exploration_actions_.rows(); ++action) {
        const std::vector<float>& levels = learner_.actions()[action].levels;
        exploration_actions_[action][batch_index] = levels[random_.DrawIndex(std::ssize(levels))];
      }
    }
    if (exploration_steps_[batch_index] == 0) continue;
    --exploration_steps_[batch_index];
    Copy(exploration_actions_.Cols(batch_index, 1), requested_actions_.Cols(batch_index, 1));
  }
}

namespace {

PolicyFunctionPtr LearnByDdqn(const LearnJob& job) {
  const Problem& problem = job.problem;
  const Schema& schema = problem.encoder.schema;
  const Index batch_size = (kMinEnvironmentCount + problem.batch_size_multiple - 1) /
                           problem.batch_size_multiple * problem.batch_size_multiple;
  const auto environment = problem.open(batch_size, 0, job.random.Fork("world"));
  DdqnTrainer trainer(*environment, schema, problem.limits,
                      problem.burn_in_steps + problem.scored_steps, {}, job.random);
  const auto iterations_per_evaluation =
      static_cast<Index>(std::ceil(job.effort * kModelStepCount / batch_size / kEvaluationCount));
  const Index iteration_count = iterations_per_evaluation * kEvaluationCount;

  // Q-learning does not improve monotonically, so the best evaluated policy is returned.
  PolicyFunctionPtr best;
  std::vector<double> returns;
  Progress progress(job.context, "Learning by double DQN", iteration_count);
  for (Index iteration = 1; iteration <= iteration_count; ++iteration) {
    trainer.Advance(static_cast<double>(iteration) / iteration_count, batch_size / kStepsPerUpdate);
    progress.Advance();
    if (iteration % iterations_per_evaluation != 0) continue;
    const PolicyFunctionPtr policy = trainer.learner().Snapshot();
    Limiter limiter(schema, problem.limits, batch_size);
    Moments episode_returns;
    episode_returns.AddAll(RollOut(*problem.open(batch_size, 1, job.random.Fork("check")),
                                   *policy->MakeActor(batch_size), &limiter,
                                   std::ssize(schema.actions), problem.burn_in_steps,
                                   problem.scored_steps)
                               .returns);
    if (returns.empty() || episode_returns.mean() >= std::ranges::max(returns)) best = policy;
    returns.push_back(episode_returns.mean());
  }
  job.result.details["imagined_steps"] = iteration_count * batch_size;
  job.result.details["imagined_episodes"] = trainer.finished_episodes();
  job.result.details["plot"]["mean_return"] = returns;
  return best;
}

}  // namespace

const Learner kDdqnLearner{"ddqn", LearnByDdqn, "network", RestoreMlpPolicy};

}  // namespace kybern

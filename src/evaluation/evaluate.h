#pragma once

#include "evaluation/episode_runner.h"
#include "evaluation/score.h"
#include "kybern/options.h"

namespace kybern {

struct BaselineScores : ScoreSummary {
  std::string name;
};
KYBERN_RESULT_FIELDS(BaselineScores, name, KYBERN_BASE(ScoreEstimate), individuals)

// The return and cost of the behavior policy under the evaluated policy's reward.
struct LoggedScores {
  double total_reward = kMissing;
  double cost = kMissing;
};
KYBERN_RESULT_FIELDS(LoggedScores, ("return", total_reward), cost)

// The predicted scores of a policy learned with the labels in its reward multiplied by `weight`.
struct LabelWeightScores : ScoreEstimate {
  double weight = 1;
  std::string reward;
};
KYBERN_RESULT_FIELDS(LabelWeightScores, weight, reward, KYBERN_BASE(ScoreEstimate))

// A policy's scores and those of its baselines.
struct EvaluationResult : ScoreSummary, ModelAssumption {
  // Per individual.
  Index episode_count = 0;
  std::vector<BaselineScores> baselines;

  // Set only on a simulator. `first_episode` is the exploration episode of `--adapt`.
  std::optional<std::string> simulator;
  std::optional<ScoreSummary> first_episode;

  // Set only in a model. A format 1 policy may lack any of them.
  std::optional<Index> held_out_member_count;
  std::optional<Bounds> return_interval_90;
  std::optional<LoggedScores> logged;
  std::optional<std::vector<LoggedRate>> logged_rates;
  std::optional<std::vector<LabelWeightScores>> label_weights;
};
KYBERN_RESULT_FIELDS(EvaluationResult, predicted, simulator, ("episodes", episode_count),
                     KYBERN_BASE(ScoreSummary), ("held_out_members", held_out_member_count),
                     return_interval_90, baselines, logged, logged_rates,
                     KYBERN_BASE(ModelAssumption), first_episode, label_weights)

// Scores `agent` and the simulator's baselines in closed loop, with common random numbers.
EvaluationResult EvaluateOnSimulator(const AgentSpec& agent, const SimulatorChoice& choice,
                                     const EvaluateOptions& options, const Context& context);

// Predicts the scores of `policy` and of the default baselines from rollouts in `model`.
EvaluationResult EvaluateInModel(const LearnedPolicy& policy, const FittedModel& model,
                                 const EvaluateOptions& options, const Context& context);

// Returns a summary for each of `agents`. The first two have a `plot`.
std::vector<ScoreSummary> ScoreOnSimulator(const std::vector<AgentSpec>& agents,
                                           const SimulatorChoice& choice,
                                           const EvaluateOptions& options, const Context& context);
// Scores `policy` and `baselines` in `model`. If `limit_baselines` is true, the policy's limits
// also apply to the baselines.
EvaluationResult ScoreInModel(const LearnedPolicy& policy, const FittedModel& model,
                              const std::vector<Baseline>& baselines,
                              const EvaluateOptions& options, const Context& context,
                              bool limit_baselines = false);

// Returns the scores that LearnLike or LearnAndPredict added to `result`, if any.
std::optional<EvaluationResult> GetPredictedScores(const LearnResult& result);

// Learns a policy in `model` with all the settings of `like`, and adds its predicted scores to its
// result.
LearnedPolicy LearnLike(const LearnedPolicy& like, const FittedModel& model,
                        const Context& context);

// Runs LearnPolicy, and adds the predicted scores to the policy's result.
LearnedPolicy LearnAndPredict(const FittedModel& model, const LearnOptions& options,
                              const Context& context);

}  // namespace kybern

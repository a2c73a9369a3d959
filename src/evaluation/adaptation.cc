#include "evaluation/adaptation.h"

#include <regex>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "evaluation/logs.h"

namespace kybern {
namespace {

// The exploration time for a simulator that is not episodic.
constexpr double kDefaultExplorationSeconds = 300;

}  // namespace

EvaluationResult EvaluateWithAdaptation(const AgentSpec& agent, const FittedModel* model,
                                        const SimulatorChoice& choice,
                                        const EvaluateOptions& options, const Context& context) {
  if (model == nullptr) model = agent.policy->function->GetPlanningModel();
  if (model == nullptr)
    ThrowInputError(
        "--adapt: this policy does not contain its model. Give the model with --model.");
  const auto simulator = MakeSimulator(choice);
  const Random random(context.seed);
  const auto instances = SelectInstances(*simulator, choice.instances, choice.only, random);
  const bool is_episodic = simulator->schedule.scored <= kMaxEpisodicSteps;
  const Index steps =
      is_episodic && !options.explore_s
          ? simulator->schedule.scored
          : ConvertDurationToSteps(simulator->schema,
                                   options.explore_s.value_or(kDefaultExplorationSeconds));

  // A planner runs the exploration episode itself and adapts online. Then `model` is adapted to the
  // episode, and a policy is learned in the adapted model with the settings of `agent.policy`.
  const AgentSpec explorer =
      agent.policy->function->plans() ? agent : MakeScriptAgent(*simulator, "explore");
  AgentSpec adapted = agent;
  adapted.instance_policies.resize(instances.size());
  std::vector<Score> exploration_scores(instances.size());
  Progress progress(context, "Exploring and adapting", std::ssize(instances));
  ParallelFor(std::ssize(instances), [&](Index i) {
    Context instance_context{context.seed, context.threads, {}, {}};
    std::vector<std::string> warnings;
    instance_context.on_warning = [&](std::string_view message) { warnings.emplace_back(message); };
    const std::vector<EpisodeSpec> specs = {
        {SeedInstance(instances[i], 0, random.Fork("explore")), explorer}};
    const auto trajectories = CollectTrajectories(*simulator, specs, steps, instance_context);
    const Dataset episode = AssembleLogs(
        *simulator, TabulateTrajectories(*simulator, specs, trajectories), model, instance_context);
    adapted.instance_policies[i] = std::make_shared<LearnedPolicy>(
        RelearnPolicy(*agent.policy, AdaptModel(*model, episode, {}, instance_context),
                      agent.policy->task, instance_context));
    for (const std::string& warning : warnings)
      Warn(context, std::format("Instance {}: {}", instances[i].id, warning));
    exploration_scores[i] = ScoreTrajectory(simulator->schema, trajectories.front(), 0);
    progress.Advance();
  });
  EvaluationResult result = EvaluateOnSimulator(adapted, choice, options, context);
  result.first_episode =
      SummarizeScores(simulator->schema, GetInstanceNames(instances), exploration_scores);
  return result;
}

std::vector<LabelWeightScores> SweepLabelWeights(const LearnedPolicy& policy,
                                                 const FittedModel& model,
                                                 const EvaluateOptions& options,
                                                 const Context& context) {
  const auto expression = policy.task.CompileReward(policy.schema());
  if (!expression || !expression->uses_labels()) {
    ThrowInputError(
        "--label-weights: the policy's reward names no label. Learn it with one, as in --reward "
        "\"-stim - 20*seizure\".");
  }
  std::vector<LabelWeightScores> curve;
  for (const double weight : options.label_weights) {
    RequireWithin("--label-weights", weight, 0, 1e6);
    Task task = policy.task;
    for (const std::string& label : policy.schema().labels) {
      task.reward = std::regex_replace(task.reward, std::regex("\\b" + VariableName(label) + "\\b"),
                                       std::format("({}*$&)", weight));
    }
    curve.push_back(
        {EvaluateInModel(RelearnPolicy(policy, model, task, context), model, options, context),
         weight, task.reward});
  }
  return curve;
}

}  // namespace kybern

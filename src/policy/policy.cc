#include "policy/policy.h"

#include "core/error.h"
#include "core/registry.h"
#include "data/schema_json.h"
#include "dynamics/model_environment.h"
#include "policy/anonymize.h"
#include "policy/learners.h"
#include "policy/mlp_policy.h"

namespace kybern {
namespace {

// Returns the name of the default learner for `model`, and the reason.
std::pair<const char*, const char*> SelectDefaultLearner(const FittedModel& model) {
  if (model.dynamics->GetTabularView() != nullptr) {
    return {"sarsa", "a neighbors model has a value for each recorded point"};
  }
  if (std::ranges::any_of(model.schema().actions, &ActionSpec::pulse) &&
      !model.schema().labels.empty()) {
    return {"search",
            "one pulse barely changes the odds of an event, so whole policies must be compared "
            "over long runs"};
  }
  if (model.initial_states.episodic) {
    return {"plan",
            "the logs are short tasks, where looking ahead and adapting on the way pay most"};
  }
  return {"search",
          "the logs are long and steady, and a simple rule exploits a model's errors least"};
}

void RequireLearnable(const FittedModel& model, const Task& task, const LearnOptions& options,
                      const Context& context) {
  if (model.schema().actions.empty()) {
    ThrowInputError(
        "The model was fitted to logs with no action, so they hold no evidence of what one does. "
        "Fit it again with --action.");
  }
  for (const IdentifiabilityResult& identifiability : model.identifiability) {
    if (!identifiability.failure_reason.empty() && !identifiability.expect_suffices)
      ThrowInputError("{}", identifiability.failure_reason);
  }
  RequireExpectedEffects(model, options.expect, context);
  if (!task.CompileReward(model.schema()) && !model.schema().has_reward) {
    ThrowInputError(
        "The logs had no `reward` column. Say what is wanted with --reward EXPRESSION.");
  }
  RequireWithin("--effort", options.effort, 0.01, 1000);
}

// `options.reward`, `options.limits` and `options.rest` are not read.
LearnedPolicy LearnTask(const Task& task, const Limits& limits,
                        const PolicyFunction* warm_start_policy, const FittedModel& model,
                        const LearnOptions& options, const Context& context) {
  const auto [default_name, reason] = SelectDefaultLearner(model);
  const auto learner =
      FindEntry(ListLearners(), options.learner.empty() ? default_name : options.learner);
  if (!learner)
    ThrowInputError("--learner {}: choose {}.", options.learner, FormatEntryNames(ListLearners()));
  RequireLearnable(model, task, options, context);
  LearnedPolicy policy{model.encoder, model.load_config, limits, nullptr, task};
  policy.limits.effect_signs = EstimateEffectSigns(model, options.expect);
  const auto [burn_in_steps, scored] = GetBurnInAndScoredSteps(model.initial_states);
  const Problem problem{
      model.encoder,
      policy.limits,
      [&](Index batch_size, Index assignment_offset, const Random& random) {
        return std::make_unique<ModelEnvironment>(
            model,
            model.DrawRandomizedModelSamples(batch_size, assignment_offset, random.Fork("roles")),
            task, random);
      },
      kLanes * model.training_member_count(),
      burn_in_steps,
      scored,
      warm_start_policy};
  LearnResult& result = policy.result;
  result.learner = learner->name;
  if (!task.uses_logged_reward()) result.reward.emplace(task.reward);
  result.effort = options.effort;
  result.expect = options.expect;
  result.seed = context.seed;
  result.limits = policy.limits.Describe(model.schema());
  result.fit = model.result;
  if (options.learner.empty())
    result.notes.push_back(std::format("The learner is `{}` because {}.", default_name, reason));
  policy.function = learner->learn(
      {problem, model, task, options.effort, Random(context.seed).Fork("learn"), context, result});
  return policy;
}

}  // namespace

std::pair<Index, Index> GetBurnInAndScoredSteps(const InitialStateDistribution& initial_states) {
  // A continuing rollout may start outside the policy's stationary distribution, so it needs a
  // burn-in.
  const Index burn_in_steps = initial_states.episodic ? 0 : initial_states.horizon / 3;
  return {burn_in_steps, initial_states.horizon - burn_in_steps};
}

LearnedPolicy LearnPolicy(const FittedModel& model, const LearnOptions& options,
                          const Context& context) {
  const Limits limits = Limits::MakeDefault(model.schema(), model.constraints)
                            .Override(model.schema(), options.limits, options.rest);
  return LearnTask({options.reward}, limits, nullptr, model, options, context);
}

LearnedPolicy RelearnPolicy(const LearnedPolicy& reference, const FittedModel& model,
                            const Task& task, const Context& context) {
  LearnOptions options;
  options.learner = reference.result.learner;
  options.effort = reference.result.effort;
  options.expect = reference.result.expect;
  const bool can_warm_start = task == reference.task &&
                              IsSameEncoder(reference.encoder, model.encoder) &&
                              model.result.adaptation;
  const LearnedPolicy policy =
      LearnTask(task, reference.limits, can_warm_start ? reference.function.get() : nullptr, model,
                options, context);
  return reference.result.distillation ? DistillPolicy(policy, context) : policy;
}

LearnedPolicy RemoveRangeGuards(LearnedPolicy policy) {
  for (Feature& feature : policy.encoder.extractor.features)
    feature = {feature.channel, feature.kind, feature.scaler, feature.floor};
  for (ActionConstraints& constraints : policy.limits.constraints) {
    constraints.first_low = constraints.low;
    constraints.first_high = constraints.high;
  }
  for (FallbackConfig& rest : policy.limits.rest) rest.value = rest.value.value_or(0);
  return policy;
}

LearnedPolicy DistillPolicy(const LearnedPolicy& policy, const Context& context) {
  LearnedPolicy reactive = policy;
  reactive.function =
      policy.function->Distill(policy.limits, Random(context.seed).Fork("distil"), context,
                               reactive.result.distillation.emplace().agreement);
  return reactive.function ? reactive : policy;
}

PolicyFunctionPtr RestoreMlpPolicy(const Json& json, const LearnedPolicy& policy) {
  return MlpPolicy::Restore(json, policy.schema(), policy.encoder.embedding.state_size());
}

void to_json(Json& json, const LearnedPolicy& policy) {
  json = {{"encoder", policy.encoder},
          {"description", AnonymizeDescription(policy.load_config)},
          {"limits", policy.limits.Save()},
          {"rule_kind", policy.function->kind()},
          {"rule", policy.function->Save()},
          {"reward", policy.task.reward},
          {"provenance", EncodeProvenance(AnonymizeLearnResult(policy.result))}};
}

void from_json(const Json& json, LearnedPolicy& policy) {
  json.at("encoder").get_to(policy.encoder);
  json.at("description").get_to(policy.load_config);
  json.at("reward").get_to(policy.task.reward);
  policy.limits = Limits::Restore(json.at("limits"), policy.encoder);
  DecodeProvenance(json.at("provenance")).get_to(policy.result);
  Require(!policy.schema().actions.empty(), "the policy has no action");
  const auto learners = ListLearners();
  const auto* learner =
      std::ranges::find(learners, json.at("rule_kind").get<std::string>(), &Learner::function_kind);
  Require(learner != learners.end(), "no learner has this rule_kind");
  policy.function = learner->restore(json.at("rule"), policy);
}

}  // namespace kybern

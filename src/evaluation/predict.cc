#include <ranges>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/model_environment.h"
#include "evaluation/evaluate.h"
#include "evaluation/policy_graph.h"

namespace kybern {
namespace {

constexpr Index kMaxRolloutCount = 384;
// Episodes longer than kReferenceRolloutSteps get proportionally fewer rollouts, down to the 30 of
// Bush et al. 2009.
constexpr Index kReferenceRolloutSteps = 1500;
constexpr Index kMinRolloutCount = 30;

double GetMaxPulseRateHz(const FittedModel& model) {
  const ActionConstraints& constraints = model.constraints.front();
  const double per_step = constraints.totals.empty() ? 1
                                                     : constraints.totals.front().max_sum /
                                                           constraints.totals.front().steps;
  return std::max(per_step, 1e-3) / model.schema().step_s;
}

// Runs a policy in a model. If their encoders differ, the adapter maintains the policy's embedding
// state from the model's features.
class EmbeddingAdapter : public Actor {
 public:
  EmbeddingAdapter(const LearnedPolicy& policy, const ModelEnvironment& environment,
                   const FittedModel& model, bool same_embedding)
      : policy_(policy),
        environment_(environment),
        model_(model),
        same_embedding_(same_embedding),
        actor_(policy.function->MakeActor(environment.batch_size())),
        policy_rollouts_(policy.encoder, environment.batch_size()),
        features_(policy.encoder.extractor.size(), environment.batch_size()) {}

  // On entry, `actions` holds the previous step's actions after limiting.
  void Act(ConstView state, View actions) override {
    const bool started = std::exchange(started_, true);
    if (!started) Fill(actions, kMissing);
    if (same_embedding_) {
      actor_->ObserveTransition(environment_.embedding_state(),
                                started ? environment_.control_input() : ConstView{}, actions);
    } else {
      UpdateEmbedding(started, actions);
      actor_->ObserveTransition(policy_rollouts_.embedding_state,
                                started ? ConstView(policy_rollouts_.control_input()) : ConstView{},
                                actions);
      state = policy_rollouts_.state();
    }
    actor_->Act(state, actions);
  }

 private:
  void UpdateEmbedding(bool started, ConstView last_actions) {
    const Embedding& embedding = policy_.encoder.embedding;
    const ConstView present =
        model_.encoder.embedding.GetPresentFeatures(environment_.embedding_state());
    for (Index f = 0; f < features_.rows(); ++f) {
      const Scaler from = model_.encoder.extractor.features[f].scaler;
      const Scaler to = policy_.encoder.extractor.features[f].scaler;
      std::ranges::transform(present.Row(f), features_[f],
                             [=](float x) { return to.Apply(from.InverseTransform(x)); });
    }
    if (started) {
      embedding.Encode(last_actions, environment_.inputs(), policy_rollouts_.control_input());
      embedding.Advance(policy_rollouts_.control_input(), features_,
                        policy_rollouts_.embedding_state);
    } else {
      embedding.Start(features_,
                      model_.encoder.embedding.GetCovariates(environment_.embedding_state()),
                      policy_rollouts_.embedding_state);
    }
    embedding.Project(policy_rollouts_.embedding_state, policy_rollouts_.state());
  }

  const LearnedPolicy& policy_;
  const ModelEnvironment& environment_;
  const FittedModel& model_;
  bool same_embedding_;
  std::unique_ptr<Actor> actor_;
  Rollouts policy_rollouts_;
  Matrix features_;
  bool started_ = false;
};

// Scores come from the members from this index on: those held out from policy learning, or all if
// none is held out.
Index GetFirstHeldOutMember(const FittedModel& model) {
  return model.training_member_count() < model.dynamics->member_count()
             ? model.training_member_count()
             : 0;
}

// Returns `held_out_count` samples for each scoring member, then `training_count` for each other
// member.
std::vector<ModelSample> AssignHeldOutSamplesFirst(const FittedModel& model,
                                                   const std::vector<Index>& latent_indices,
                                                   Index held_out_count, Index training_count) {
  std::vector<ModelSample> model_samples;
  for (Index member = model.dynamics->member_count() - 1; member >= 0; --member) {
    for (Index i = 0;
         i < (member >= GetFirstHeldOutMember(model) ? held_out_count : training_count); ++i) {
      model_samples.push_back(
          {member, latent_indices[model_samples.size() % latent_indices.size()]});
    }
  }
  return model_samples;
}

std::vector<Score> ConvertToScores(const Schema& schema, const RolloutTotals& totals) {
  std::vector<Score> scores;
  for (std::size_t batch_index = 0; batch_index < totals.returns.size(); ++batch_index) {
    const double duration_s = totals.steps[batch_index] * schema.step_s;
    scores.push_back({totals.returns[batch_index],
                      duration_s,
                      schema.labels.empty()
                          ? kMissing
                          : totals.labelled[batch_index] / totals.steps[batch_index],
                      {},
                      totals.active[batch_index] / duration_s,
                      totals.out_of_range[batch_index] / totals.steps[batch_index],
                      totals.limited[batch_index] / totals.steps[batch_index]});
  }
  return scores;
}

// The 90% prediction interval for one real episode's return. The members were fitted to the same
// data, so the degrees of freedom depend on `member_count` and not on the number of rollouts.
Bounds ComputeReturnInterval(double mean, const std::vector<double>& returns, Index member_count) {
  Moments moments;
  moments.AddAll(returns);
  // The 95% quantile of Student's t, by the expansion of Abramowitz and Stegun 26.7.5.
  const double degrees_of_freedom = std::max<Index>(member_count - 1, 2);
  const double half_width = (1.6449 + (1.5238 + 1.4202 / degrees_of_freedom) / degrees_of_freedom) *
                            moments.standard_deviation() * std::sqrt(1 + 1.0 / member_count);
  return {mean - half_width, mean + half_width};
}

void RequireSameSystem(const LearnedPolicy& policy, const FittedModel& model) {
  const Schema& policy_schema = policy.schema();
  const Schema& model_schema = model.schema();
  const auto same = [](const std::vector<Quantity>& a, const std::vector<Quantity>& b) {
    return std::ranges::equal(a, b, [](const Quantity& x, const Quantity& y) {
      return x.name == y.name && x.unit == y.unit && x.angle == y.angle && x.offset == y.offset;
    });
  };
  if (!same(policy_schema.observations, model_schema.observations) ||
      !same(policy_schema.inputs, model_schema.inputs) ||
      !same(policy_schema.covariates, model_schema.covariates) ||
      !std::ranges::equal(policy_schema.actions, model_schema.actions, {}, &ActionSpec::levels,
                          &ActionSpec::levels) ||
      policy.encoder.extractor.size() != model.encoder.extractor.size() ||
      std::abs(policy_schema.step_s / model_schema.step_s - 1) > 1e-3) {
    ThrowInputError(
        "The policy and the model differ in their channels, actions or step. Fit the model with "
        "the description of the policy's own.");
  }
  if (policy.task.uses_logged_reward() && !model_schema.has_reward) {
    ThrowInputError(
        "The policy maximizes the logged reward, but this model's logs had none. Use a model "
        "fitted to logs with a reward column.");
  }
}

// The policy's feature ranges, on the scale of the model's features.
FeatureExtractor RescaleFeatureRanges(FeatureExtractor extractor,
                                      const FeatureExtractor& model_extractor) {
  for (auto&& [feature, model_feature] :
       std::views::zip(extractor.features, model_extractor.features)) {
    for (float* bound : {&feature.low, &feature.high, &feature.inner_low, &feature.inner_high})
      *bound = model_feature.scaler.Apply(feature.scaler.InverseTransform(*bound));
  }
  return extractor;
}

// Evaluates `policy` in `model`, and stores the result in the policy's result.
EvaluationResult StorePredictedScores(LearnedPolicy& policy, const FittedModel& model,
                                      const Context& context) {
  EvaluationResult predicted = EvaluateInModel(policy, model, {}, context);
  policy.result.details["predicted"] = predicted;
  return predicted;
}

}  // namespace

EvaluationResult ScoreInModel(const LearnedPolicy& policy, const FittedModel& model,
                              const std::vector<Baseline>& baselines,
                              const EvaluateOptions& options, const Context& context,
                              bool limit_baselines) {
  RequireSameSystem(policy, model);
  RequireWithin("--episodes", options.episodes, 1, 1000);
  const Schema& schema = model.schema();
  const bool same_embedding = IsSameEncoder(policy.encoder, model.encoder);
  auto [burn_in_steps, scored_steps] = GetBurnInAndScoredSteps(model.initial_states);
  if (options.duration_s) scored_steps = ConvertDurationToSteps(schema, *options.duration_s);
  // A `neighbors` model pools its individuals, so its intervals are over simulations.
  const std::vector<std::string> names = model.dynamics->GetTabularView() != nullptr
                                             ? std::vector<std::string>{"pooled"}
                                             : model.individuals;
  const Index individual_count = std::ssize(names);
  const Index rollout_count =
      options.episodes * std::clamp(kMaxRolloutCount * kReferenceRolloutSteps / scored_steps,
                                    kMinRolloutCount, kMaxRolloutCount);
  const Index scoring_member_count = model.dynamics->member_count() - GetFirstHeldOutMember(model);
  // A planner's episode costs as much as a thousand of any other policy's.
  const bool is_planner = policy.function->plans();
  const auto get_rollouts_per_member = [&](Index agent_index) {
    return agent_index == 0 && is_planner
               ? options.episodes
               : std::max<Index>(1, rollout_count / (individual_count * scoring_member_count));
  };
  const Index rollouts_per_training_member =
      is_planner && individual_count > 1 ? 0 : std::min(get_rollouts_per_member(0), kLanes);
  const Index agent_count = std::ssize(baselines) + 1;

  const FeatureExtractor ranges =
      RescaleFeatureRanges(policy.encoder.extractor, model.encoder.extractor);
  // A baseline has no range guard, so its range violations are measured but not prevented.
  const Limits baseline_limits{policy.limits.constraints, policy.limits.rest};
  std::vector<std::vector<Score>> scores(agent_count * individual_count);
  Progress progress(context, "Scoring in the model", agent_count * individual_count);
  const auto run_rollouts = [&](Index agent_index, std::vector<ModelSample> model_samples,
                                const Random& random) {
    const Index batch_size = std::ssize(model_samples);
    ModelEnvironment environment(model, std::move(model_samples), policy.task, random);
    Limiter limiter(schema, agent_index == 0 ? policy.limits : baseline_limits, batch_size,
                    &ranges);
    const std::unique_ptr<Actor> actor =
        agent_index > 0
            ? baselines[agent_index - 1].function->MakeSeededActor(batch_size, random)
            : std::make_unique<EmbeddingAdapter>(policy, environment, model, same_embedding);
    return ConvertToScores(
        schema,
        RollOut(environment, *actor, agent_index == 0 || limit_baselines ? &limiter : nullptr,
                std::ssize(schema.actions), burn_in_steps, scored_steps));
  };
  ParallelFor(agent_count * individual_count, [&](Index job_index) {
    const Index agent_index = job_index / individual_count;
    const Random random = Random(context.seed).Fork("predict").Fork(job_index % individual_count);
    const auto model_samples = AssignHeldOutSamplesFirst(
        model, model.GetLatentIndices(names[job_index % individual_count]),
        get_rollouts_per_member(agent_index), agent_index == 0 ? rollouts_per_training_member : 0);
    if (agent_index == 0 && is_planner) {
      scores[job_index].resize(model_samples.size());
      ParallelFor(std::ssize(model_samples), [&](Index i) {
        scores[job_index][i] = run_rollouts(0, {model_samples[i]}, random.Fork(i)).front();
      });
    } else {
      scores[job_index] = run_rollouts(agent_index, model_samples, random);
    }
    progress.Advance();
  });
  EvaluationResult result;
  std::vector<double> returns;
  for (Index agent_index = 0; agent_index < agent_count; ++agent_index) {
    std::vector<Score> held_out_scores;
    for (Index i = 0; i < individual_count; ++i) {
      const std::vector<Score>& rollouts = scores[agent_index * individual_count + i];
      held_out_scores.insert(
          held_out_scores.end(), rollouts.begin(),
          rollouts.begin() + scoring_member_count * get_rollouts_per_member(agent_index));
      for (std::size_t k = 0; agent_index == 0 && k < rollouts.size(); ++k)
        returns.push_back(rollouts[k].total_reward);
    }
    ScoreSummary summary = SummarizeScores(schema, names, held_out_scores);
    Moments out_of_range;
    Moments limited;
    for (const Score& score : held_out_scores) {
      out_of_range.Add(score.out_of_range_fraction);
      limited.Add(score.limited_fraction);
    }
    summary.mean.out_of_range_fraction = out_of_range.mean();
    summary.mean.limited_fraction = limited.mean();
    summary.predicted = true;
    if (agent_index == 0) {
      static_cast<ScoreSummary&>(result) = std::move(summary);
    } else {
      result.baselines.push_back({std::move(summary), baselines[agent_index - 1].name});
    }
  }
  result.episode_count = scoring_member_count * get_rollouts_per_member(0);
  result.held_out_member_count = GetFirstHeldOutMember(model) > 0 ? scoring_member_count : 0;
  result.return_interval_90 =
      ComputeReturnInterval(result.mean.total_reward, returns, model.dynamics->member_count());
  return result;
}

EvaluationResult EvaluateInModel(const LearnedPolicy& policy, const FittedModel& model,
                                 const EvaluateOptions& options, const Context& context) {
  RequireSameSystem(policy, model);
  const Schema& schema = model.schema();
  EvaluationResult result = ScoreInModel(
      policy, model, ListBaselines(schema, GetMaxPulseRateHz(model)), options, context, true);
  const double mean_reward = model.logged.MeanReward(schema, policy.task);
  const double step_count = model.initial_states.episodic ? model.logged.mean_episode_steps
                                                          : result.mean.duration_s / schema.step_s;
  result.logged = {mean_reward * step_count, -mean_reward / schema.step_s};
  result.logged_rates = model.result.logged_rates;
  result.assumption = model.result.assumption.or_else([&] { return policy.GetAssumption(); });
  return result;
}

std::optional<EvaluationResult> GetPredictedScores(const LearnResult& result) {
  if (!result.details.contains("predicted")) return std::nullopt;
  return result.details.at("predicted").get<EvaluationResult>();
}

LearnedPolicy LearnLike(const LearnedPolicy& like, const FittedModel& model,
                        const Context& context) {
  if (!IsSameEncoder(like.encoder, model.encoder)) {
    ThrowInputError(
        "--like: that policy was learned in an unrelated model. Give one from the model that this "
        "one was adapted from.");
  }
  LearnedPolicy policy = RelearnPolicy(like, model, like.task, context);
  StorePredictedScores(policy, model, context);
  return policy;
}

LearnedPolicy LearnAndPredict(const FittedModel& model, const LearnOptions& options,
                              const Context& context) {
  LearnedPolicy policy = LearnPolicy(model, options, context);
  const double mean_return = StorePredictedScores(policy, model, context).mean.total_reward;
  LearnResult& result = policy.result;
  if (options.distil && policy.function->plans()) {
    policy = DistillPolicy(policy, context);
    StorePredictedScores(policy, model, context);
    result.distillation->planner_return = mean_return;
    result.notes.push_back(
        std::format("Distilled from a planner whose predicted return is {:.4g}. They agree on "
                    "{:.0f}% of steps.",
                    mean_return, 100 * result.distillation->agreement));
  }
  if (model.dynamics->GetTabularView() != nullptr)
    result.details.update(Json(AnalyzeNeighborPolicy(policy, model, context)));
  result.assumption = model.result.assumption;
  if (result.assumption) result.notes.push_back(*result.assumption);
  return policy;
}

}  // namespace kybern

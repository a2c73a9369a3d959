#include <ranges>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/ensemble/ensemble.h"
#include "dynamics/latent_posterior.h"

namespace kybern {
namespace {

constexpr Index kPosteriorSampleCount = 16;
constexpr Index kMaxInferenceExampleCount = 3000;
constexpr Index kMaxRehearsalExampleCount = 256;
constexpr Index kInferenceBatchCount = 16;
constexpr Index kStagesPerBatch = 3;
// Out-of-distribution thresholds: in standard deviations of the population's latents, and in
// multiples of a linear model's training error.
constexpr double kMaxLatentDistance = 3;
constexpr double kMaxRelativeError = 1.5;
// The fraction by which the posterior must contract for the data to count as informative.
constexpr double kMinPosteriorContraction = 0.3;

// Early stopping on a few held-out examples gives a small gain even when fitting noise.
constexpr double kMinFineTuningGain = 0.25;

struct AdaptationResult {
  MlpEnsemble mlp_ensemble;
  // Medians over the members: the ratio of posterior to prior standard deviation, and the distance
  // between their means.
  double deviation_ratio = 1;
  double distance = 0;
  // The gain from fine-tuning, in held-out log-likelihood per target value.
  double gain = 0;
  bool is_refined = false;
};

AdaptationResult AdaptMlpEnsemble(const MlpEnsemble& population, const Examples& examples,
                                  Index latent_count, bool refine, const Random& random) {
  AdaptationResult adapted{population};
  if (population.empty()) return adapted;
  std::vector<double> deviation_ratios(population.size());
  std::vector<double> distances(population.size());
  std::vector<double> gains(population.size());
  std::vector<Member> refined = population.members;
  ParallelFor(population.size(), [&](Index m) {
    Random member_random = random.Fork(m);
    Member& member = adapted.mlp_ensemble.members[m];
    const LatentPosterior prior(member.latents);
    LatentPosterior posterior = prior;
    Likelihood likelihood(population, LatentPosterior::kParticles);
    std::vector order(std::from_range, std::views::iota(Index{0}, examples.inputs.rows));
    member_random.Shuffle(order);
    const Index example_count = std::min(std::ssize(order), kMaxInferenceExampleCount);
    for (Index b = 0; b < kInferenceBatchCount; ++b) {
      const Index first = b * example_count / kInferenceBatchCount;
      posterior.Update(
          member.network, likelihood, examples,
          std::span(order).subspan(first, (b + 1) * example_count / kInferenceBatchCount - first),
          kStagesPerBatch, member_random);
    }
    deviation_ratios[m] = std::sqrt(posterior.GetTotalVariance() / prior.GetTotalVariance());
    distances[m] = prior.ComputeDistanceTo(posterior);
    member.latents = posterior.Draw(latent_count, member_random);
    if (!refine) return;
    refined[m].latents = posterior.Draw(1, member_random);
    gains[m] = FineTuneMember(population, examples, m, member_random.Fork("refine"), refined[m]);
    posterior.SetMean(refined[m].latents);
    refined[m].latents = posterior.Draw(latent_count, member_random);
  });
  adapted.gain = ComputeQuantile(gains, 0.5) / std::max<Index>(population.head.value_count, 1);
  adapted.is_refined = adapted.gain > kMinFineTuningGain;
  if (adapted.is_refined) adapted.mlp_ensemble.members = std::move(refined);
  adapted.deviation_ratio =
      population.latent_size() > 0 ? ComputeQuantile(deviation_ratios, 0.5) : kMissing;
  adapted.distance = ComputeQuantile(distances, 0.5);
  return adapted;
}

// The root mean square error of the members' mean prediction, in the targets' units.
double ComputePredictionRmse(const MlpEnsemble& mlp_ensemble, const Examples& examples) {
  const Index count = std::min(examples.inputs.rows, kMaxInferenceExampleCount);
  std::vector<Index> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = i * examples.inputs.rows / count;
  Matrix inputs(examples.inputs.cols, count);
  Matrix errors(mlp_ensemble.head.value_count, count);
  Matrix predicted = errors;
  GatherColumns(examples.inputs, rows, inputs);
  GatherColumns(examples.targets, rows, errors);
  Moments squares;
  for (Index m = 0; m < mlp_ensemble.size(); ++m) {
    MlpEnsembleEvaluator(
        mlp_ensemble,
        std::vector(count, ModelSample{m, m % mlp_ensemble.members[m].latents.cols()}))
        .PredictMean(inputs, predicted);
    for (Index v = 0; v < errors.rows(); ++v) {
      for (Index i = 0; i < count; ++i) {
        errors[v][i] -= predicted[v][i] / mlp_ensemble.size();
        if (m + 1 == mlp_ensemble.size()) squares.Add(errors[v][i] * errors[v][i]);
      }
    }
  }
  return std::sqrt(squares.mean());
}

Matrix SubsampleRows(ConstView table, Index max_row_count) {
  Matrix rows(std::min(table.rows, max_row_count), table.cols);
  for (Index i = 0; i < rows.rows(); ++i)
    Copy(table.Rows(i * table.rows / rows.rows(), 1), rows.Rows(i, 1));
  return rows;
}

void WarnOfConstantActions(const Dataset& dataset, const Context& context) {
  for (Index action = 0; action < std::ssize(dataset.schema.actions); ++action) {
    Moments moments;
    for (const Episode& episode : dataset.episodes) moments.AddAll(episode.actions.Row(action));
    if (moments.low() < moments.high()) continue;
    Warn(context, std::format("`{}` never changes in these data, so they say little about how this "
                              "individual responds to it.",
                              dataset.schema.actions[action].name));
  }
}

}  // namespace

FeatureDynamics::Common FeatureDynamics::Common::Adapt(const AdaptJob& job,
                                                       Index latent_count) const {
  Common adapted = *this;
  const Transitions& transitions = job.transitions;
  const Matrix flags = outcomes.MakeBinaryTargets(job.encoder.schema, transitions);
  const Matrix rewards = outcomes.MakeRewardTargets(transitions);
  // One episode has too few events and terminations to fine-tune the outcome networks.
  adapted.outcomes.flags =
      AdaptMlpEnsemble(outcomes.flags,
                       {transitions.inputs_and_deltas(), flags, transitions.origins}, latent_count,
                       false, job.random.Fork("flags"))
          .mlp_ensemble;
  adapted.outcomes.reward =
      AdaptMlpEnsemble(outcomes.reward,
                       {transitions.inputs_and_deltas(), rewards, transitions.origins},
                       latent_count, false, job.random.Fork("reward"))
          .mlp_ensemble;
  return adapted;
}

std::shared_ptr<const DynamicsModel> Ensemble::Adapt(const AdaptJob& job) const {
  const Matrix targets = parts_.Targets(job.transitions);
  const Examples examples{job.transitions.model_inputs(), targets, job.transitions.origins};
  AdaptationResult adapted = AdaptMlpEnsemble(parts_.mlp_ensemble, examples, kPosteriorSampleCount,
                                              job.refine, job.random);
  const double error_before = ComputePredictionRmse(parts_.mlp_ensemble, examples);
  const double error_after = ComputePredictionRmse(adapted.mlp_ensemble, examples);
  const bool is_out_of_distribution = adapted.distance > kMaxLatentDistance ||
                                      std::min(error_before, error_after) > kMaxRelativeError;
  const bool is_uninformative = adapted.deviation_ratio > 1 - kMinPosteriorContraction;
  job.result.posterior = {adapted.deviation_ratio, adapted.distance, is_out_of_distribution,
                          is_uninformative};
  job.result.details["refining_gain"] = adapted.gain;
  job.result.refined = adapted.is_refined;
  job.result.one_step_error = {error_before, error_after};
  if (is_out_of_distribution) {
    Warn(job.context,
         std::format(
             "This individual is unlike any seen: its latent lies {:.1f} standard deviations from "
             "theirs, and it is predicted with {:.2g} times a linear model's error on them. Check "
             "its units and channels, and do not trust a policy learned for it.",
             adapted.distance, error_after));
  }
  if (is_uninformative) {
    Warn(job.context,
         std::format("These data say little about the individual: {:.0f}% of the population's "
                     "spread is left. Record for longer, with the action varied.",
                     100 * adapted.deviation_ratio));
  }
  return std::make_shared<Ensemble>(
      common().Adapt(job, kPosteriorSampleCount),
      Parts{parts_.linear, parts_.residual_units, std::move(adapted.mlp_ensemble),
            SubsampleRows(examples.inputs, kMaxRehearsalExampleCount),
            SubsampleRows(targets, kMaxRehearsalExampleCount)});
}

FittedModel AdaptModel(const FittedModel& model, const Dataset& dataset,
                       const AdaptOptions& options, const Context& context) {
  const std::string& source = dataset.episodes.front().source;
  const Description& description = dataset.load_config.description;
  // Files without an individual identifier are all attributed to one individual.
  const bool has_individual_ids =
      !description.individual_from.empty() ||
      (!description.individual.empty() && description.individual != "none");
  if (has_individual_ids && dataset.individuals.size() > 1) {
    ThrowInputError(
        "{}: the data hold {} individuals, and a model adapts to one. Give one individual's data.",
        source, dataset.individuals.size());
  }
  const std::vector<EncodedEpisode> encoded_episodes = model.encoder.EncodeEpisodes(dataset);
  const Transitions transitions = CollectTransitions(model.encoder, encoded_episodes, 200'000);
  if (transitions.size() == 0)
    ThrowInputError("{}: no step has a known action and outcome. Give more data.", source);
  WarnOfConstantActions(dataset, context);

  Progress progress(context, "Adapting", 1);
  const Random random = Random(context.seed).Fork("adapt");
  FittedModel adapted = model;
  adapted.result.individuals = adapted.individuals = {dataset.individuals.front().name};
  AdaptResult& result = adapted.result.adaptation.emplace();
  result.individual = adapted.individuals.front();
  result.files = dataset.load_config.file_names;
  result.transition_count = transitions.size();
  result.refined = options.refine;
  result.seed = context.seed;
  const AdaptJob job{model.encoder, transitions, options.refine, random, context, result};
  adapted.dynamics = model.dynamics->Adapt(job);
  adapted.latent_individuals.assign(adapted.dynamics->latent_count(), 0);
  if (options.refine) {
    if (auto trained = adapted.dynamics->TrainMultistep(adapted, encoded_episodes, job)) {
      adapted.dynamics = std::move(trained);
    } else {
      result.details["rollouts"] = {{"skipped", "the model is not an ensemble"}};
    }
  }
  // Episodic initial states are shared by all individuals, and the population has more samples.
  if (!model.initial_states.episodic || !model.schema().covariates.empty()) {
    adapted.initial_states = InitialStateDistribution::Collect(
        model.encoder, encoded_episodes, random.Fork("starts"), &model.initial_states);
  }
  std::ranges::fill(adapted.initial_states.individuals, 0);
  adapted.logged = LoggedSteps::Collect(model.encoder, encoded_episodes);
  adapted.fingerprint.Include(dataset);
  progress.Advance();
  return adapted;
}

}  // namespace kybern

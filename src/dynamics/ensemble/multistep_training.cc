#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/ensemble/differentiable_rollout.h"

namespace kybern {
namespace {

constexpr Index kRolloutSteps = 128;
constexpr Index kAdaptationUpdateCount = 200;
constexpr Index kMinDataToHorizonRatio = 4;
constexpr Index kMaxInitialStateCount = 20'000;
constexpr Index kValidationBatchCount = 16;
constexpr Index kMinSaturatedCount = 10;
constexpr double kMinSaturatedFraction = 0.01;
// The weight of the log free-run error, relative to the one-step log-likelihood.
constexpr float kRolloutWeight = 100;
// Prior precisions, scaled up from those of one-step training in proportion to the loss.
constexpr float kFittingPrior = 2000;
constexpr float kAdaptingPrior = 30'000;

// Samples the logged time steps from which training rollouts start.
class RolloutStartSampler {
 public:
  RolloutStartSampler(const Encoder& encoder, const std::vector<EncodedEpisode>& encoded_episodes,
                      const Transitions& transitions, bool has_single_latent) {
    const Index count = std::min(transitions.size(), kMaxInitialStateCount);
    std::vector<LoggedStep> steps;
    for (Index i = 0; i < count; ++i) {
      const Transitions::Origin& origin = transitions.origins[i * transitions.size() / count];
      steps.emplace_back(&encoded_episodes[origin.episode_index], origin.step);
      candidates_.push_back(
          {steps[i].first, origin.step, has_single_latent ? 0 : origin.individual, nullptr});
    }
    embedding_states_ = ComputeEmbeddingStates(encoder, steps);
    for (Index i = 0; i < count; ++i) candidates_[i].embedding_state = embedding_states_[i];
  }

  std::vector<DifferentiableRollout::Start> Draw(Random& random) const {
    std::vector<DifferentiableRollout::Start> batch(kLanes);
    for (DifferentiableRollout::Start& start : batch)
      start = candidates_[random.DrawIndex(std::ssize(candidates_))];
    return batch;
  }

 private:
  Matrix embedding_states_;
  std::vector<DifferentiableRollout::Start> candidates_;
};

// One member's log free-run error. Rollouts pass through held-out blocks too, but errors there
// count only in validation.
class RolloutLoss {
 public:
  RolloutLoss(DifferentiableRollout rollout, Index horizon, const RolloutStartSampler& sampler,
              const std::vector<EncodedEpisode>& encoded_episodes, const Transitions& transitions,
              Index member, Index members)
      : rollout_(std::move(rollout)),
        horizon_(horizon),
        sampler_(sampler),
        encoded_episodes_(encoded_episodes),
        mean_squares_(transitions.feature_size, 1) {
    for (const EncodedEpisode& encoded : encoded_episodes)
      splits_.emplace_back(encoded.step_count() + horizon, Split::kNone);
    for (const Transitions::Origin& origin : transitions.origins) {
      splits_[origin.episode_index][origin.step] =
          IsHeldOut(origin, member, members) ? Split::kValidation : Split::kTrain;
    }
  }

  // Returns the mean over features of the held-out log RMSE. Every call uses the same rollouts.
  double ComputeHeldOutLoss(const Floats& parameters) {
    std::vector<Moments> squares(mean_squares_.size());
    Random random(0);
    for (Index b = 0; b < kValidationBatchCount; ++b) {
      const auto batch = sampler_.Draw(random);
      rollout_.Forward(parameters, batch);
      ForEachError(batch, [&](Index f, Split split, float& error) {
        if (split == Split::kValidation) squares[f].Add(error * error);
      });
    }
    Moments logs;
    for (Index f = 0; f < std::ssize(squares); ++f) {
      mean_squares_[f] = squares[f].count() > 0 ? squares[f].mean() + 1e-10 : 1;
      logs.Add(std::log(mean_squares_[f]) / 2);
    }
    return logs.mean();
  }

  // The logarithm is linearized at the last validation error. At the training error, the gradient
  // would grow with overfitting.
  void AddGradient(const Floats& parameters, float scale, Random& random, Floats& gradient) {
    const auto batch = sampler_.Draw(random);
    rollout_.Forward(parameters, batch);
    scale /= kLanes * horizon_;
    ForEachError(batch, [&](Index f, Split split, float& error) {
      error = split == Split::kTrain && !std::isnan(error) ? scale * error / mean_squares_[f] : 0;
    });
    rollout_.Backward(parameters, batch, gradient);
  }

 private:
  enum class Split : char { kNone, kTrain, kValidation };

  template <class Visit>
  void ForEachError(const std::vector<DifferentiableRollout::Start>& batch, const Visit& visit) {
    for (Index offset = 0; offset < horizon_; ++offset) {
      const View errors = rollout_.errors(offset);
      for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
        const Split split = splits_[batch[batch_index].encoded - encoded_episodes_.data()]
                                   [batch[batch_index].step + offset];
        for (Index f = 0; f < errors.rows; ++f) visit(f, split, errors[f][batch_index]);
      }
    }
  }

  DifferentiableRollout rollout_;
  Index horizon_;
  const RolloutStartSampler& sampler_;
  const std::vector<EncodedEpisode>& encoded_episodes_;
  // Indexed by episode, then by step.
  std::vector<std::vector<Split>> splits_;
  std::vector<float> mean_squares_;
};

const char* GetSkipReason(const FittedModel& model) {
  // The rollout that minimizes the mean squared error has no events.
  if (!model.schema().labels.empty()) return "the logs have labelled events";
  if (!model.encoder.embedding.config().taps.empty()) return "the embedding is spectral";
  // Under feedback, later actions correlate with disturbances that a free run does not observe, and
  // the model would attribute those to the actions (closed-loop identification bias).
  if (std::ranges::any_of(model.identifiability, &IdentifiabilityResult::HasFeedback))
    return "an action follows the observations";
  // On episodic data the gain does not justify the training time.
  if (model.initial_states.episodic) return "the episodes are short";
  return nullptr;
}

// Tightens `bounds` for channels that saturate, such as a full tank or a clipped sensor. Networks
// approximate a hard limit poorly, and a free run would overshoot it.
void ApplySaturationBounds(const Encoder& encoder,
                           const std::vector<EncodedEpisode>& encoded_episodes, Matrix& bounds) {
  for (Index f = 0; f < std::ssize(encoder.schema.observations); ++f) {
    Moments moments;
    for (const EncodedEpisode& encoded : encoded_episodes) moments.AddAll(encoded.features.Row(f));
    for (const Index side : {0, 1}) {
      const auto extreme = static_cast<float>(side == 0 ? moments.low() : moments.high());
      Index saturated_count = 0;
      for (const EncodedEpisode& encoded : encoded_episodes)
        saturated_count += std::ranges::count(encoded.features.Row(f), extreme);
      if (saturated_count >= kMinSaturatedCount &&
          saturated_count >= kMinSaturatedFraction * moments.count())
        bounds[side][f] = extreme;
    }
  }
}

// An adapted member's latent samples are trained through their mean, and then recentered on it.
Matrix ComputeMeanLatent(ConstView latents) {
  Matrix mean(latents.rows, 1);
  for (Index row = 0; row < latents.rows; ++row) {
    for (const float value : latents.Row(row)) mean[row][0] += value / latents.cols;
  }
  return mean;
}

Matrix RecenterSamples(ConstView mean, Matrix samples) {
  const Matrix old_mean = ComputeMeanLatent(samples);
  for (Index row = 0; row < samples.rows(); ++row) {
    for (float& value : samples.Row(row)) value += mean[row][0] - old_mean[row][0];
  }
  return samples;
}

}  // namespace

Json TrainForRollouts(const FittedModel& model, const std::vector<EncodedEpisode>& encoded_episodes,
                      const Transitions& transitions, RolloutStage stage, Index max_updates,
                      const Random& random, const Context& context, Ensemble& ensemble,
                      const CheckpointConfig& checkpoints) {
  if (const char* reason = GetSkipReason(model)) return {{"skipped", reason}};
  const bool adapting = stage == RolloutStage::kAdapt;
  // Rollouts that nearly span the data have errors correlated with any held-out block.
  if (adapting && transitions.size() < kMinDataToHorizonRatio * kRolloutSteps)
    return {{"skipped", "the data are too short to check long runs on"}};
  Ensemble::Common common = ensemble.common();
  if (!adapting) ApplySaturationBounds(model.encoder, encoded_episodes, common.bounds);
  ensemble = Ensemble(std::move(common), ensemble.parts());
  const MlpEnsemble& mlp_ensemble = ensemble.parts().mlp_ensemble;
  const Index horizon = std::min(model.initial_states.horizon, kRolloutSteps);
  const Index latent_count = adapting ? 1 : ensemble.latent_count();
  const TrainOptions options{.max_updates = max_updates,
                             .learning_rate = adapting ? 1e-3F : 6e-3F,
                             .prior_precision = adapting ? kAdaptingPrior : kFittingPrior,
                             .checkpoints = checkpoints};
  const RolloutStartSampler sampler(model.encoder, encoded_episodes, transitions, adapting);
  const Matrix targets = ensemble.parts().Targets(transitions);
  const Examples examples{transitions.model_inputs(),
                          targets.Cols(0, mlp_ensemble.head.target_count()), transitions.origins,
                          latent_count};
  Ensemble::Parts parts = ensemble.parts();
  std::vector<double> ratios(mlp_ensemble.size());
  Progress progress(context, "Training for long runs", mlp_ensemble.size());
  ParallelFor(mlp_ensemble.size(), [&](Index m) {
    RolloutLoss loss(DifferentiableRollout(model.encoder, ensemble, latent_count, horizon), horizon,
                     sampler, encoded_episodes, transitions, m, mlp_ensemble.size());
    const ExtraLoss extra{
        [&](const Floats& parameters, float scale, Random& batch_random, Floats& gradient) {
          loss.AddGradient(parameters, kRolloutWeight * scale, batch_random, gradient);
        },
        [&](const Floats& parameters) {
          return kRolloutWeight * transitions.feature_size * loss.ComputeHeldOutLoss(parameters);
        }};
    Member member = mlp_ensemble.members[m];
    if (adapting) member.latents = ComputeMeanLatent(member.latents);
    const double before = loss.ComputeHeldOutLoss(Flatten(member));
    const Floats weights = member.network.parameters;
    if (adapting && mlp_ensemble.latent_size() > 0) {
      // Trains the latent first, so that the weights fit only what no latent can explain.
      ExtraLoss latent_only = extra;
      latent_only.add_gradient = [&](const Floats& parameters, float scale, Random& batch_random,
                                     Floats& gradient) {
        extra.add_gradient(parameters, scale, batch_random, gradient);
        std::fill_n(gradient.begin(), weights.size(), 0.0F);
      };
      FineTuneWithExtraLoss(mlp_ensemble, examples, latent_only,
                            {.max_updates = max_updates * 3 / 5, .learning_rate = 0.03F}, weights,
                            m, random.Fork("latent").Fork(m), member);
    }
    FineTuneWithExtraLoss(mlp_ensemble, examples, extra, options,
                          adapting ? weights : Floats(weights.size()), m, random.Fork(m), member);
    ratios[m] = std::min(1.0, std::exp(loss.ComputeHeldOutLoss(Flatten(member)) - before));
    if (adapting) member.latents = RecenterSamples(member.latents, mlp_ensemble.members[m].latents);
    if (ratios[m] < 1) parts.mlp_ensemble.members[m] = std::move(member);
    progress.Advance();
  });
  ensemble = Ensemble(ensemble.common(), std::move(parts));
  return {{"steps", horizon}, {"held_out_error_after_over_before", ratios}};
}

std::shared_ptr<const DynamicsModel> Ensemble::TrainMultistep(
    const FittedModel& model, const std::vector<EncodedEpisode>& episodes,
    const AdaptJob& job) const {
  auto trained = std::make_shared<Ensemble>(*this);
  job.result.details["rollouts"] =
      TrainForRollouts(model, episodes, job.transitions, RolloutStage::kAdapt,
                       kAdaptationUpdateCount, job.random.Fork("rollouts"), job.context, *trained);
  return trained;
}

}  // namespace kybern

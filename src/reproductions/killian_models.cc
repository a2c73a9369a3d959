#include "reproductions/killian_models.h"

#include <ctime>

#include "core/progress.h"
#include "core/ridge.h"
#include "dynamics/hip_mdp.h"
#include "features/select_embedding.h"
#include "reproductions/learner_logs.h"

namespace kybern {
namespace {

constexpr std::pair<const char*, DeltaFitter> kComparedModels[] = {{"bnn", FitBnnDeltaModel},
                                                                   {"gp", FitGpDeltaModel}};
constexpr Index kTransitionLimit = 10'000'000;

// Predicts each row of `targets` from `latents`, by ridge regression fitted to the other rows.
Matrix PredictLeavingOneOut(const Matrix& latents, const Matrix& targets) {
  Matrix predicted(targets.rows(), targets.cols());
  for (Index i = 0; i < targets.rows(); ++i) {
    Matrix others = targets;
    std::ranges::fill(others.Row(i), kMissing);
    const Matrix weights =
        Ridge(latents, others, std::vector<Index>(targets.rows())).SolveWeights();
    DenseForward(weights, {latents[i], latents.cols(), 1, 1}, Activation::kNone,
                 {predicted[i], predicted.cols(), 1, 1});
  }
  return predicted;
}

// Measures the disagreement of the members on `transitions`, all under the latent of `individual`.
PredictiveUncertainty ComputePredictiveUncertainty(const DeltaModel& model, const Encoder& encoder,
                                                   Transitions transitions, Index individual) {
  for (auto& origin : transitions.origins) origin.individual = individual;
  std::vector<Matrix> expected(model.member_count());
  for (Index m = 0; m < model.member_count(); ++m) expected[m] = model.PredictMean(transitions, m);
  Moments deviations;
  std::vector<std::vector<double>> points;
  for (Index i = 0; i < transitions.size(); ++i) {
    double variance = 0;
    std::vector<double>& point = points.emplace_back();
    for (Index f = 0; f < transitions.feature_size; ++f) {
      const Scaler& scaler = encoder.extractor.features[f].scaler;
      Moments draws;
      for (const Matrix& member : expected)
        draws.Add(member[f][i] * encoder.change_units[f] * scaler.standard_deviation);
      variance += draws.standard_deviation() * draws.standard_deviation();
      point.push_back(scaler.InverseTransform(
          encoder.embedding.state_scalers()[f].InverseTransform(transitions.table[i][f])));
    }
    point.push_back(std::sqrt(variance));
    deviations.Add(std::sqrt(variance));
  }
  return {deviations.mean(), std::move(points)};
}

}  // namespace

LatentComparison CompareLatents(const KillianDomain& domain, const FittedModel& model,
                                const Context& context) {
  constexpr Index kInstanceCount = 40;
  const Simulator& simulator = domain.simulator();
  const DeltaModel& population = *model.dynamics->GetDeltaModel();
  const Random random = Random(context.seed).Fork("latents");
  std::vector<EpisodeSpec> episode_specs;
  for (const Instance& instance :
       SelectInstances(simulator, std::to_string(kInstanceCount), "", random)) {
    episode_specs.push_back(
        {SeedInstance(instance, 0, random), MakeScriptAgent(simulator, "random")});
  }
  Matrix latents(kInstanceCount, population.latents().size());
  Matrix targets(kInstanceCount, std::ssize(simulator.parameters));
  RunEpisodes(
      simulator, episode_specs, 0, simulator.schedule.scored, context, "Fitting latents",
      [&](Index i, Trajectory& trajectory) {
        const Dataset logs = AssembleLogs(
            simulator, TabulateTrajectories(simulator, {episode_specs[i]}, {trajectory}), &model);
        const Transitions steps =
            CollectTransitions(model.encoder, model.encoder.EncodeEpisodes(logs), kTransitionLimit);
        AdaptResult result;
        Copy(population.Adapt({model.encoder, steps, false, random.Fork(i), {}, result})
                 ->latents()
                 .values,
             {latents[i], latents.cols(), 1, 1});
        std::ranges::copy(episode_specs[i].seeded_instance.instance.parameters, targets[i]);
      });

  const Matrix predicted = PredictLeavingOneOut(latents, targets);
  LatentComparison comparison{kInstanceCount, {}};
  for (Index p = 0; p < targets.cols(); ++p) {
    Moments moments;
    double squares = 0;
    ParameterPlot plot;
    for (Index i = 0; i < kInstanceCount; ++i) {
      moments.Add(targets[i][p]);
      squares += std::pow(predicted[i][p] - targets[i][p], 2);
      plot.actual.push_back(targets[i][p]);
      plot.predicted.push_back(predicted[i][p]);
    }
    if (moments.low() == moments.high()) continue;
    comparison.parameters[simulator.parameters[p].name] = {
        1 - squares / (kInstanceCount - 1) / std::pow(moments.standard_deviation(), 2), plot};
  }
  return comparison;
}

UncertaintyMaps MapUncertainty(KillianDomain& nav2d, const Context& context) {
  constexpr Index kTrainingTransitionCount = 4000;
  constexpr Index kPlottedTransitionCount = 150;
  const Dataset& logs = nav2d.LoadLogs();
  const Encoder encoder = MakeEncoder(logs, FeatureExtractor::Fit(logs), {});
  const Transitions all =
      CollectTransitions(encoder, encoder.EncodeEpisodes(logs), kTransitionLimit);
  // The first class reaches the goal through the upper left quarter and the second through the
  // lower right. Each one's steps on the other's side of the diagonal are withheld.
  const auto get_diagonal_offset = [&](Index i) {
    const Matrix& samples = logs.episodes[all.origins[i].episode_index].samples;
    const float above = samples[1][all.origins[i].step] - samples[0][all.origins[i].step];
    return all.origins[i].individual == 0 ? above : -above;
  };
  const Transitions training = SubsampleTransitions(
      SelectTransitions(all, [&](Index i) { return get_diagonal_offset(i) > -0.5; }),
      kTrainingTransitionCount);

  UncertaintyMaps maps;
  const auto add_model = [&](const char* name, DeltaFitter fit, FitOptions options) {
    options.members = 32;
    options.max_updates = 20'000;
    Json report;
    const auto model = fit({training, 2, options, Random(context.seed), context, report});
    for (const Index class_index : {0, 1}) {
      const Transitions region = SubsampleTransitions(
          SelectTransitions(all,
                            [&](Index i) {
                              return all.origins[i].individual == class_index &&
                                     get_diagonal_offset(i) > 1.5;
                            }),
          kPlottedTransitionCount);
      maps[name].push_back(
          {class_index == 0 ? "upper left" : "lower right",
           ComputePredictiveUncertainty(*model, encoder, region, class_index),
           ComputePredictiveUncertainty(*model, encoder, region, 1 - class_index)});
    }
  };
  for (const auto& [name, fit] : kComparedModels)
    add_model(name, fit, MakeKillianFitOptions(name, "embedded"));
  // At the published alpha, the weights also spread to cover the rare steps into a wall.
  FitOptions variational = MakeKillianFitOptions("bnn", "embedded");
  variational.alpha = 0.01;
  add_model("bnn_alpha_0.01", FitBnnDeltaModel, variational);
  return maps;
}

ScalingComparison CompareScaling(const KillianDomain& nav2d, const Context& context) {
  constexpr Index kInstances = 6;
  constexpr Index kEpisodesPerInstance = 50;
  constexpr Index kEpisodesPerFit = 10;
  // Every sixth episode is held out, which leaves kEpisodesEach.
  constexpr Index kLoggedPerHeldOut = 6;
  constexpr Index kLogged = kEpisodesPerInstance * kLoggedPerHeldOut / (kLoggedPerHeldOut - 1);
  const Simulator& simulator = nav2d.simulator();
  const Random random = Random(context.seed).Fork("scaling");
  const Dataset logs = AssembleLogs(
      simulator,
      LogDdqnTraining(simulator, SelectInstances(simulator, std::to_string(kInstances), "", random),
                      kLogged, context));
  const Encoder encoder = MakeEncoder(logs, FeatureExtractor::Fit(logs), {});
  const Transitions all =
      CollectTransitions(encoder, encoder.EncodeEpisodes(logs), kTransitionLimit);
  const auto held_out = [&](Index i) {
    return all.origins[i].episode_index % kLoggedPerHeldOut == 0;
  };

  ScalingComparison comparison;
  Progress progress(context, "Comparing the GP with the BNN", kInstances * kEpisodesPerInstance);
  for (Index episodes = kEpisodesPerFit; episodes <= kInstances * kEpisodesPerInstance;
       episodes += kEpisodesPerFit) {
    const Index individuals = (episodes + kEpisodesPerInstance - 1) / kEpisodesPerInstance;
    const Transitions training = SelectTransitions(all, [&](Index i) {
      return !held_out(i) &&
             all.origins[i].episode_index < episodes * kLogged / kEpisodesPerInstance;
    });
    const Transitions testing = SelectTransitions(
        all, [&](Index i) { return held_out(i) && all.origins[i].individual < individuals; });
    comparison.episode_counts.push_back(episodes);
    comparison.transition_counts.push_back(training.size());
    for (const auto& [name, fit] : kComparedModels) {
      ScalingCurve& curve = fit == FitBnnDeltaModel ? comparison.bnn : comparison.gp;
      Json report;
      const FitOptions options = MakeKillianFitOptions(name, "embedded");
      const std::clock_t start = std::clock();
      const auto model = fit({training, individuals, options, random.Fork(episodes), {}, report});
      curve.cpu_s.push_back(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
      curve.error.push_back(model->ComputeRmse(testing));
    }
    progress.Advance(kEpisodesPerFit);
  }
  return comparison;
}

}  // namespace kybern

// Adaptation and MPC on a linear system whose input gain differs in size and sign by individual.
#include "policy/mpc/mpc.h"

#include <format>

#include "control/control_loop.h"
#include "core/kyb_file.h"
#include "core/serial.h"
#include "dynamics/ensemble/ensemble.h"
#include "dynamics/latent_posterior.h"
#include "evaluation/evaluate.h"
#include "support.h"
#include "systems.h"

namespace kybern {
namespace {

constexpr Index kDriftSteps = 40;

double Drift(double x, double gain, double u) { return 0.9 * x + gain * u; }

Dataset MakeDriftLogs(const std::vector<double>& gains, Index episodes, double offset = 0) {
  Dataset logs{testing::MakeSchema({testing::MakeContinuousAction(-1, 1)}), {}, {}, {}};
  Random random(gains.size());
  for (const double gain : gains) {
    logs.individuals.push_back({std::format("gain {}", gain), {}});
    for (Index e = 0; e < episodes; ++e) {
      Episode episode = testing::MakeNoiseLogs(logs.schema, 1, kDriftSteps).episodes.front();
      episode.individual = std::ssize(logs.individuals) - 1;
      double x = random.DrawUniform(-2, 2);
      for (Index step = 0; step < kDriftSteps; ++step) {
        episode.samples[0][step] = x;
        episode.actions[0][step] = random.DrawUniform(-1, 1);
        x = Drift(x, gain, episode.actions[0][step]) + offset * random.DrawNormal() +
            0.01 * random.DrawNormal();
      }
      logs.episodes.push_back(episode);
    }
  }
  return logs;
}

const FittedModel& GetDriftModel() {
  static const FittedModel model = [] {
    FitOptions options;
    options.hidden = {32, 32};
    options.members = 4;
    options.max_updates = 2000;
    return FitModel(MakeDriftLogs({-0.6, -0.2, 0.2, 0.6}, 15), options, {});
  }();
  return model;
}

LearnedPolicy LearnDriftPlanner(const FittedModel& model) {
  LearnOptions options;
  options.reward = "-(x - 1)^2";
  options.effort = 0.1;
  return LearnPolicy(model, options, {});
}

// The mean distance from the goal over the second half of an episode on the true system.
double MeasureTrackingError(const LearnedPolicy& policy, double gain) {
  ControlLoop loop(std::make_shared<LearnedPolicy>(policy), 0);
  float x = -1;
  double distance = 0;
  for (Index step = 0; step < kDriftSteps; ++step) {
    x = Drift(x, gain, loop.Observe({&x, 1})->actions[0]);
    if (2 * step >= kDriftSteps) distance += std::abs(x - 1) * 2 / kDriftSteps;
  }
  return distance;
}

Json GetAdaptationReport(const Dataset& episode) {
  return AdaptModel(GetDriftModel(), episode, {}, {}).result.adaptation.value_or({});
}

TEST(LatentPosterior, MatchesTheGaussianPosteriorOfALinearModel) {
  // The target is the latent plus unit noise.
  const MixtureDensityHead head{1, 1, 0};
  Member member{{MakeMlpArchitecture(2, {}, head.output_count()), Floats(9)}, Matrix(1, 2)};
  member.network.shape.GetWeights(member.network.parameters.data(), 0)[0][head.mean(0, 0)] = 1;
  member.latents[0][0] = -0.2F;
  member.latents[0][1] = 0.2F;
  const MlpEnsemble mlp_ensemble{head, {member}, Matrix(2, 1)};
  constexpr Index kCount = 40;
  const Matrix inputs(kCount, 1);
  const Matrix targets(kCount, 1, 0.3F);

  LatentPosterior posterior(member.latents);
  const double prior_variance = posterior.GetTotalVariance();
  Likelihood likelihood(mlp_ensemble, LatentPosterior::kParticles);
  Random random(1);
  for (Index i = 0; i < kCount; ++i)
    posterior.Update(member.network, likelihood, {inputs, targets, {}}, {&i, 1}, 1, random);
  const double data_precision = LatentPosterior::kTemperingExponent * kCount;
  const double variance = 1 / (1 / prior_variance + data_precision);
  EXPECT_NEAR(posterior.GetTotalVariance(), variance, 0.1 * variance);
  EXPECT_NEAR(posterior.Draw(1, random)[0][0], variance * data_precision * 0.3, 0.02);
}

TEST(Adapt, OneEpisodeContractsPosteriorAndReducesError) {
  const Json report = GetAdaptationReport(MakeDriftLogs({0.45}, 1));
  EXPECT_LT(report["posterior"]["spread_over_prior"], 0.5);
  EXPECT_EQ(report["posterior"]["unlike_any_seen"], false);
  EXPECT_LT(report["one_step_error"]["after"],
            0.25 * report["one_step_error"]["before"].get<double>());
}

TEST(Adapt, SerializesRehearsalExamples) {
  const FittedModel stored = Json(AdaptModel(GetDriftModel(), MakeDriftLogs({0.45}, 1), {}, {}));
  const auto& parts = dynamic_cast<const Ensemble&>(*stored.dynamics).parts();
  EXPECT_EQ(parts.rehearsal_inputs.rows(), kDriftSteps - 1);
  EXPECT_LT(MeasureTrackingError(LearnDriftPlanner(stored), 0.45), 0.1);
}

TEST(Adapt, FlagsOutOfDistributionIndividual) {
  EXPECT_EQ(GetAdaptationReport(MakeDriftLogs({0.2}, 1, 1.0))["posterior"]["unlike_any_seen"],
            true);
}

TEST(Adapt, WarnsWhenTheActionNeverChanges) {
  Dataset idle = MakeDriftLogs({0}, 1);
  Fill(idle.episodes.front().actions, 0);
  std::string warnings;
  AdaptModel(GetDriftModel(), idle, {},
             {0, 0, {}, [&](std::string_view message) { warnings += message; }});
  EXPECT_THAT(warnings, ::testing::HasSubstr("`u` never changes"));
}

TEST(MpcPolicy, IdentifiesGainSignOfNewIndividualOnline) {
  const LearnedPolicy policy = LearnDriftPlanner(GetDriftModel());
  EXPECT_EQ(policy.function->kind(), "plan");
  EXPECT_THAT(policy.result.notes.front(), ::testing::HasSubstr("The learner is `plan` because"));
  for (const double gain : {-0.45, 0.4}) EXPECT_LT(MeasureTrackingError(policy, gain), 0.1) << gain;

  LearnedPolicy restored;
  DecodeKyb(EncodeKyb("policy", policy), "memory", "policy",
            [&](const Json& json) { json.get_to(restored); });
  EXPECT_EQ(MeasureTrackingError(restored, 0.4), MeasureTrackingError(policy, 0.4));
}

TEST(MpcPolicy, AdaptedPlannerDistillsIntoMlp) {
  const LearnedPolicy reactive = DistillPolicy(
      LearnDriftPlanner(AdaptModel(GetDriftModel(), MakeDriftLogs({-0.45}, 1), {}, {})), {});
  EXPECT_EQ(reactive.function->kind(), "network");
  EXPECT_LT(MeasureTrackingError(reactive, -0.45), 0.15);
}

TEST(ScoreInModel, ScoresFeedbackBaselineBesidePolicy) {
  const FittedModel model = AdaptModel(GetDriftModel(), MakeDriftLogs({0.45}, 1), {}, {});
  const Scaler scaler = model.encoder.extractor.features.front().scaler;
  // Proportional control towards x = 1, with the steady-state action as feedforward.
  const auto track_setpoint = [&](ConstView state, View actions) {
    for (Index i = 0; i < actions.cols; ++i)
      actions[0][i] =
          std::clamp(0.22F + 2 * (1 - scaler.InverseTransform(state[0][i])), -1.0F, 1.0F);
  };
  const EvaluationResult result =
      ScoreInModel(LearnDriftPlanner(model), model,
                   {MakeFeedbackBaseline("proportional", track_setpoint),
                    ParseScript("constant:0.22", model.schema())},
                   {}, {});
  ASSERT_EQ(result.baselines.size(), 2);
  EXPECT_EQ(result.baselines[0].name, "proportional");
  const double open_loop_return = result.baselines[1].mean.total_reward;
  EXPECT_GT(result.baselines[0].mean.total_reward, 0.6 * open_loop_return);
  EXPECT_GT(result.mean.total_reward, open_loop_return);
}

TEST(ActionGrid, RespectsRangeAndSlewRateLimit) {
  const Schema schema = testing::MakeSchema(
      {testing::MakeContinuousAction(0, 10), testing::MakeDiscreteAction({0, 2, 9})});
  const ActionGrid action_grid(schema,
                               Limits::MakeDefault(schema, {{0, 10, 3, 1, {}}, {0, 9, 2, 1, {}}}));
  ASSERT_EQ(action_grid.size(), 9);
  const Floats last = {1, 2};
  Floats action(2);
  for (Index index = 0; index < action_grid.size(); ++index) {
    action_grid.Write(index, 0.4F, AsColumn(last), AsColumn(action));
    EXPECT_THAT(action[0], ::testing::AllOf(::testing::Ge(0), ::testing::Le(4)));
    EXPECT_THAT(action[1], ::testing::AnyOf(0, 2));
  }
}

}  // namespace
}  // namespace kybern

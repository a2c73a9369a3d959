#include "core/parallel.h"
#include "core/serial.h"
#include "dynamics/diagnostics/step_response.h"
#include "dynamics/ensemble/differentiable_rollout.h"
#include "evaluation/intervals.h"
#include "evaluation/leave_one_out.h"
#include "kybern/error.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

FitOptions MakeSmallEnsembleOptions() {
  FitOptions options;
  options.hidden = {16};
  options.members = 2;
  options.modes = 2;
  options.max_updates = 1200;
  return options;
}

TEST(DifferentiableRollout, GradientMatchesFiniteDifferences) {
  Schema schema = MakeSchema({MakeContinuousAction(-1, 1), MakePulseAction()});
  schema.observations.push_back({"phase", "", true});
  Dataset logs = MakeNoiseLogs(schema, 2, 200);
  for (Episode& episode : logs.episodes) {
    for (float& phase : episode.samples.Row(1)) phase *= 0.3F;
    episode.samples[0][8] = kMissing;
  }
  FitOptions options = MakeSmallEnsembleOptions();
  options.delays = 3;
  options.averages_s = {3, 20};
  const FittedModel model = FitModel(logs, options, {});
  const auto& fitted = dynamic_cast<const Ensemble&>(*model.dynamics);
  const auto encoded_episodes = model.encoder.EncodeEpisodes(logs);
  std::vector<DifferentiableRollout::Start> initial_states;
  Matrix embedding_states(kLanes, model.encoder.embedding.embedding_state_size());
  for (const EncodedEpisode& encoded : encoded_episodes) {
    model.encoder.ForEachStep(encoded, [&](Index step, ConstView embedding_state) {
      if (step >= kLanes / 2) return;
      float* stored = embedding_states[std::ssize(initial_states)];
      Copy(embedding_state, {stored, embedding_state.rows, 1, 1});
      initial_states.push_back({&encoded, step, encoded.episode->individual, stored});
    });
  }
  constexpr Index kSteps = 6;
  DifferentiableRollout rollout(model.encoder, fitted, 2, kSteps);
  const auto compute_loss = [&](const Floats& parameters) {
    rollout.Forward(parameters, initial_states);
    double sum = 0;
    for (Index step = 0; step < kSteps; ++step) {
      for (Index f = 0; f < 2; ++f) {
        for (float& error : rollout.errors(step).Row(f)) {
          if (std::isnan(error)) error = 0;
          sum += 0.5 * error * error;
        }
      }
    }
    return sum;
  };
  Random random(1);
  Floats parameters = Flatten(fitted.parts().mlp_ensemble.members[0]);
  for (float& parameter : parameters) parameter += 0.1 * random.DrawNormal();
  Floats gradient(parameters.size());
  compute_loss(parameters);
  rollout.Backward(parameters, initial_states, gradient);
  double squared_error = 0;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    constexpr float kDifferenceStep = 2e-3F;
    Floats up = parameters;
    Floats down = parameters;
    up[i] += kDifferenceStep;
    down[i] -= kDifferenceStep;
    squared_error +=
        std::pow((compute_loss(up) - compute_loss(down)) / (2 * kDifferenceStep) - gradient[i], 2);
  }
  EXPECT_LT(std::sqrt(squared_error / ComputeSquaredNorm(gradient)), 0.01);
}

using DosingPolicy = std::function<float(float observation, float severity, Index step, Random&)>;

// The dose lowers x, with a gain that grows with the individual's index. A hidden severity raises
// x.
Dataset MakeDosingLogs(const DosingPolicy& dosing_policy, double severity_gain = 0.3,
                       Index steps = 600) {
  return MakeLogs(
      MakeSchema({MakeContinuousAction(-4, 4)}), 4, steps, [&](Episode& log, Random& random) {
        double x = 0;
        double severity = random.DrawNormal();
        for (Index t = 0; t < steps; ++t) {
          const float observation = log.samples[0][t] = x + 0.05 * random.DrawNormal();
          const float dose = log.actions[0][t] = dosing_policy(observation, severity, t, random);
          x = 0.7 * x + severity_gain * severity - 0.05 * (1 + log.individual) * dose;
          severity = 0.95 * severity + 0.3 * random.DrawNormal();
        }
      });
}

float SampleRandomDose(float /*seen*/, float /*severity*/, Index /*step*/, Random& random) {
  return random.DrawUniform(-2, 2);
}

TEST(TrainForRollouts, ReducesFreeRunErrorUnderObservationNoise) {
  FitOptions options = MakeSmallEnsembleOptions();
  options.delays = 1;
  options.averages_s.emplace();
  Dataset logs = MakeDosingLogs(SampleRandomDose, 0);
  Random random(5);
  for (Episode& episode : logs.episodes) {
    for (float& x : episode.samples.Row(0)) x += 0.15 * random.DrawNormal();
  }
  const Json rollouts = FitModel(logs, options, {}).result.details.at("rollouts");
  for (const Json& ratio : rollouts.at("held_out_error_after_over_before"))
    EXPECT_LT(ratio.get<double>(), 0.98);
}

TEST(TrainForRollouts, SkipsClosedLoopData) {
  const Dataset logs = MakeDosingLogs([](float observation, float, Index, Random& random) {
    return observation + random.DrawNormal();
  });
  EXPECT_TRUE(FitModel(logs, MakeSmallEnsembleOptions(), {})
                  .result.details.at("rollouts")
                  .contains("skipped"));
}

TEST(Confounding, IsRejectedUnlessEffectSignIsCorrect) {
  for (const bool hidden : {false, true}) {
    for (const double noise : {0.0, 0.5}) {
      const FittedModel model =
          FitModel(MakeDosingLogs([&](float observation, float severity, Index, Random& random) {
                     return (hidden ? severity : observation) + noise * random.DrawNormal();
                   }),
                   MakeSmallEnsembleOptions(), {});
      EXPECT_TRUE(!model.identifiability[0].failure_reason.empty() ||
                  ComputeStepResponse(model, 0).Mean(0) < 0)
          << hidden << " " << noise;
    }
  }
}

TEST(Confounding, IsNotReportedForRandomScheduledOrExploringPolicies) {
  const DosingPolicy schedule = [](float, float, Index t, Random&) { return t / 25 % 3 - 1.0F; };
  // Its feedback has the sign of the effect, which resembles confounding.
  const DosingPolicy explorer = [](float observation, float, Index, Random& random) {
    return random.DrawUniform() < 0.15 ? random.DrawUniform(-2, 2)
                                       : std::clamp(-observation, -1.0F, 1.0F);
  };
  for (const DosingPolicy& dosing_policy : {DosingPolicy(SampleRandomDose), schedule, explorer}) {
    const FittedModel model =
        FitModel(MakeDosingLogs(dosing_policy), MakeSmallEnsembleOptions(), {});
    EXPECT_EQ(model.identifiability[0].failure_reason, "");
    EXPECT_LT(ComputeStepResponse(model, 0).Mean(0), 0);
  }
}

TEST(ExpectedEffects, AreCheckedAgainstTheModel) {
  FittedModel model = FitModel(MakeDosingLogs(SampleRandomDose), MakeSmallEnsembleOptions(), {});
  const auto expect_error = [&](const std::vector<std::string>& expect, const char* fragment) {
    EXPECT_THAT([&] { RequireExpectedEffects(model, expect, {}); },
                ThrowsMessage<InputError>(HasSubstr(fragment)));
  };
  expect_error({"x:u:up"}, "the model says otherwise");
  expect_error({"y:u:down"}, "no observation `y`");
  expect_error({"x:u"}, "OBSERVATION:ACTION:up");
  model.identifiability[0].failure_reason = "it wanders";
  model.identifiability[0].expect_suffices = true;
  expect_error({}, "it wanders");
  EXPECT_NO_THROW(RequireExpectedEffects(model, {"X:u:down"}, {}));
}

TEST(IntervalCheck, CalibratesEachGroupOnTheOthers) {
  Random random(2);
  IntervalCheck check(2);
  for (const Index group : {0, 1}) {
    const WindowForecast forecast{
        {}, NormalMatrix(1, 4000, random), {}, Matrix(1, 4000, 0.5F / (1 + group))};
    for (Index i = 0; i < 4000; ++i) check.Add(group, forecast, 0, i);
  }
  EXPECT_NEAR(check.GetMultiplier(0), 4 * 1.645, 0.3);
  EXPECT_NEAR(check.GetMultiplier(1), 2 * 1.645, 0.15);
  EXPECT_NEAR(check.Summarize().uncalibrated.coverage, 0.454, 0.02);
}

TEST(LeaveOneOut, FavorsAdaptationAndIsIndependentOfThreadCount) {
  const Dataset logs = MakeDosingLogs(SampleRandomDose, 0, 300);
  const FittedModel model = FitModel(logs, MakeSmallEnsembleOptions(), {});
  std::vector<LeaveOneOutResult> results;
  for (const int threads : {1, 2})
    RunInTaskArena(threads, [&] { results.push_back(RunLeaveOneOut(model, logs, {}, {})); });
  EXPECT_EQ(Json(results[0]).dump(), Json(results[1]).dump());
  const auto error = [&](const char* method) -> double {
    return results[0].free_run_rmse[method]["x"];
  };
  EXPECT_LT(error("adapted"), 0.75 * error("pooled"));
  EXPECT_LT(error("arx"), error("hold_last"));
  EXPECT_NEAR(results[0].intervals["x"].coverage, 0.9, 0.05);
}

TEST(FitOptions, RoundTripThroughJson) {
  FitOptions options = MakeSmallEnsembleOptions();
  options.averages_s.emplace();
  const FitOptions restored = Json(options).get<FitOptions>();
  EXPECT_EQ(restored.hidden, options.hidden);
  EXPECT_EQ(restored.max_updates, options.max_updates);
  EXPECT_TRUE(restored.averages_s && !restored.delays);
}

}  // namespace
}  // namespace kybern::testing

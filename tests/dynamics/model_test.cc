#include "core/kyb_file.h"
#include "core/parallel.h"
#include "core/serial.h"
#include "dynamics/model_environment.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

using TransitionFunction = std::function<double(double x, double u, Index individual, Random&)>;

Dataset SimulateLogs(const TransitionFunction& transition, Index individuals = 1,
                     Index steps = 3000) {
  return MakeLogs(MakeSchema({MakeContinuousAction(-1, 1)}), individuals, steps,
                  [&](Episode& episode, Random& random) {
                    float* x = episode.samples[0];
                    for (Index t = 0; t + 1 < steps; ++t) {
                      const float u = episode.actions[0][t] = random.DrawUniform(-1, 1);
                      x[t + 1] = transition(x[t], u, episode.individual, random);
                    }
                  });
}

double StepLinearSystem(double x, double u, Index /*individual*/, Random& random) {
  return 0.7 * x + 0.5 * u + 0.1 * random.DrawNormal();
}

FittedModel FitSmallModel(const Dataset& logs, int updates = 2000) {
  FitOptions options;
  options.delays = 1;
  options.averages_s.emplace();
  options.hidden = {32, 32};
  options.members = 2;
  options.max_updates = updates;
  return FitModel(logs, options, {});
}

// Samples of the one-step prediction from state `x` under action `u`.
struct Forecast {
  Forecast(const FittedModel& model, float x, float u, Index latent_index = 0) {
    constexpr Index kSampleCount = 2000;
    ModelEnvironment environment(model, model.AssignModelSamples(kSampleCount, {latent_index}),
                                 Task(), Random(1));
    const Floats features = {model.encoder.extractor.features[0].scaler.Apply(x)};
    Floats embedding_state(model.encoder.embedding.embedding_state_size());
    model.encoder.embedding.Start(AsColumn(features), {}, AsColumn(embedding_state));
    for (Index batch_index = 0; batch_index < kSampleCount; ++batch_index)
      environment.Resume(batch_index, AsColumn(embedding_state));
    environment.Step(Matrix(1, kSampleCount, u));
    samples = Flat(environment.levels());
    next.AddAll(samples);
    label.AddAll(Flat(environment.step_result().labels));
    reward.AddAll(environment.step_result().rewards);
    terminal.AddAll(environment.step_result().terminals);
  }

  double ComputeFractionNear(float mode) const {
    return std::ranges::count_if(samples, [&](float x) { return std::abs(x - mode) < 0.3; }) /
           static_cast<double>(samples.size());
  }

  std::vector<float> samples;
  Moments next;
  Moments label;
  Moments reward;
  Moments terminal;
};

TEST(Ensemble, RecoversALinearSystemAndItsNoise) {
  const FittedModel model = FitSmallModel(SimulateLogs(StepLinearSystem));
  for (const auto& [x, u] : {std::pair{0.4F, 0.6F}, {-0.4F, 0.2F}, {0.0F, -0.7F}}) {
    const Forecast forecast(model, x, u);
    EXPECT_NEAR(forecast.next.mean(), 0.7 * x + 0.5 * u, 0.025);
    EXPECT_NEAR(forecast.next.standard_deviation(), 0.1, 0.015);
  }
}

TEST(Ensemble, RepresentsBimodalTransitions) {
  const FittedModel model = FitSmallModel(SimulateLogs([](double, double, Index, Random& random) {
    return (random.DrawUniform() < 0.3 ? 1 : -1) + 0.05 * random.DrawNormal();
  }));
  const Forecast forecast(model, -1, 0);
  EXPECT_NEAR(forecast.ComputeFractionNear(1), 0.3, 0.06);
  EXPECT_NEAR(forecast.ComputeFractionNear(-1), 0.7, 0.06);
  EXPECT_LT(forecast.ComputeFractionNear(0), 0.02);
}

TEST(Ensemble, DistinguishesIndividualsByLatent) {
  const FittedModel model = FitSmallModel(SimulateLogs(
      [](double x, double u, Index individual, Random& random) {
        return StepLinearSystem(x, individual == 0 ? u : -u, individual, random);
      },
      2));
  EXPECT_NEAR(Forecast(model, 0, 0.8F, 0).next.mean(), 0.4, 0.05);
  EXPECT_NEAR(Forecast(model, 0, 0.8F, 1).next.mean(), -0.4, 0.05);
}

TEST(Ensemble, LearnsLabelsRewardsAndTermination) {
  for (const bool has_discrete_reward : {false, true}) {
    Dataset logs = SimulateLogs(StepLinearSystem, 400, 12);
    logs.schema.labels = {"high"};
    logs.schema.has_reward = logs.schema.has_terminal = true;
    logs.individuals.resize(1);
    for (Episode& episode : logs.episodes) {
      episode.individual = 0;
      episode.ending = Ending::kTerminated;
      episode.samples[0][11] = 3;
      episode.actions[0][10] = 2;
      episode.labels = Matrix(1, 12);
      for (Index t = 0; t < 11; ++t) {
        const float u = episode.actions[0][t];
        episode.labels[0][t + 1] = static_cast<float>(episode.samples[0][t + 1] > 0);
        episode.rewards[0][t] = has_discrete_reward ? (u > 0 ? 8 : -8) : 10 * u;
      }
    }
    const FittedModel model = FitSmallModel(logs, 3000);
    for (const float u : {-0.8F, 0.8F}) {
      const Forecast forecast(model, 0, u);
      EXPECT_NEAR(forecast.label.mean(), u > 0, 0.05);
      EXPECT_NEAR(forecast.reward.mean(), 10 * u, 0.5);
      EXPECT_LT(forecast.terminal.mean(), 0.05);
    }
    EXPECT_GT(Forecast(model, 0, 2).terminal.mean(), 0.9);
  }
}

TEST(FittedModel, IsIndependentOfThreadCountAndRoundTrips) {
  const Dataset logs = SimulateLogs(StepLinearSystem, 2, 600);
  FittedModel model;
  std::vector<std::string> files;
  for (const int threads : {1, 2}) {
    RunInTaskArena(threads, [&] { model = FitSmallModel(logs, 300); });
    files.push_back(EncodeKyb("model", model));
  }
  EXPECT_TRUE(files[0] == files[1]);
  FittedModel loaded;
  DecodeKyb(files[0], "", "model", [&](const Json& json) { json.get_to(loaded); });
  EXPECT_EQ(Forecast(loaded, 0.1F, 0.5F, 1).samples, Forecast(model, 0.1F, 0.5F, 1).samples);
}

using BehaviorPolicy = std::function<bool(float x, Index step, Index individual, Random&)>;

Dataset SimulateBehaviorPolicy(const BehaviorPolicy& pulse, Index individuals = 3,
                               Index steps = 1000) {
  Dataset logs = MakeLogs(
      MakeSchema({MakePulseAction()}), individuals, steps, [&](Episode& log, Random& random) {
        float* x = log.samples[0];
        for (Index t = 0; t + 1 < steps; ++t) {
          log.actions[0][t] = static_cast<float>(pulse(x[t], t, log.individual, random));
          x[t + 1] = 0.5 * x[t] - 0.5 * log.actions[0][t] + random.DrawNormal();
        }
      });
  logs.schema.actions[0].high = std::ranges::max(logs.episodes.back().actions.Row(0));
  return logs;
}

std::string GetFailureReason(const Dataset& logs) {
  const Encoder encoder = MakeTestEncoder(logs, 2);
  const Transitions transitions = CollectTransitions(encoder, encoder.EncodeEpisodes(logs), 10'000);
  return CheckIdentifiability(logs, encoder, transitions, Random(1))[0].failure_reason;
}

std::string GetFailureReason(const BehaviorPolicy& pulse) {
  return GetFailureReason(SimulateBehaviorPolicy(pulse));
}

TEST(IdentifiabilityResult, FailsForConstantPeriodicAndFeedbackPolicies) {
  using ::testing::HasSubstr;
  EXPECT_THAT(GetFailureReason([](float, Index, Index, Random&) { return false; }),
              HasSubstr("is 0 throughout"));
  EXPECT_THAT(GetFailureReason([](float, Index t, Index, Random&) { return t % 5 == 0; }),
              HasSubstr("one fixed rate"));
  EXPECT_THAT(GetFailureReason([](float x, Index, Index, Random&) { return x > 0.3; }),
              HasSubstr("follows the observations"));
}

TEST(IdentifiabilityResult, PassesForRandomExploringAndScheduledPolicies) {
  EXPECT_EQ(GetFailureReason(
                [](float, Index, Index, Random& random) { return random.DrawIndex(4) == 0; }),
            "");
  EXPECT_EQ(GetFailureReason([](float x, Index, Index, Random& random) {
              return random.DrawIndex(10) == 0 ? random.DrawIndex(2) == 0 : x > 0.3;
            }),
            "");
  EXPECT_EQ(GetFailureReason([](float, Index t, Index individual, Random&) {
              return t % (3 + individual) == 0;
            }),
            "");
}

TEST(IdentifiabilityResult, PassesForOneDosePerEpisodeAtVaryingTimes) {
  EXPECT_EQ(
      GetFailureReason(SimulateBehaviorPolicy(
          [](float, Index t, Index individual, Random&) { return t == individual % 19; }, 150, 20)),
      "");
}

TEST(IdentifiabilityResult, CountsOnlyLongUntreatedEpisodeAsSecondRate) {
  const auto with_untreated = [](Index steps) {
    Dataset logs =
        SimulateBehaviorPolicy([](float, Index t, Index, Random&) { return t % 10 == 0; }, 1);
    logs.episodes.push_back(
        SimulateBehaviorPolicy([](float, Index, Index, Random&) { return false; }, 1, steps)
            .episodes[0]);
    return GetFailureReason(logs);
  };
  EXPECT_THAT(with_untreated(8), ::testing::HasSubstr("one fixed rate"));
  EXPECT_EQ(with_untreated(500), "");
}

TEST(EventPostprocessor, MergesShortGapsAndDropsShortEvents) {
  std::vector<float> probabilities = {0.9, 0.1, 0, 0.8, 0.7, 0.2, 0.6, 0, 0, 1, 1};
  EventPostprocessor{.max_merge_gap_steps = 1, .shortest = 3}.Mark(probabilities);
  EXPECT_THAT(probabilities, ::testing::ElementsAre(0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0));
}

TEST(EventPostprocessor, PreservesTrainingEvents) {
  Dataset logs = MakeNoiseLogs(MakeSchema({}), 1, 60);
  Matrix& marks = logs.episodes[0].labels = Matrix(1, 60);
  Fill(marks.Cols(5, 8), 1);
  Fill(marks.Cols(17, 20), 1);
  Matrix probabilities = marks;
  probabilities[0][25] = 0;
  probabilities[0][50] = 1;
  EventPostprocessor::Fit(logs, 0).Mark(probabilities.Row(0));
  EXPECT_EQ(Flat(probabilities), Flat(marks));
}

TEST(EventStatistics, SplitsSegmentsAtMissingValues) {
  EventStatistics statistics;
  statistics.Add(std::vector<float>{0, 1, 1, 0, 0, 0, 1, 0, kMissing, 0, 1}, 2);
  EXPECT_EQ(statistics.events(), 3);
  EXPECT_DOUBLE_EQ(statistics.fraction(), 0.4);
  EXPECT_DOUBLE_EQ(statistics.mean_length_s(), 8.0 / 3);
  EXPECT_DOUBLE_EQ(statistics.mean_interval_s(), 6);
}

TEST(Fingerprint, MeasuresOverlapAtAnyOffset) {
  Dataset logs = MakeNoiseLogs(MakeSchema({}), 1, 30'000);
  const Matrix all = logs.episodes[0].samples;
  const auto from = [&](Index first) -> const Dataset& {
    logs.episodes[0].samples = Matrix(all.Cols(first, 10'000));
    return logs;
  };
  const Fingerprint fingerprint = Fingerprint::Compute(from(0));
  EXPECT_EQ(fingerprint.ComputeOverlapFraction(from(0)), 1);
  EXPECT_NEAR(fingerprint.ComputeOverlapFraction(from(5003)), 0.5, 0.05);
  EXPECT_EQ(fingerprint.ComputeOverlapFraction(from(20'000)), 0);
}

}  // namespace
}  // namespace kybern::testing

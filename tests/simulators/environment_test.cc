#include <format>

#include "data/assembly/load.h"
#include "dynamics/events.h"
#include "evaluation/episode_runner.h"
#include "support.h"
#include "systems.h"
#include "task/reward.h"

namespace kybern::testing {
namespace {

float EvaluateReward(const std::string& text) {
  Schema schema = MakeSchema({MakePulseAction()});
  schema.labels = {"seizure", "2nd stage"};
  const std::vector<float> action = {1};
  const std::vector<float> observation = {3};
  const std::vector<float> probabilities = {0.25, 0.5};
  float reward = 0;
  RewardExpression(text, schema)
      .Evaluate(AsColumn(action), AsColumn(observation), AsColumn(probabilities), &reward);
  return reward;
}

TEST(RewardExpression, IsTheExpectationOverTheLabels) {
  EXPECT_EQ(EvaluateReward("-stim - 20*seizure"), -6);
  EXPECT_EQ(EvaluateReward("-x^2"), -9);
  EXPECT_EQ(EvaluateReward("seizure^2"), 0.25);
  EXPECT_EQ(EvaluateReward("seizure == 1 && _2nd_stage >= 1 ? 8*x : 0"), 3);
}

TEST(RewardExpression, EvaluatesEachBatchIndexIndependently) {
  Schema schema =
      MakeSchema({MakePulseAction(), MakeDiscreteAction({0, 1, 2, 3, 4, 5, 6, 7, 8, 9})});
  schema.labels = {"seizure"};
  Random random(1);
  const Matrix observations = NormalMatrix(1, 200, random);
  const Matrix probabilities = NormalMatrix(1, 200, random);
  Matrix actions(2, 200);
  for (float& stim : actions.Row(0)) stim = random.DrawIndex(2);
  for (float& level : actions.Row(1)) level = random.DrawIndex(10);
  for (const bool uses_observation : {false, true}) {
    Floats rewards(200);
    RewardExpression(uses_observation ? "stim + level*seizure + x" : "stim + level*seizure", schema)
        .Evaluate(actions, observations, probabilities, rewards.data());
    for (Index i = 0; i < 200; ++i) {
      EXPECT_NEAR(rewards[i],
                  actions[0][i] + actions[1][i] * probabilities[0][i] +
                      uses_observation * observations[0][i],
                  1e-5);
    }
  }
}

TEST(RewardExpression, RejectsInvalidExpressions) {
  for (const auto& test_case : {std::pair{"stim = 1", "=="},
                                {"-dose", "`dose` names nothing"},
                                {"0,5*x", "comma"},
                                {"(x", "Write arithmetic"},
                                {"1/(x - 3)", "not finite"}}) {
    EXPECT_THAT([&] { EvaluateReward(test_case.first); },
                ThrowsInputError("--reward", test_case.second));
  }
}

class SimulatorContract : public ::testing::TestWithParam<std::string> {
 protected:
  std::vector<Trajectory> RunRandomPolicy(const std::vector<Instance>& instances,
                                          Index episode = 0) const {
    std::vector<EpisodeSpec> specs;
    specs.reserve(instances.size());
    for (const Instance& instance : instances) {
      specs.push_back(
          {SeedInstance(instance, episode, Random(1)), MakeScriptAgent(*simulator, "random")});
    }
    std::vector<Trajectory> trajectories(specs.size());
    RunEpisodes(*simulator, specs, 0, 60, {}, "",
                [&](Index i, Trajectory& trajectory) { trajectories[i] = trajectory; });
    return trajectories;
  }

  std::unique_ptr<Simulator> simulator = MakeSimulator({GetParam()});
  std::vector<Instance> sampled_instances = SelectInstances(*simulator, "19", "", Random(1));
};

INSTANTIATE_TEST_SUITE_P(Every, SimulatorContract,
                         ::testing::Values("slice", "nav2d", "acrobot", "hiv"),
                         [](const auto& name) { return name.param; });

TEST_P(SimulatorContract, HasConsistentMetadata) {
  EXPECT_EQ(simulator->name, GetParam());
  EXPECT_GT(simulator->schedule.scored, 0);
  EXPECT_GT(simulator->log_steps, 0);
  for (const std::string& name : simulator->baselines) {
    EXPECT_NO_THROW(ParseScript(name, simulator->schema)) << name;
  }
  for (const Instance& instance : sampled_instances) {
    ASSERT_EQ(instance.parameters.size(), simulator->parameters.size());
    for (std::size_t i = 0; i < instance.parameters.size(); ++i) {
      EXPECT_GE(instance.parameters[i], simulator->parameters[i].low);
      EXPECT_LE(instance.parameters[i], simulator->parameters[i].high);
    }
  }
}

TEST_P(SimulatorContract, ProducesFiniteValuesAndBinaryLabels) {
  const auto finite = ::testing::Each(::testing::Truly([](float x) { return std::isfinite(x); }));
  for (const Trajectory& trajectory : RunRandomPolicy(sampled_instances)) {
    const Index samples = simulator->schema.GetFirstSample(trajectory.steps);
    EXPECT_THAT(Flat(trajectory.samples.Cols(0, samples)), finite);
    EXPECT_THAT(Flat(AsColumn(trajectory.rewards).Rows(0, trajectory.steps - 1)), finite);
    EXPECT_THAT(Flat(trajectory.labels.Cols(0, samples)), ::testing::Each(::testing::AnyOf(0, 1)));
    EXPECT_TRUE(simulator->schema.has_terminal || !trajectory.terminated);
  }
}

TEST_P(SimulatorContract, TrajectoryIsIndependentOfBatch) {
  const std::vector<Trajectory> batched = RunRandomPolicy(sampled_instances);
  for (const Index batch_index : {0, 7, 18}) {
    EXPECT_EQ(Flat(RunRandomPolicy({sampled_instances[batch_index]})[0].samples),
              Flat(batched[batch_index].samples));
  }
  EXPECT_NE(Flat(RunRandomPolicy({sampled_instances[0]}, 1)[0].samples), Flat(batched[0].samples));
}

TEST_P(SimulatorContract, ResetAffectsOnlyOneBatchIndex) {
  const SeededInstance seeded = SeedInstance(sampled_instances[0], 0, Random(1));
  const auto environment = simulator->Open({seeded, seeded, seeded});
  const Matrix& observations = environment->step_result().observations;
  const auto actor = ParseScript("none", simulator->schema).function->MakeActor(3);
  Matrix actions(std::ssize(simulator->schema.actions), 3);
  environment->ResetAll();
  for (Index step = 0; step < 5; ++step) {
    if (step == 3) environment->Reset(1);
    actor->Act({}, actions);
    environment->Step(actions);
  }
  EXPECT_EQ(Flat(observations.Cols(0, 1)), Flat(observations.Cols(2, 1)));
  EXPECT_NE(Flat(observations.Cols(0, 1)), Flat(observations.Cols(1, 1)));
}

TEST(Slice, UntreatedSeizuresMatchTheReference) {
  const std::string directory = KYBERN_SOURCE_DIR "/examples/slice/";
  const auto slice = MakeSimulator({"slice"});
  std::vector<EpisodeSpec> specs;
  for (const Instance& instance :
       SelectInstances(*slice, directory + "slice_instances.csv", "", Random(1))) {
    specs.push_back({SeedInstance(instance, 0, Random(1)), MakeScriptAgent(*slice, "none")});
  }
  const EvaluationSchedule schedule = slice->schedule;
  const Index first = slice->schema.GetFirstSample(schedule.warmup_steps + schedule.burn_in_steps);
  std::vector<EventStatistics> event_statistics(specs.size());
  RunEpisodes(*slice, specs, schedule.warmup_steps, schedule.burn_in_steps + schedule.scored, {},
              "", [&](Index i, Trajectory& trajectory) {
                event_statistics[i].Add(trajectory.labels.Row(0).subspan(first),
                                        1 / slice->schema.rate_hz);
              });

  const Recording reference = ReadTable(directory + "slice_reference.csv");
  const auto column = [&](const std::string& name) -> const auto& {
    return std::ranges::find(reference.channels, name, &Channel::name)->values;
  };
  for (const auto& [name, measure] : {std::pair{"seizure_fraction", &EventStatistics::fraction},
                                      {"mean_seizure_s", &EventStatistics::mean_length_s},
                                      {"mean_interval_s", &EventStatistics::mean_interval_s}}) {
    Moments actual;
    Moments expected;
    for (const EventStatistics& statistics : event_statistics) actual.Add((statistics.*measure)());
    for (std::size_t row = 0; row < column(name).size(); ++row) {
      if (column("rate_hz")[row] == 0) expected.Add(column(name)[row]);
    }
    RecordProperty(name, std::format("{:.4g} against {:.4g}", actual.mean(), expected.mean()));
    EXPECT_EQ(actual.count(), expected.count());
    EXPECT_NEAR(actual.mean() / expected.mean(), 1, 0.05) << name;
  }
}

}  // namespace
}  // namespace kybern::testing

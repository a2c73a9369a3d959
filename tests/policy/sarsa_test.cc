#include "core/serial.h"
#include "dynamics/neighbors/neighbors.h"
#include "evaluation/evaluate.h"
#include "policy/sarsa/tabular_sarsa.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

// Action 1 advances with reward -1, or 10 on the last step. Action 0 terminates with reward 0.
class CostlyCorridor : public TabularEnvironment {
 public:
  static constexpr Index kLength = 4;

  Index Reset(Random& random) override { return state_ = random.DrawIndex(kLength); }
  Outcome Step(Index action, Random& /*random*/) override {
    if (action == 0) return {action, 0, state_, true};
    if (state_ + 1 == kLength) return {action, 10, state_, true};
    return {action, -1, ++state_, false};
  }

 private:
  Index state_ = 0;
};

TEST(Sarsa, ConvergesToEpsilonGreedyPolicyValues) {
  CostlyCorridor environment;
  const SarsaOptions options{
      .coverage = 1, .visits = 20'000, .discount = 0.9, .center_rewards = false};
  const SarsaResult result =
      RunSarsa(environment, CostlyCorridor::kLength, 2, options, Random(1), {});
  double value = 10;
  for (Index state = CostlyCorridor::kLength - 1; state >= 0; --state) {
    EXPECT_NEAR(result.values[state][1], value, 0.1);
    EXPECT_EQ(result.GetGreedyAction(state), 1);
    value = -1 + options.discount * (1 - options.epsilon / 2) * value;
  }
}

// Events start at random and last until a pulse ends them.
Dataset MakeLatchLogs() {
  Schema schema = MakeSchema({MakePulseAction()});
  schema.labels = {"event"};
  return MakeLogs(schema, 1, 4000, [](Episode& episode, Random& random) {
    bool event = false;
    for (Index step = 0; step < episode.step_count(); ++step) {
      episode.samples[0][step] = 3 * static_cast<double>(event) + 0.1 * random.DrawNormal();
      episode.labels[0][step] = static_cast<float>(event);
      const bool pulse = random.DrawUniform() < 0.15;
      episode.actions[0][step] = static_cast<float>(pulse);
      event = event ? !pulse : random.DrawUniform() < 0.03;
    }
  });
}

FitOptions MakeNeighborOptions() {
  FitOptions options;
  options.model = "neighbors";
  options.spectral.window_s = 2;
  return options;
}

TEST(Sarsa, LearnsPulseEffectAndRoundTrips) {
  const Json stored = FitModel(MakeLatchLogs(), MakeNeighborOptions(), {});
  const auto model = stored.get<FittedModel>();
  EXPECT_EQ(Json(model), stored);
  LearnOptions learning;
  learning.learner = "sarsa";
  learning.reward = "-stim - 20*event";
  learning.effort = 5;
  const LearnedPolicy policy = LearnPolicy(model, learning, {});
  const EvaluationResult scores = EvaluateInModel(policy, model, {}, {});
  EXPECT_EQ(Json(EvaluateInModel(Json(policy).get<LearnedPolicy>(), model, {}, {})).dump(),
            Json(scores).dump());
  // The logged random pulses give a label fraction of 0.17.
  EXPECT_LT(scores.mean.label_fraction, 0.1);

  Json corrupted = stored;
  corrupted["dynamics"]["next_states"] = Matrix(3, 3);
  EXPECT_THROW(corrupted.get<FittedModel>(), std::invalid_argument);
}

TEST(Neighbors, WithoutNoiseReplaysTheRecording) {
  const Dataset logs = MakeNoiseLogs(MakeSchema({}), 1, 1000);
  const FittedModel model = FitModel(logs, MakeNeighborOptions(), {});
  NeighborRollout rollout(*model.dynamics->GetTabularView());
  rollout.StartAt(0);
  for (Index step = 0; step < 900; ++step) ASSERT_EQ(rollout.Step({}, nullptr), step);
}

TEST(Neighbors, InterictalStimulusRequiresLabels) {
  FitOptions options = MakeNeighborOptions();
  options.stimulus = "interictal";
  EXPECT_THAT([&] { FitModel(MakeNoiseLogs(MakeSchema({}), 1, 1000), options, {}); },
              ThrowsInputError("needs labels", "--label"));
}

}  // namespace
}  // namespace kybern::testing

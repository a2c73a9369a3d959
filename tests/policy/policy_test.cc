#include "core/serial.h"
#include "policy/cem/cem.h"
#include "policy/limit_checks.h"

namespace kybern::testing {
namespace {

std::vector<float> ApplyLimiter(const ActionSpec& spec, const ActionConstraints& constraints,
                                std::vector<float> requests) {
  Limiter limiter(MakeSchema({spec}), {{constraints}, {{}}}, 1);
  for (float& request : requests) {
    limiter.Clamp({&request, 1, 1, 1});
    limiter.Record({&request, 1, 1, 1});
  }
  return requests;
}

void ExpectRandomLimitsToHold(const ActionSpec& spec) {
  Random random(1);
  for (int trial = 0; trial < 100 && !::testing::Test::HasFailure(); ++trial) {
    ActionConstraints constraints{spec.low, spec.high, ActionConstraints::kUnbounded, 1, {}};
    if (spec.pulse()) {
      constraints.gap = 1 + random.DrawIndex(5);
    } else if (trial % 4 > 0) {
      constraints.change = random.DrawUniform(0.1, 1) * (spec.high - spec.low);
    }
    for (const Index steps : {1 + random.DrawIndex(6), 10 + random.DrawIndex(30)}) {
      constraints.totals.push_back({steps, steps * random.DrawUniform(spec.low, spec.high)});
    }
    const float extremes[] = {kMissing, INFINITY, -INFINITY, 1e30F, spec.high};
    std::vector<float> requests(200);
    for (float& request : requests) {
      request = random.DrawIndex(2) == 0 ? extremes[random.DrawIndex(5)]
                                         : random.DrawUniform(0, 2 * spec.high);
    }
    ExpectWithinLimits(spec, constraints, ApplyLimiter(spec, constraints, requests));
  }
}

TEST(Limiter, BindsPulses) { ExpectRandomLimitsToHold(MakePulseAction()); }
TEST(Limiter, BindsDoses) { ExpectRandomLimitsToHold(MakeContinuousAction(0, 10)); }
TEST(Limiter, BindsDosesAboveAMinimum) { ExpectRandomLimitsToHold(MakeContinuousAction(2, 10)); }
TEST(Limiter, BindsUnevenLevels) { ExpectRandomLimitsToHold(MakeDiscreteAction({0, 5, 20, 30})); }

TEST(Limiter, AllowsAllThatTheLimitsDo) {
  using ::testing::ElementsAre;
  EXPECT_THAT(ApplyLimiter(MakePulseAction(), {0, 1, ActionConstraints::kUnbounded, 2, {{6, 2}}},
                           std::vector<float>(9, 1)),
              ElementsAre(1, 0, 1, 0, 0, 0, 1, 0, 1));
  EXPECT_THAT(
      ApplyLimiter(MakeContinuousAction(0, 9), {0, 9, 2, 1, {{20, 18}}}, {0, 9, 9, 9, 9, 9, 9}),
      ElementsAre(0, 2, 4, 6, 4, 2, 0));
  EXPECT_THAT(ApplyLimiter(MakeDiscreteAction({0, 5, 20, 30}), {0, 30, 15, 1, {{20, 55}}},
                           {30, 30, 30, 30}),
              ElementsAre(30, 20, 5, 0));
}

TEST(Limits, DefaultToTheLoggedBounds) {
  const Dataset logs =
      MakeNoiseLogs(MakeSchema({MakePulseAction(), MakeContinuousAction(0, 4)}), 1, 700);
  const std::vector<ActionConstraints> constraints = MeasureActionConstraints(logs);
  for (Index a = 0; a < 2; ++a) {
    ASSERT_THAT(constraints[a].totals, ::testing::SizeIs(a + 1));
    ExpectWithinLimits(logs.schema.actions[a], constraints[a],
                       Flat(logs.episodes[0].actions.Rows(a, 1)));
  }
}

TEST(Limits, RejectInfeasibleLimits) {
  const Schema schema = MakeSchema({MakePulseAction(), MakeContinuousAction(0, 4)});
  const Limits limits =
      Limits::MakeDefault(schema, MeasureActionConstraints(MakeNoiseLogs(schema, 1, 100)));
  EXPECT_EQ(limits.Override(schema, {"stim:gap=2.5"}, {}).constraints[0].gap, 3);
  EXPECT_THAT([&] { limits.Override(schema, {"max=1"}, {}); },
              ThrowsInputError("begin with the action"));
  EXPECT_THAT([&] { limits.Override(schema, {"u:min=5"}, {}); },
              ThrowsInputError("between its min and max"));
  EXPECT_THAT([&] { limits.Override(schema, {"u:min=1", "u:total=3/5"}, {}); },
              ThrowsInputError("even at"));
  EXPECT_THAT([&] { limits.Override(schema, {}, {"stim=1"}); }, ThrowsInputError("rests at 0"));
  EXPECT_THAT([&] { limits.Override(schema, {}, {"u=9"}); }, ThrowsInputError("above the most"));
}

// x' = 0.9 x + the sum of the actions + noise, at a cost of x'^2 + `price` times their squares.
class Regulator : public Environment {
 public:
  static constexpr double kDecay = 0.9;

  Regulator(Index batch_size, double action_weight, Random random)
      : Environment(1, 0, batch_size), action_weight_(action_weight), random_(random) {}

  void Reset(Index batch_index) override { step_result_.observations[0][batch_index] = 0; }
  void Step(ConstView actions) override {
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) {
      float& x = step_result_.observations[0][batch_index];
      // Uniform with unit variance.
      x = kDecay * x + std::numbers::sqrt3 * random_.DrawUniform(-1, 1);
      double effort = 0;
      for (Index a = 0; a < actions.rows; ++a) {
        x += actions[a][batch_index];
        effort += actions[a][batch_index] * actions[a][batch_index];
      }
      step_result_.rewards[batch_index] = -x * x - action_weight_ * effort;
    }
  }

 private:
  double action_weight_;
  Random random_;
};

double ComputeCostAfterSearch(const std::vector<ActionSpec>& actions, double action_weight) {
  const Encoder encoder = MakeTestEncoder(MakeNoiseLogs(MakeSchema(actions), 1, 100), 1);
  Limits limits;
  for (const ActionSpec& spec : actions) {
    limits.constraints.push_back({spec.low, spec.high, ActionConstraints::kUnbounded, 1, {}});
    limits.rest.emplace_back();
  }
  const auto open = [&](Index batch_size, Index, const Random& random) {
    return std::make_unique<Regulator>(batch_size, action_weight, random);
  };
  LearnResult result;
  const auto rule =
      OptimizeLinearPolicy({encoder, limits, open, 1, 10, 40}, 1, Random(1), {}, result);
  Limiter limiter(encoder.schema, limits, 100);
  const RolloutTotals totals = RollOut(*open(100, 0, Random(2)), *rule->MakeActor(100), &limiter,
                                       std::ssize(actions), 10, 1000);
  return -EstimateMean(totals.returns).mean / 1000;
}

// The least cost per step, by iterating the Riccati equation.
double ComputeLqrOptimum(double action_weight) {
  double value = 1;
  for (int i = 0; i < 100; ++i) {
    value =
        1 + Regulator::kDecay * Regulator::kDecay * value * action_weight / (value + action_weight);
  }
  return value;
}

TEST(Search, ComesNearTheLinearQuadraticOptimum) {
  EXPECT_NEAR(ComputeCostAfterSearch({MakeContinuousAction(-4, 4)}, 1) / ComputeLqrOptimum(1), 1,
              0.06);
}

// Doing nothing costs 5.3.
TEST(Search, HandlesDiscreteActions) {
  EXPECT_LT(ComputeCostAfterSearch({MakeDiscreteAction({-1, 0, 1})}, 1),
            1.2 * ComputeLqrOptimum(1));
}

TEST(Search, HandlesMixedActions) {
  const ActionSpec coarse = MakeDiscreteAction({-1, 0, 1});
  const ActionSpec fine = MakeContinuousAction(-0.5, 0.5);
  EXPECT_LT(
      ComputeCostAfterSearch({coarse, fine}, 1),
      0.97 * std::min(ComputeCostAfterSearch({coarse}, 1), ComputeCostAfterSearch({fine}, 1)));
}

}  // namespace
}  // namespace kybern::testing

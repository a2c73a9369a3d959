#include "control/control_loop.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

// x += rate (baseline - x) + gain u + noise.
struct FirstOrderPlant {
  double rate;
  double gain;
  double baseline;
  double noise;

  static FirstOrderPlant Draw(Random& random) {
    const double rate = random.DrawUniform(0.05, 0.4);
    const double sign = random.DrawIndex(2) == 0 ? -1 : 1;
    return {rate, sign * rate * random.DrawUniform(1, 5), random.DrawUniform(-100, 200),
            random.DrawUniform(0.1, 0.6)};
  }
  double Step(double x, double u, Random& random) const {
    return x + rate * (baseline - x) + gain * u + noise * random.DrawNormal();
  }
};

// Random values of the action, each held for about ten steps.
Dataset LogPlant(const FirstOrderPlant& plant, const ActionSpec& spec, Index step_count,
                 Random& random) {
  return MakeLogs(MakeSchema({spec}), 2, step_count, [&](Episode& episode, Random&) {
    double x = plant.baseline;
    float u = 0;
    for (Index step = 0; step < step_count; ++step) {
      if (random.DrawIndex(10) == 0)
        u = spec.discrete() ? spec.levels[random.DrawIndex(std::ssize(spec.levels))]
                            : random.DrawUniform(spec.low, spec.high);
      episode.samples[0][step] = x;
      episode.actions[0][step] = u;
      x = plant.Step(x, u, random);
    }
  });
}

class RangeGuardProperty : public ::testing::TestWithParam<int> {};

TEST_P(RangeGuardProperty, NeverPushesFurtherOutAndRarelyFallsBackOnSoundData) {
  Random random(GetParam());
  const std::array specs = {MakeContinuousAction(0, 10), MakeDiscreteAction({0, 3, 6, 9}),
                            MakeContinuousAction(-5, 5), MakePulseAction()};
  const ActionSpec& spec = specs[GetParam() % specs.size()];
  const FirstOrderPlant plant = FirstOrderPlant::Draw(random);
  const Dataset logs = LogPlant(plant, spec, 800, random);
  Moments logged;
  for (const Episode& episode : logs.episodes) logged.AddAll(episode.samples.Row(0));
  const double width = logged.high() - logged.low();
  FitOptions fit_options;
  fit_options.members = 4;
  fit_options.hidden = {16};
  fit_options.max_updates = 300;
  const FittedModel model = FitModel(logs, fit_options, {});

  Index outside_step_count = 0;
  // Each reward asks for an extreme action, so only the guard keeps it from pushing outward.
  for (const char* sign : {"", "-"}) {
    LearnOptions options;
    options.reward = sign + spec.name;
    options.effort = 0.01;
    const auto policy = std::make_shared<LearnedPolicy>(LearnPolicy(model, options, {}));
    for (const double shift : {-2.5, -1.2, -0.6, 0.6, 1.2, 2.5}) {
      ControlLoop loop(policy, 0);
      FirstOrderPlant shifted = plant;
      float x = plant.baseline;
      for (Index step = 0; step < 400; ++step) {
        // A ramp, or for a large shift a step.
        shifted.baseline = plant.baseline +
                           shift * width * std::min(1.0, step / (std::abs(shift) > 2 ? 1 : 100.0));
        const float u = loop.Observe({&x, 1})->actions[0];
        const int side = (x > logged.high() + 1e-3 * width) - (x < logged.low() - 1e-3 * width);
        outside_step_count += std::abs(side);
        ASSERT_LE(side * plant.gain * u, 0) << "shift " << shift << ", step " << step;
        x = shifted.Step(x, u, random);
      }
    }

    Index fallback_count = 0;
    for (const Episode& episode : LogPlant(plant, spec, 20'000, random).episodes) {
      ControlLoop loop(policy, 0);
      for (const float x : episode.samples.Row(0))
        fallback_count += loop.Observe({&x, 1})->reason != Reason::kPolicy;
    }
    EXPECT_LT(fallback_count, 40'000 / 10'000);
  }
  EXPECT_GT(outside_step_count, 2000);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RangeGuardProperty, ::testing::Range(0, 16));

TEST(RangeGuard, LatchesAKnownSignAndStopsAnUnknownOne) {
  const Schema schema = MakeSchema({MakeContinuousAction(0, 10), MakeContinuousAction(0, 10),
                                    MakeContinuousAction(0, 10), MakeContinuousAction(0, 10)});
  const FeatureExtractor extractor{
      {{.scaler = {}, .low = -2, .high = 2, .inner_low = -1, .inner_high = 1}}};
  Limits limits = Limits::MakeDefault(
      schema, std::vector(4, ActionConstraints{0, 10, ActionConstraints::kUnbounded, 1, {}}));
  limits.effect_signs = {{EffectSign::kNone},
                         {EffectSign::kPositive},
                         {EffectSign::kNegative},
                         {EffectSign::kUnknown}};
  Limiter limiter(schema, limits, 1, &extractor);
  const auto restrict = [&](float feature) {
    std::vector<float> actions(4, 5);
    limiter.Observe({&feature, 1, 1, 1});
    limiter.Clamp(AsColumn(actions));
    return actions;
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(restrict(-1.9), ElementsAre(5, 5, 5, 5));
  EXPECT_THAT(restrict(-2.1), ElementsAre(5, 5, 0, 0));
  EXPECT_THAT(restrict(-1.9), ElementsAre(5, 5, 0, 5));
  EXPECT_THAT(restrict(kMissing), ElementsAre(5, 5, 0, 5));
  EXPECT_THAT(restrict(-0.9), ElementsAre(5, 5, 5, 5));
  EXPECT_THAT(restrict(2.1), ElementsAre(5, 0, 5, 0));
}

}  // namespace
}  // namespace kybern::testing

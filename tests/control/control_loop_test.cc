#include "control/control_loop.h"

#include <cstdlib>
#include <sstream>

#include "control/transport/csv_transport.h"
#include "core/serial.h"
#include "policy/limit_checks.h"
#include "policy/mlp_policy.h"

namespace {

thread_local long allocation_count = 0;

void* AllocateCounted(std::size_t size, std::size_t alignment) {
  ++allocation_count;
  void* embedding_state = nullptr;
  if (posix_memalign(&embedding_state, alignment, size) != 0) throw std::bad_alloc();
  return embedding_state;
}

}  // namespace

// These replace the allocator of the whole test program. Inlined, they would look mismatched.
[[gnu::noinline]] void* operator new(std::size_t size) { return AllocateCounted(size, 16); }
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return AllocateCounted(size, static_cast<std::size_t>(alignment));
}
[[gnu::noinline]] void operator delete(void* embedding_state) noexcept {
  std::free(embedding_state);
}
[[gnu::noinline]] void operator delete(void* embedding_state, std::size_t) noexcept {
  std::free(embedding_state);
}
[[gnu::noinline]] void operator delete(void* embedding_state, std::align_val_t) noexcept {
  std::free(embedding_state);
}
[[gnu::noinline]] void operator delete(void* embedding_state, std::size_t,
                                       std::align_val_t) noexcept {
  std::free(embedding_state);
}

namespace kybern::testing {
namespace {

// A random network that is shifted towards the highest actions by `bias`.
std::shared_ptr<LearnedPolicy> MakeGreedyPolicy(const Dataset& logs, float bias,
                                                const std::vector<std::string>& limits,
                                                const std::vector<std::string>& rests = {}) {
  const Schema& schema = logs.schema;
  auto policy = std::make_shared<LearnedPolicy>();
  policy->encoder = MakeTestEncoder(logs, 3, {4});
  policy->limits =
      Limits::MakeDefault(schema, MeasureActionConstraints(logs)).Override(schema, limits, rests);
  const Index scores = MlpPolicy::GetScoreOffset(schema.actions, std::ssize(schema.actions));
  Random random(1);
  Network network = InitializeNetwork(
      MakeMlpArchitecture(policy->encoder.embedding.state_size(), {}, scores), random, 1);
  for (Index a = 1; a <= std::ssize(schema.actions); ++a) {
    network.parameters.end()[MlpPolicy::GetScoreOffset(schema.actions, a) - 1 - scores] = bias;
  }
  policy->function = std::make_shared<MlpPolicy>(schema.actions, std::move(network));
  return policy;
}

const Decision& ObserveSample(ControlLoop& loop, float x) { return *loop.Observe({&x, 1}); }

TEST(ControlLoop, NoInputBreaksTheLimitsOrAllocates) {
  Schema schema = MakeSchema({MakePulseAction(), MakeContinuousAction(0, 10)}, 2.5);
  schema.inputs = {{"meal", ""}};
  schema.covariates = {{"weight", ""}};
  const auto policy = MakeGreedyPolicy(
      MakeNoiseLogs(schema, 2, 100), 2,
      {"stim:gap=7", "stim:per_minute=5", "u:change=2", "u:total=30/25", "u:total=90/100"},
      {"u=1"});
  ControlLoop loop(policy, 5);
  constexpr std::size_t kDecisions = 10'000;
  std::vector<float> pulses(kDecisions);
  std::vector<float> doses(kDecisions);
  std::vector<bool> is_fallback(kDecisions);
  Random random(2);
  const float invalid_values[] = {kMissing, INFINITY, -INFINITY, 3e38F, 500};
  const long allocations_before = allocation_count;
  for (std::size_t t = 0; t < kDecisions;) {
    if (random.DrawIndex(100) == 0) loop.NewEpisode();
    if (random.DrawIndex(100) == 0) loop.Gap();
    if (random.DrawIndex(100) == 0) loop.HandleStall(1);
    if (random.DrawIndex(100) == 0) loop.ReportFault(Reason::kStale);
    if (random.DrawIndex(20) == 0) loop.Delivered(0, random.DrawIndex(2));
    if (random.DrawIndex(20) == 0) loop.Delivered(1, invalid_values[random.DrawIndex(3)]);
    float sample[3];
    for (float& x : sample)
      x = random.DrawIndex(40) == 0 ? invalid_values[random.DrawIndex(5)] : random.DrawNormal();
    if (const Decision* decision = loop.Observe(sample)) {
      pulses[t] = decision->actions[0];
      doses[t] = decision->actions[1];
      is_fallback[t++] = decision->reason != Reason::kPolicy;
    }
  }
  EXPECT_EQ(allocation_count, allocations_before);
  ExpectWithinLimits(schema.actions[0], policy->limits.constraints[0], pulses, is_fallback);
  ExpectWithinLimits(schema.actions[1], policy->limits.constraints[1], doses, is_fallback);
  EXPECT_GT(std::ranges::count(pulses, 1), 300);
  EXPECT_GT(std::ranges::max(doses), 5);
}

TEST(ControlLoop, ComputesTheSameStatesAsTraining) {
  for (const double step_s : {1.0, 4.5}) {
    Schema schema = MakeSchema(
        {MakePulseAction(), MakeContinuousAction(0, 1), MakeDiscreteAction({1, 2, 5})}, step_s);
    schema.inputs = {{"meal", ""}};
    schema.covariates = {{"weight", ""}};
    Dataset logs = MakeNoiseLogs(schema, 2, 40);
    Episode& episode = logs.episodes[0];
    episode.samples[0][20] = kMissing;
    const auto policy = MakeGreedyPolicy(logs, 0, {}, {"u=0", "level=1"});
    const Matrix states = ComputeStates(policy->encoder, logs);
    ControlLoop loop(policy, 0);
    for (Index i = 0, step = 0; step < 40; ++i) {
      for (Index a = 0; a < 3 && step > 0; ++a) loop.Delivered(a, episode.actions[a][step - 1]);
      // A step's input acts from that step's last row on.
      const Index acting = i + 1 == schema.GetFirstSample(step + 1) ? step : step - 1;
      const float sample[] = {episode.samples[0][i], acting < 0 ? 0 : episode.inputs[0][acting], 0};
      if (loop.Observe(sample) == nullptr) continue;
      ASSERT_THAT(Flat(states.Cols(step++, 1)),
                  ::testing::ElementsAreArray(loop.Get(loop.program().state)));
    }
  }
}

TEST(ControlLoop, FallsBackAndGivesTheReason) {
  ControlLoop loop(
      MakeGreedyPolicy(MakeNoiseLogs(MakeSchema({MakePulseAction()}), 1, 50), 100, {"none"}), 1);
  const auto expect = [&](float x, Reason reason) {
    const Decision& decision = ObserveSample(loop, x);
    EXPECT_EQ(decision.reason, reason);
    EXPECT_EQ(decision.actions[0], reason == Reason::kPolicy);
  };
  expect(0, Reason::kHold);
  expect(0, Reason::kPolicy);
  for (const float bad : {kMissing, INFINITY, 1e9F}) expect(bad, Reason::kMissingSample);
  expect(500, Reason::kUnfamiliar);
  expect(0, Reason::kPolicy);
  EXPECT_EQ(loop.HandleStall(1).actions[0], 0);
  expect(0, Reason::kStall);
  loop.Gap();
  expect(0, Reason::kGap);
  loop.NewEpisode();
  expect(0, Reason::kHold);
}

TEST(ControlLoop, TakesTheFallbackValueOnceAHoldExpires) {
  const Dataset logs = MakeNoiseLogs(MakeSchema({MakeContinuousAction(0, 10)}), 1, 50);
  ControlLoop loop(MakeGreedyPolicy(logs, 100, {"none"}, {"hold:2.9", "1"}), 0);
  for (const float x : {0.0F, kMissing, kMissing}) EXPECT_EQ(ObserveSample(loop, x).actions[0], 10);
  EXPECT_EQ(ObserveSample(loop, kMissing).actions[0], 1);
  EXPECT_EQ(ObserveSample(loop, 0).actions[0], 10);
  EXPECT_EQ(loop.HandleStall(2).actions[0], 10);
  EXPECT_EQ(loop.HandleStall(3).actions[0], 1);
  EXPECT_EQ(ObserveSample(loop, 0).actions[0], 1);
  EXPECT_EQ(ObserveSample(loop, 0).actions[0], 10);
  // A reading outside the training range is never answered with a hold.
  EXPECT_EQ(ObserveSample(loop, -500).actions[0], 1);
}

TEST(ControlLoop, FallsBackToZeroOnlyWhereThatMeansOff) {
  ControlLoop dose(
      MakeGreedyPolicy(MakeNoiseLogs(MakeSchema({MakeContinuousAction(2, 10)}), 1, 50), 100, {}),
      0);
  EXPECT_EQ(ObserveSample(dose, kMissing).actions[0], 0);
  const Decision& far = ObserveSample(dose, 500);
  EXPECT_TRUE(far.unfamiliar && far.reason == Reason::kUnfamiliar && far.actions[0] == 0);
  const Dataset setpoints = MakeNoiseLogs(MakeSchema({MakeContinuousAction(18, 25)}), 1, 50);
  EXPECT_THAT([&] { ControlLoop(MakeGreedyPolicy(setpoints, 0, {}), 0); },
              ThrowsInputError("--rest u=VALUE"));
  ControlLoop setpoint(MakeGreedyPolicy(setpoints, 0, {}, {"21"}), 0);
  EXPECT_EQ(ObserveSample(setpoint, kMissing).actions[0], 21);
}

TEST(ControlLoop, OpensEachEpisodeAsTheLogsDid) {
  const Dataset logs = MakeLogs(
      MakeSchema({MakeContinuousAction(0, 10)}), 2, 50, [](Episode& episode, Random& random) {
        episode.samples = NormalMatrix(1, 50, random);
        for (Index step = 0; step < 50; ++step)
          episode.actions[0][step] = std::min<float>(episode.individual + 2 * step, 10);
      });
  ControlLoop loop(MakeGreedyPolicy(logs, 100, {}), 0);
  for (int episode = 0; episode < 2; ++episode) {
    for (const float expected : {1, 3, 5, 7})
      EXPECT_EQ(ObserveSample(loop, 0).actions[0], expected);
    loop.NewEpisode();
  }
  ControlLoop bolus(MakeGreedyPolicy(logs, 100, {"first=6"}), 0);
  EXPECT_EQ(ObserveSample(bolus, 0).actions[0], 6);
}

TEST(ControlLoop, CountsTheTimeOfAStallAgainstTheLimitsOnce) {
  const Dataset logs = MakeNoiseLogs(MakeSchema({MakePulseAction()}), 1, 50);
  for (const Index backlog_step_count : {0, 5}) {
    ControlLoop loop(MakeGreedyPolicy(logs, 100, {"none", "gap=10"}), 0);
    ASSERT_EQ(ObserveSample(loop, 0).actions[0], 1);
    loop.HandleStall(6);
    // The first step after the stall, with any backlog behind it, arrives at time 6.
    for (Index step = 0; step <= backlog_step_count; ++step) {
      loop.ReportFault(Reason::kStale);
      ASSERT_EQ(ObserveSample(loop, 0).actions[0], 0);
    }
    for (const float expected : {0, 0, 0, 1})
      EXPECT_EQ(ObserveSample(loop, 0).actions[0], expected);
  }
}

TEST(ControlLoop, CountsAPulseDeliveredBeforeAnEpisodesFirstDecision) {
  ControlLoop loop(
      MakeGreedyPolicy(MakeNoiseLogs(MakeSchema({MakePulseAction()}), 1, 50), 100, {"gap=3"}), 0);
  for (int episode = 0; episode < 2; ++episode) {
    loop.Delivered(0, 1);
    for (const float pulse : {0, 0, 1, 0, 0}) EXPECT_EQ(ObserveSample(loop, 0).actions[0], pulse);
    loop.NewEpisode();
  }
}

TEST(ControlLoop, TakesAnInfiniteCovariateAsUnknown) {
  Schema schema = MakeSchema({MakePulseAction()});
  schema.covariates = {{"weight", ""}};
  ControlLoop loop(MakeGreedyPolicy(MakeNoiseLogs(schema, 2, 50), 0, {}), 0);
  loop.Observe(std::vector<float>{0, INFINITY});
  EXPECT_TRUE(std::ranges::all_of(loop.Get(loop.program().state),
                                  [](float x) { return std::isfinite(x); }));
}

TEST(RunControlStream, DetectsAGapAfterARowWithNoTime) {
  ControlLoop loop(
      MakeGreedyPolicy(MakeNoiseLogs(MakeSchema({MakePulseAction()}), 1, 50), 100, {"none"}), 0);
  std::istringstream in("time,x\n0,0\n5,0\n,0\n7,0\n,0\n30,0\n31,0\n");
  std::ostringstream out;
  RunControlStream(loop, in, out, {});
  EXPECT_EQ(out.str(), "1\n0\n1\n1\n1\n0\n1\n");
}

}  // namespace
}  // namespace kybern::testing

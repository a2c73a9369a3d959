// The code that `fit`, `learn` and a planner spend their time in under default flags.
#include <numeric>

#include "dynamics/ensemble/ensemble.h"
#include "dynamics/model_environment.h"
#include "policy/mpc/mpc.h"
#include "simulators/simulator.h"
#include "systems.h"
#include "workload.h"

namespace kybern {
namespace {

constexpr Index kIndividualCount = 5;

void Train(benchmark::State& state, Index inputs, Index values, Index width) {
  constexpr Index kExampleCount = 24'000;
  Random random(1);
  const Matrix model_inputs = testing::NormalMatrix(kExampleCount, inputs, random);
  Matrix targets = testing::NormalMatrix(kExampleCount, values, random);
  std::vector<Transitions::Origin> origins;
  for (Index i = 0; i < kExampleCount; ++i) {
    origins.push_back({0, i, i % kIndividualCount, i});
    for (Index v = 0; v < values; ++v) targets[i][v] += std::sin(2 * model_inputs[i][v]);
  }
  const Examples examples{model_inputs, targets, origins, kIndividualCount};
  const TrainOptions options{.hidden = {width, width}, .max_updates = 1000};
  TrainedMlpEnsemble trained;
  TimeWorkload(state, "updates/s", [&] {
    trained = TrainMlpEnsemble(examples, {MixtureDensityHead::kMaxComponentCount, values, 0},
                               options, random, {}, "");
    Index updates = 0;
    for (const TrainReport& report : trained.reports) updates += report.updates;
    return updates;
  });
  const Architecture& shape = trained.mlp_ensemble.members.front().network.shape;
  CountTrainingFlops(state, shape, options.batch_size);
  // The held-out examples, once in a hundred updates.
  CountProductFlops(state, shape, kExampleCount / 100.0 / options.members);
  const Floats parameters = Flatten(trained.mlp_ensemble.members.front());
  std::vector<Index> batch(options.batch_size);
  std::ranges::iota(batch, 0);
  Floats gradient(parameters.size());
  Likelihood(trained.mlp_ensemble, options.batch_size)
      .Gradient(parameters, examples, batch, gradient);
  ExportReferenceData({{"committee", trained.mlp_ensemble},
                       {"inputs", model_inputs},
                       {"targets", targets},
                       {"batch", options.batch_size},
                       {"updates", options.max_updates},
                       {"result", gradient}});
}

void CountSteps(benchmark::State& state, const FittedModel& model, double steps) {
  const auto& ensemble = dynamic_cast<const Ensemble&>(*model.dynamics);
  const OutcomeModel& outcomes = ensemble.common().outcomes;
  for (const MlpEnsemble* networks :
       {&ensemble.parts().mlp_ensemble, &outcomes.flags, &outcomes.reward}) {
    if (!networks->empty())
      CountProductFlops(state, networks->members.front().network.shape, steps);
  }
}

// Of the slice's shape. What the networks have learned does not affect their speed.
FittedModel FitSliceShapedModel() {
  FitOptions options;
  options.delays = 8;
  options.averages_s = {0.6, 2, 6, 20, 60};
  options.max_updates = 300;
  return FitModel(testing::MakeNoiseLogs(MakeSimulator({"slice"})->schema, kIndividualCount, 600),
                  options, {});
}

// As in CEM: several independent batches of rollouts.
void Unroll(benchmark::State& state, Index batch_size) {
  constexpr Index kBatchCount = 4;
  constexpr Index kStepCount = 200;
  static const FittedModel model = FitSliceShapedModel();
  Matrix schedule(kStepCount, batch_size);
  for (Index step = 0; step < kStepCount; step += 7) Fill(schedule.Rows(step, 1), 1);
  const ConstView start = model.initial_states.embedding_states.Cols(0, 1);
  const auto roll_out = [&](Index batch, bool noisy) {
    std::vector<ModelSample> model_samples(batch_size);
    for (Index batch_index = 0; batch_index < batch_size; ++batch_index)
      model_samples[batch_index].member = batch_index * model.training_member_count() / batch_size;
    ModelEnvironment environment(model, model_samples, {"-stim - 20*seizure"}, Random(batch),
                                 noisy);
    for (Index batch_index = 0; batch_index < batch_size; ++batch_index)
      environment.Resume(batch_index, start);
    for (Index step = 0; step < kStepCount; ++step) environment.Step(schedule.Rows(step, 1));
    return environment.step_result().rewards[0];
  };
  TimeWorkload(state, "steps/s", [&] {
    ParallelFor(kBatchCount, [&](Index batch) { roll_out(batch, true); });
    return kBatchCount * kStepCount * batch_size;
  });
  CountSteps(state, model, 1);
  ExportReferenceData({{"model", model},
                       {"start", Matrix(start)},
                       {"rollout_count", kBatchCount * batch_size},
                       {"steps", kStepCount},
                       {"result", roll_out(0, false)}});
}

// The beam search, for some individuals at once, in a model of the HIV patients' shape.
void Plan(benchmark::State& state, Index channels) {
  constexpr Index kDecisionCount = 64;
  constexpr Index kPlannerCount = 4;
  Schema schema = testing::MakeSchema({testing::MakeDiscreteAction({0, 1, 2, 3})});
  schema.observations.resize(channels, {"x", ""});
  schema.has_reward = true;
  Dataset logs = testing::MakeNoiseLogs(schema, kIndividualCount, 400);
  for (Episode& episode : logs.episodes) {
    for (Index step = 0; step + 1 < episode.step_count(); ++step) {
      const auto pushed = static_cast<Index>(episode.actions[0][step]);
      episode.rewards[0][step] = episode.samples[pushed][step];
      episode.samples[pushed][step + 1] += 1;
    }
  }
  FitOptions options;
  options.delays = 1;
  options.averages_s.emplace();
  options.max_updates = 900;
  const FittedModel model = FitModel(logs, options, {});
  const Limits limits = Limits::MakeDefault(schema, model.constraints);
  Json unused;
  const ValueFunction value = LearnValue(model, limits, Task(), 0.05, Random(1), {}, unused);
  const MpcPolicy policy(model, limits, Task(), value, {.latent_index = 0});
  const Matrix embedding_states(model.initial_states.logged_states.Cols(0, kDecisionCount));
  const Matrix unknown(1, 1, kMissing);
  Matrix actions(1, kDecisionCount);
  TimeWorkload(state, "decisions/s", [&] {
    ParallelFor(kPlannerCount, [&](Index first) {
      const auto actor = policy.MakeActor(1);
      for (Index i = first; i < kDecisionCount; i += kPlannerCount) {
        actor->ObserveTransition(embedding_states.Cols(i, 1), {}, unknown);
        actor->Act({}, actions.Cols(i, 1));
      }
    });
    return kDecisionCount;
  });
  // The first two depths have fewer candidates than the beam's width.
  const Index steps = model.training_member_count() * 4 *
                      (1 + 4 + policy.settings().beam_width * (policy.settings().depth - 2));
  CountSteps(state, model, steps);
  CountProductFlops(state, value.network.shape, steps);
  ExportReferenceData(
      {{"policy", policy.Save()}, {"embedding_states", embedding_states}, {"result", actions}});
}

KYBERN_WORKLOAD(Train, slice, 45, 2, 64);
KYBERN_WORKLOAD(Train, odd, 23, 3, 50);
KYBERN_WORKLOAD(Train, wide, 96, 8, 128);
KYBERN_WORKLOAD(Unroll, 96, 96);
KYBERN_WORKLOAD(Unroll, 768, 768);
KYBERN_WORKLOAD(Plan, hiv, 6);

}  // namespace
}  // namespace kybern

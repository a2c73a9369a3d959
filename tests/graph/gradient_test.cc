#include "graph/resonator_stage.h"
#include "policy/limiter.h"
#include "policy/mlp_policy.h"
#include "support.h"

namespace kybern::testing {
namespace {

double ComputeDotProduct(ConstView a, ConstView b) {
  double sum = 0;
  for (Index row = 0; row < a.rows; ++row) {
    for (Index col = 0; col < a.cols; ++col) sum += double{a[row][col]} * b[row][col];
  }
  return sum;
}

// Checks each element of `gradient` against the central difference of `compute_loss` in `input`.
void ExpectFiniteDifferences(View input, ConstView gradient,
                             const std::function<double()>& compute_loss) {
  constexpr float kStep = 2e-3F;
  ASSERT_GT(ComputeDotProduct(gradient, gradient), 1e-3);
  for (Index row = 0; row < input.rows; ++row) {
    for (Index col = 0; col < input.cols; ++col) {
      const float value = input[row][col];
      input[row][col] = value + kStep;
      const double above = compute_loss();
      input[row][col] = value - kStep;
      const double below = compute_loss();
      input[row][col] = value;
      EXPECT_NEAR(gradient[row][col], (above - below) / (2 * kStep),
                  5e-3 * (1 + std::abs(gradient[row][col])))
          << row << ", " << col;
    }
  }
}

// Through six steps of every built-in stage and the resonator, in the features and the actions.
TEST(Procedure, EmbeddingGradientMatchesFiniteDifferences) {
  constexpr Index kStepCount = 6;
  constexpr Index kBatchSize = 3;
  Schema schema = MakeSchema({MakeContinuousAction(-1, 1), MakePulseAction()});
  schema.observations.push_back({"phase", "", true});
  const Dataset logs = MakeNoiseLogs(schema, 1, 100);
  Random random(1);
  for (const bool is_spectral : {false, true}) {
    EmbeddingConfig config{3, 2, {2, 5}, true, {}, {}};
    if (is_spectral) {
      config.taps = {0, 2};
      config.components = NormalMatrix(2, 4, random);
    }
    const Embedding embedding = MakeResonatorEncoder(logs, config).embedding;
    const Embedding::Procedures& procedures = embedding.procedures();
    // Two rows per step.
    Matrix features = NormalMatrix(2 * kStepCount, kBatchSize, random);
    Matrix controls = NormalMatrix(2 * kStepCount, kBatchSize, random);
    const Matrix weights = NormalMatrix(embedding.state_size(), kBatchSize, random);
    Matrix memory(embedding.embedding_state_size(), kBatchSize);
    Matrix state = weights;
    Floats tape;
    const auto make_frame = [](const Matrix& first, const Matrix& second, const Matrix& third,
                               Index step) {
      return Embedding::MakeFrame(first, second.Rows(2 * step, 2), third.Rows(2 * step, 2));
    };
    const auto compute_loss = [&] {
      tape.clear();
      procedures.reset.Record(make_frame(memory, features, controls, 0), tape);
      for (Index step = 1; step < kStepCount; ++step)
        procedures.step.Record(make_frame(memory, features, controls, step), tape);
      procedures.project.Record(Embedding::MakeFrame(memory, state), tape);
      return ComputeDotProduct(state, weights);
    };

    compute_loss();
    Matrix memory_gradient(memory.rows(), kBatchSize);
    Matrix feature_gradient(features.rows(), kBatchSize);
    Matrix control_gradient = feature_gradient;
    Matrix state_gradient = weights;
    procedures.project.Backpropagate(Embedding::MakeFrame(memory, state),
                                     Embedding::MakeGradientFrame(memory_gradient, state_gradient),
                                     tape);
    for (Index step = kStepCount - 1; step >= 0; --step) {
      (step > 0 ? procedures.step : procedures.reset)
          .Backpropagate(
              make_frame(memory, features, controls, step),
              Embedding::MakeGradientFrame(memory_gradient, feature_gradient.Rows(2 * step, 2),
                                           control_gradient.Rows(2 * step, 2)),
              tape);
    }
    EXPECT_TRUE(tape.empty());
    ExpectFiniteDifferences(features, feature_gradient, compute_loss);
    ExpectFiniteDifferences(controls, control_gradient, compute_loss);
  }
}

TEST(Procedure, LimitedPolicyGradientMatchesFiniteDifferences) {
  constexpr Index kBatchSize = 12;
  const Schema schema = MakeSchema({MakeContinuousAction(0, 4)});
  Random random(2);
  const MlpPolicy policy(schema.actions,
                         InitializeNetwork(MakeMlpArchitecture(3, {6}, 1), random, 1));
  Program program;
  const Procedure act = policy.Define(program).value_or({}).act;
  const LimiterProgram limiter(program, schema,
                               Limits::MakeDefault(schema, {{1, 3, 1, 1, {{5, 100}}}}), nullptr);
  ProgramState values(program, kBatchSize);
  Matrix state = NormalMatrix(3, kBatchSize, random);
  Matrix actions(1, kBatchSize);
  const Matrix weights = NormalMatrix(1, kBatchSize, random);
  Floats tape;
  const auto compute_loss = [&] {
    act.Record(values.Bind(state, actions), tape);
    limiter.clamp.Record(values.Bind(actions), tape);
    return ComputeDotProduct(actions, weights);
  };

  compute_loss();
  EXPECT_GT(std::ranges::count(actions.Row(0), 1) + std::ranges::count(actions.Row(0), 3), 0);
  ProgramState gradients(program, kBatchSize);
  Matrix action_gradient = weights;
  Matrix state_gradient(3, kBatchSize);
  limiter.clamp.Backpropagate(values.Bind(actions), gradients.Bind(action_gradient), tape);
  act.Backpropagate(values.Bind(state, actions), gradients.Bind(state_gradient, action_gradient),
                    tape);
  ExpectFiniteDifferences(state, state_gradient, compute_loss);
}

}  // namespace
}  // namespace kybern::testing

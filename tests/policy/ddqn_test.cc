#include "policy/ddqn/ddqn.h"

#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

constexpr Index kCorridorCells = 4;

// The first action moves left or right. Leaving the last cell yields `goal_reward` and terminates.
// The optional second action costs `goal_reward` / 10 per unit. States are one-hot.
class Corridor : public Environment {
 public:
  explicit Corridor(float goal_reward)
      : Environment(kCorridorCells, 0, kLanes), goal_reward_(goal_reward), cells_(kLanes) {}

  void Reset(Index batch_index) override { SetCell(batch_index, 0); }
  void Step(ConstView actions) override {
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) {
      const Index cell = cells_[batch_index] + static_cast<Index>(actions[0][batch_index]);
      step_result_.terminals[batch_index] = static_cast<float>(cell == kCorridorCells);
      step_result_.rewards[batch_index] =
          goal_reward_ * (step_result_.terminals[batch_index] -
                          (actions.rows > 1 ? actions[1][batch_index] / 10 : 0));
      SetCell(batch_index, std::clamp<Index>(cell, 0, kCorridorCells - 1));
    }
  }

 private:
  void SetCell(Index batch_index, Index cell) {
    Fill(step_result_.observations.Cols(batch_index, 1), 0);
    step_result_.observations[cells_[batch_index] = cell][batch_index] = 1;
  }

  float goal_reward_;
  std::vector<Index> cells_;
};

Floats ComputeScores(const DoubleQ& learner, const Floats& state) {
  const Network network = learner.Snapshot()->network();
  Floats scores(network.shape.output_count());
  Copy(MlpWorkspace(network.shape, 1, MlpWorkspace::Use::kPredict)
           .Forward(network.parameters.data(), AsColumn(state)),
       AsColumn(scores));
  return scores;
}

// Trains on a Corridor, and returns each cell's scores.
std::vector<Floats> TrainOnCorridor(const std::vector<ActionSpec>& actions, float goal_reward,
                                    float max_move = 1) {
  constexpr Index kIterationCount = 1500;
  const Schema schema = MakeSchema(actions);
  std::vector<ActionConstraints> constraints(actions.size());
  for (std::size_t a = 0; a < actions.size(); ++a) {
    constraints[a].low = actions[a].low;
    constraints[a].high = a == 0 ? max_move : actions[a].high;
  }
  Corridor corridor(goal_reward);
  DdqnTrainer trainer(corridor, schema, Limits::MakeDefault(schema, constraints), 12,
                      {.hidden = {32}, .discount = 0.8F, .return_steps = 1}, Random(1));
  for (Index iteration = 0; iteration < kIterationCount; ++iteration)
    trainer.Advance(static_cast<double>(iteration) / kIterationCount, 3);
  std::vector<Floats> scores;
  for (Index cell = 0; cell < kCorridorCells; ++cell) {
    Floats state(kCorridorCells);
    state[cell] = 1;
    scores.push_back(ComputeScores(trainer.learner(), state));
  }
  return scores;
}

TEST(Ddqn, ConvergesToExactValuesAtAnyRewardScale) {
  for (const float goal_reward : {1e-3F, 1e6F}) {
    const auto scores = TrainOnCorridor({MakeDiscreteAction({-1, 1})}, goal_reward);
    const auto best = [](Index cell) { return std::pow(0.8, kCorridorCells - 1 - cell); };
    for (Index cell = 0; cell < kCorridorCells; ++cell) {
      EXPECT_NEAR(scores[cell][1] / goal_reward, best(cell), 0.01);
      EXPECT_NEAR(scores[cell][0] / goal_reward, 0.8 * best(std::max<Index>(cell - 1, 0)), 0.01);
    }
  }
}

TEST(Ddqn, LearnsFactoredActionValues) {
  for (const Floats& scores :
       TrainOnCorridor({MakeDiscreteAction({-1, 1}), MakeDiscreteAction({0, 1, 2})}, 1)) {
    EXPECT_GT(scores[1], scores[0]);
    EXPECT_NEAR(scores[2] - scores[4], 0.2, 0.01);
  }
}

TEST(Ddqn, AppliesActionLimitsInTraining) {
  EXPECT_NEAR(TrainOnCorridor({MakeDiscreteAction({-1, 1})}, 1, -1)[0][1], 0, 1e-3);
}

TEST(Ddqn, RejectsContinuousAction) {
  EXPECT_THAT([] { DoubleQ({MakeContinuousAction(0, 1)}, 1, 1, {}, Random(0)); },
              ThrowsInputError("`u` is continuous"));
}

// Returns the learned value of a single state with a self-transition, in episodes of `steps` steps.
double LearnSelfLoopValue(float terminal, Index steps, float reward = 1) {
  DoubleQ learner({MakeDiscreteAction({0})}, 1, 1, {.hidden = {8}, .discount = 0.8F}, Random(1));
  const Floats state = {1};
  const Floats action = {0};
  for (Index step = 1; step <= 10 * steps; ++step) {
    learner.AddTransition(0, {AsColumn(state), AsColumn(action), reward, terminal, AsColumn(state),
                              step % steps == 0});
  }
  for (int update = 0; update < 4000; ++update) learner.Update(update / 4000.0);
  return ComputeScores(learner, state)[0];
}

TEST(Ddqn, BootstrapsOnTruncationButNotTermination) {
  EXPECT_NEAR(LearnSelfLoopValue(1, 1), 1, 0.02);
  EXPECT_NEAR(LearnSelfLoopValue(0, 1), 1 / (1 - 0.8), 0.05);
  EXPECT_NEAR(LearnSelfLoopValue(0, 7), 1 / (1 - 0.8), 0.05);
  EXPECT_NEAR(LearnSelfLoopValue(0.5, 7), 1 / (1 - 0.4), 0.02);
}

TEST(Ddqn, ThrowsOnDivergence) {
  EXPECT_THROW(LearnSelfLoopValue(0, 1, kMissing), std::runtime_error);
}

TEST(PrioritizedReplayBuffer, SamplesPowerLawOfRankWithImportanceWeights) {
  constexpr Index kRows = 50;
  constexpr int kBatches = 20'000;
  PrioritizedReplayBuffer replay(1, {kRows, 0.5, 1});
  for (Index i = 0; i < kRows + 3; ++i) replay.Add()[0] = i;
  EXPECT_EQ(replay.size(), kRows);
  EXPECT_EQ(replay.table()[2][0], kRows + 2);
  const auto get_rank = [](Index row) { return row * 7 % kRows; };
  for (Index row = 0; row < kRows; ++row) replay.SetError(row, std::pow(-0.8, get_rank(row)));

  std::vector<double> frequencies(kRows);
  std::vector<double> weighted(kRows);
  std::vector<Index> rows(32);
  std::vector<float> weights(32);
  Random random(1);
  for (int batch = 0; batch < kBatches; ++batch) {
    replay.Draw(random, rows, weights);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      frequencies[get_rank(rows[i])] += 1.0 / (kBatches * rows.size());
      weighted[get_rank(rows[i])] += weights[i] / static_cast<double>(kBatches * rows.size());
    }
  }
  for (Index rank = 0; rank < kRows; ++rank) {
    EXPECT_NEAR(
        frequencies[rank] / (std::sqrt((rank + 1.0) / kRows) - std::sqrt(1.0 * rank / kRows)), 1,
        0.05);
    // With an importance exponent of 1, every row counts the same.
    EXPECT_NEAR(weighted[rank] * 2 * kRows, 1, 0.05);
  }
}

}  // namespace
}  // namespace kybern::testing

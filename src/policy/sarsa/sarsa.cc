// The learner of Bush et al. 2009: a state has the Q-values of the nearest recorded point.
#include "core/error.h"
#include "dynamics/neighbors/neighbors.h"
#include "policy/learners.h"
#include "policy/sarsa/tabular_sarsa.h"

namespace kybern {
namespace {

class NearestPointActor : public Actor {
 public:
  NearestPointActor(const SequentialNeighborIndex& index, const Floats& actions, Index batch_size)
      : index_(index), actions_(actions), query_(index.points().cols()), points_(batch_size) {}

  void Act(ConstView state, View actions) override {
    for (Index batch_index = 0; batch_index < actions.cols; ++batch_index) {
      Copy(state.Cols(batch_index, 1), AsColumn(query_));
      points_[batch_index] = index_.Nearest(query_.data(), points_[batch_index]).point;
      actions[0][batch_index] = actions_[points_[batch_index]];
    }
  }

 private:
  const SequentialNeighborIndex& index_;
  const Floats& actions_;
  std::vector<float> query_;
  std::vector<Index> points_;
};

struct NearestPointPolicy : PolicyFunction {
  NearestPointPolicy(Matrix states, Floats chosen)
      : index(std::move(states)), actions(std::move(chosen)) {}

  std::string kind() const override { return "sarsa"; }
  Json Save() const override { return {{"points", index.points()}, {"actions", actions}}; }
  std::unique_ptr<Actor> MakeActor(Index batch_size) const override {
    return std::make_unique<NearestPointActor>(index, actions, batch_size);
  }

  SequentialNeighborIndex index;
  Floats actions;
};

// Returns levels x points. A step's reward depends only on its action and its matched point.
Matrix ComputePointRewards(const LearnJob& job, const RecordedPoints& points) {
  const Encoder& encoder = job.model.encoder;
  const std::vector<float>& levels = encoder.schema.actions.front().levels;
  Matrix rewards(std::ssize(levels), points.size());
  Matrix observed(std::ssize(encoder.schema.observations), points.size());
  Matrix labels(std::ssize(encoder.schema.labels), points.size());
  for (Index point = 0; point < points.size(); ++point) {
    Fill(rewards.Cols(point, 1), points.tables.outcomes[point][0]);
    for (Index c = 0; c < observed.rows(); ++c) {
      observed[c][point] = encoder.extractor.features[c].scaler.InverseTransform(
          points.tables.next_features[point][c]);
    }
    for (Index l = 0; l < labels.rows(); ++l) labels[l][point] = points.label(point, l);
  }
  const auto expression = job.task.CompileReward(encoder.schema);
  if (!expression) return rewards;
  for (Index level = 0; level < rewards.rows(); ++level) {
    expression->Evaluate(Matrix(1, points.size(), levels[level]), observed, labels, rewards[level]);
  }
  return rewards;
}

// Steps the NeighborModel directly, because a ModelEnvironment resets only to its few initial
// states.
class PointEnvironment : public TabularEnvironment {
 public:
  PointEnvironment(const LearnJob& job, const NeighborModel& model,
                   const SequentialNeighborIndex& states)
      : points_(*model.points),
        states_(states),
        levels_(job.model.schema().actions.front().levels),
        rewards_(ComputePointRewards(job, points_)),
        control_inputs_(job.model.encoder.embedding.control_input_size(), std::ssize(levels_)),
        limiter_(job.model.schema(), job.problem.limits, 1),
        rollout_(model) {
    job.model.encoder.embedding.Encode(
        {levels_.data(), 1, control_inputs_.cols(), control_inputs_.cols()}, {}, control_inputs_);
  }

  Index Reset(Random& random) override {
    const Index point = random.DrawIndex(points_.size());
    limiter_.Clear(0);
    rollout_.StartAt(point);
    return point;
  }

  Outcome Step(Index action, Random& random) override {
    float level = levels_[action];
    limiter_.Clamp({&level, 1, 1, 1});
    limiter_.Record({&level, 1, 1, 1});
    action = std::ranges::lower_bound(levels_, level) - levels_.begin();
    const Index point = rollout_.Step(control_inputs_.Cols(action, 1), &random);
    return {action, rewards_[action][point], states_.Nearest(rollout_.state().data, point).point,
            points_.tables.outcomes.Row(point).back() > 0};
  }

 private:
  const RecordedPoints& points_;
  const SequentialNeighborIndex& states_;
  const std::vector<float>& levels_;
  Matrix rewards_;
  Matrix control_inputs_;
  Limiter limiter_;
  NeighborRollout rollout_;
};

PolicyFunctionPtr LearnBySarsa(const LearnJob& job) {
  const Schema& schema = job.model.schema();
  const NeighborModel* model = job.model.dynamics->GetTabularView();
  if (model == nullptr) {
    ThrowInputError(
        "--learner sarsa keeps a value per recorded point. Fit with --model neighbors.");
  }
  if (schema.actions.size() != 1 || !schema.actions.front().discrete() || !schema.inputs.empty()) {
    ThrowInputError(
        "--learner sarsa needs one discrete action and no --input. Use --learner search.");
  }
  const std::vector<float>& levels = schema.actions.front().levels;
  const Index count = model->points->size();
  auto policy =
      std::make_shared<NearestPointPolicy>(Matrix(model->points->states()), Floats(count));
  SarsaOptions options;
  options.visits *= job.effort;
  options.max_step_count = std::llround(options.max_step_count * job.effort);
  options.center_rewards = !schema.has_terminal;
  PointEnvironment environment(job, *model, policy->index);
  const SarsaResult result =
      RunSarsa(environment, count, std::ssize(levels), options, job.random, job.context);
  for (Index point = 0; point < count; ++point)
    policy->actions[point] = levels[result.GetGreedyAction(point)];

  const bool covered = result.coverage >= options.coverage;
  job.result.details["sarsa"] = {{"points", count},
                                 {"steps", result.steps},
                                 {"coverage", result.coverage},
                                 {"stopped_by", covered ? "coverage" : "steps"}};
  job.result.notes.push_back(std::format(
      "SARSA stopped after {} steps, with {:.0f}% of {} points visited more than {:g} times{}.",
      result.steps, 100 * result.coverage, count, options.visits,
      covered ? "" : ": the model rarely reaches the others"));
  return policy;
}

PolicyFunctionPtr RestoreSarsaPolicy(const Json& json, const LearnedPolicy& policy) {
  const Encoder& encoder = policy.encoder;
  Matrix points = json.at("points");
  Floats actions = json.at("actions");
  Require(encoder.schema.actions.size() == 1 && points.rows() >= 2 && points.cols() > 0 &&
              points.cols() == encoder.embedding.state_size() &&
              points.rows() == std::ssize(actions),
          "the policy's points do not match the embedding");
  for (Index point = 0; point < points.rows(); ++point) {
    Require(std::ranges::all_of(points.Row(point), [](float x) { return std::abs(x) < 1e15F; }) &&
                std::ranges::count(encoder.schema.actions.front().levels, actions[point]) == 1,
            "a point of the policy is not finite, or has an unknown action");
  }
  return std::make_shared<NearestPointPolicy>(std::move(points), std::move(actions));
}

}  // namespace

const Learner kSarsaLearner{"sarsa", LearnBySarsa, "sarsa", RestoreSarsaPolicy};

}  // namespace kybern

#include "policy/mlp_policy.h"

#include "core/serial.h"

namespace kybern {
namespace {

class ProcedureActor : public Actor {
 public:
  ProcedureActor(Procedure act, const Program& program, Index batch_size)
      : act_(std::move(act)), state_(program, batch_size) {}

  void Act(ConstView state, View actions) override {
    Frame frame = state_.Bind(BindInput(state), actions);
    frame.batch_size = actions.cols;
    act_.Run(frame);
  }

 private:
  Procedure act_;
  ProgramState state_;
};

}  // namespace

Index MlpPolicy::GetScoreOffset(const std::vector<ActionSpec>& actions, Index action) {
  Index first = 0;
  for (Index i = 0; i < action; ++i) first += std::max<Index>(std::ssize(actions[i].levels), 1);
  return first;
}

std::unique_ptr<MlpPolicy> MlpPolicy::Restore(const Json& json, const Schema& schema,
                                              Index state_size) {
  Network network = json;
  Require(network.shape.input_count() == state_size &&
              network.shape.output_count() ==
                  GetScoreOffset(schema.actions, std::ssize(schema.actions)),
          "the policy's network does not fit its state and actions");
  return std::make_unique<MlpPolicy>(schema.actions, std::move(network));
}

Json MlpPolicy::Save() const { return network_; }

std::unique_ptr<Actor> MlpPolicy::MakeActor(Index batch_size) const {
  Program program;
  Procedure act = Define(program).value_or({}).act;
  return std::make_unique<ProcedureActor>(std::move(act), program, batch_size);
}

std::optional<PolicyProcedure> MlpPolicy::Define(Program& program) const {
  const Architecture& shape = network_.shape;
  Procedure act;
  Rows scores = Rows::MakeRange(1, 0, shape.input_count());
  for (Index layer = 0; layer < shape.layer_count(); ++layer) {
    const bool is_last = layer + 1 == shape.layer_count();
    const Rows outputs = is_last ? program.Declare("scores", shape.output_count())
                                 : program.DeclareTemporary(shape.widths[layer + 1]);
    act.ApplyDenseLayer(outputs, shape.GetWeights(network_.parameters.data(), layer),
                        is_last ? Activation::kNone : shape.activation, scores);
    scores = outputs;
  }
  const Rows best_score = program.DeclareTemporary(1);
  for (const auto& [a, spec] : std::views::enumerate(actions_)) {
    const Rows action = Rows::MakeRange(2, a, 1);
    const Index first = GetScoreOffset(actions_, a);
    if (!spec.discrete()) {
      act.Map([low = spec.low, high = spec.high](
                  auto& y, auto score) { y = low + (high - low) * (score + 1) / 2; },
              action, scores[first]);
      continue;
    }
    // The argmax, with ties going to the lower level.
    act.Map<2>(
        [level = spec.levels.front()](auto& y, auto& best, auto score) {
          y = level;
          best = score;
        },
        action, best_score, scores[first]);
    act.Map<2>(
        [](auto& y, auto& best, auto score, auto level) {
          y = Select(score > best, level, y);
          best = Max(best, score);
        },
        action, best_score, scores.Slice(first + 1, std::ssize(spec.levels) - 1),
        std::vector(spec.levels.begin() + 1, spec.levels.end()));
  }
  return PolicyProcedure{std::move(act), std::move(scores)};
}

}  // namespace kybern

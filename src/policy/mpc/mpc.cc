#include "policy/mpc/mpc.h"

#include <numeric>

#include "core/error.h"
#include "dynamics/model_environment.h"
#include "policy/anonymize.h"
#include "policy/learners.h"

namespace kybern {

KYBERN_JSON_FIELDS(MpcPolicy::Settings, KYBERN_KEY(width, beam_width), depth,
                   KYBERN_KEY(caution, uncertainty_penalty), KYBERN_KEY(persona, latent_index))

// The beam search for one controlled system. Each node is an action sequence, with one rollout per
// ensemble member.
class Planner {
 public:
  explicit Planner(const MpcPolicy& policy)
      : policy_(policy),
        model_(policy.model_),
        value_(policy.value_),
        member_count_(model_.training_member_count()),
        node_count_(policy.settings_.beam_width * policy.action_grid_.size()),
        embedding_state_(model_.encoder.embedding.embedding_state_size(), 1),
        model_inputs_(
            model_.encoder.embedding.state_size() + model_.encoder.embedding.control_input_size(),
            1),
        last_action_(std::ssize(model_.schema().actions), 1, kMissing),
        actions_(last_action_.rows(), member_count_ * node_count_) {
    for (Index member = 0; member < member_count_; ++member) {
      const Index latent_index = policy.settings_.latent_index;
      model_samples_.insert(
          model_samples_.end(), node_count_,
          {member,
           latent_index < 0 ? member % std::ssize(model_.latent_individuals) : latent_index});
    }
    // The seed is fixed so that equal observations always give equal actions.
    if (policy.settings_.latent_index < 0)
      adapter_ =
          policy.model_.dynamics->MakeOnlineAdapter(model_.encoder, member_count_, Random(0));
  }

  void ObserveTransition(ConstView embedding_state, ConstView control_input,
                         ConstView applied_action) {
    const Embedding& embedding = model_.encoder.embedding;
    if (adapter_ && control_input.rows > 0) {
      embedding.Project(embedding_state_, model_inputs_.Rows(0, embedding.state_size()));
      Copy(control_input, model_inputs_.Rows(embedding.state_size(), control_input.rows));
      embedding.FillMissing(embedding_state_,
                            model_inputs_.Rows(embedding.state_size(), control_input.rows));
      adapter_->Observe(model_inputs_, embedding.GetPresentFeatures(embedding_state_),
                        embedding.GetPresentFeatures(embedding_state));
    }
    Copy(embedding_state, embedding_state_);
    Copy(applied_action, last_action_);
  }

  void Act(View action) {
    PrepareEnvironment();
    const ActionGrid& action_grid = policy_.action_grid_;
    const Index batch_size = environment_->batch_size();
    environment_->Resume(0, embedding_state_);
    std::vector<Index> sources(batch_size);
    environment_->GatherRollouts(sources);
    // Per rollout: the discounted return so far, and the discount of the next reward.
    std::vector<std::pair<float, float>> partial_returns(batch_size, {0, 1});
    Matrix first_actions(action.rows, node_count_);
    Matrix last_actions(action.rows, node_count_);
    std::vector<Index> order(node_count_);
    std::vector<double> scores(node_count_);
    // Depth 0 has a single parent, so the rest of the beam refines the grid of continuous actions.
    Index candidate_count = action_grid.has_continuous() ? policy_.settings_.beam_width : 1;
    for (Index node = 0; node < node_count_; ++node) Copy(last_action_, last_actions.Cols(node, 1));
    for (Index depth = 0;; ++depth) {
      for (Index node = 0; node < node_count_; ++node) {
        const Index candidate = node / action_grid.size();
        const float shift =
            depth == 0 ? (candidate + 0.5F) / policy_.settings_.beam_width - 0.5F : 0;
        action_grid.Write(node % action_grid.size(), shift, last_actions.Cols(node, 1),
                          last_actions.Cols(node, 1));
      }
      if (depth == 0) first_actions = last_actions;
      for (Index member = 0; member < member_count_; ++member)
        Copy(last_actions, actions_.Cols(member * node_count_, node_count_));
      environment_->Step(actions_);
      ScoreNodes(partial_returns, scores);
      order.resize(candidate_count * action_grid.size());
      std::ranges::iota(order, 0);
      std::ranges::stable_sort(order, std::greater(), [&](Index node) { return scores[node]; });
      if (depth + 1 == policy_.settings_.depth) break;

      candidate_count = std::min(std::ssize(order), policy_.settings_.beam_width);
      const Matrix parent_first_actions = first_actions;
      const auto parent_returns = partial_returns;
      for (Index batch_index = 0; batch_index < batch_size; ++batch_index) {
        const Index node = batch_index % node_count_;
        const Index parent = order[std::min(node / action_grid.size(), candidate_count - 1)];
        partial_returns[batch_index] =
            parent_returns[sources[batch_index] = batch_index - node + parent];
        if (batch_index >= node_count_) continue;
        Copy(parent_first_actions.Cols(parent, 1), first_actions.Cols(node, 1));
        Copy(actions_.Cols(parent, 1), last_actions.Cols(node, 1));
      }
      environment_->GatherRollouts(sources);
    }
    Copy(first_actions.Cols(order.front(), 1), action);
  }

 private:
  void PrepareEnvironment() {
    if (environment_ && !adapter_) return;
    environment_.reset();
    if (adapter_) {
      model_.dynamics = adapter_->MakeAdaptedModel();
      // The population's value function is biased for this individual, so it is fine-tuned online.
      if (!tuner_) tuner_.emplace(model_, policy_.action_grid_, policy_.task_, value_);
      tuner_->RunIteration(decision_count_++ % member_count_, embedding_state_);
    }
    // Rewards are not observed online, so the reward model uses the nearest training individual's
    // latent.
    for (Index member = 0; adapter_ && model_.individuals.size() > 1 && member < member_count_;
         ++member) {
      std::fill_n(&model_samples_[member * node_count_], node_count_,
                  ModelSample{member, adapter_->FindNearestLatentIndex(member)});
    }
    environment_.emplace(model_, model_samples_, policy_.task_, Random(0), false);
    Matrix context_latents = GetContextLatents(model_, model_samples_);
    if (adapter_) {
      const Matrix latent = adapter_->EstimateContextLatent();
      for (Index row = 0; row < context_latents.rows(); ++row)
        Fill(context_latents.Rows(row, 1), latent[row][0]);
    }
    values_.emplace(value_, context_latents);
  }

  void ScoreNodes(std::vector<std::pair<float, float>>& partial_returns,
                  std::vector<double>& scores) {
    const StepResult& step_result = environment_->step_result();
    const auto values = values_->Evaluate(step_result.observations);
    for (Index node = 0; node < node_count_; ++node) {
      Moments returns;
      for (Index batch_index = node; batch_index < environment_->batch_size();
           batch_index += node_count_) {
        auto& [total, weight] = partial_returns[batch_index];
        total += weight * step_result.rewards[batch_index];
        weight *= policy_.value_.discount * (1 - step_result.terminals[batch_index]);
        returns.Add(total + weight * values[batch_index]);
      }
      scores[node] =
          returns.mean() - policy_.settings_.uncertainty_penalty * returns.standard_deviation();
    }
  }

  const MpcPolicy& policy_;
  // Copies of the policy's model and value function, which are adapted online.
  FittedModel model_;
  ValueFunction value_;
  Index member_count_;
  Index node_count_;
  std::vector<ModelSample> model_samples_;
  std::unique_ptr<OnlineAdapter> adapter_;
  std::optional<ValueTuner> tuner_;
  Index decision_count_ = 0;
  std::optional<ModelEnvironment> environment_;
  std::optional<ValueEvaluator> values_;
  Matrix embedding_state_;
  Matrix model_inputs_;
  Matrix last_action_;
  Matrix actions_;
};

namespace {

class MpcActor : public Actor {
 public:
  MpcActor(const MpcPolicy& policy, Index batch_size) {
    for (Index batch_index = 0; batch_index < batch_size; ++batch_index)
      planners_.push_back(std::make_unique<Planner>(policy));
  }

  void ObserveTransition(ConstView embedding_state, ConstView control_input,
                         ConstView applied_action) override {
    for (Index batch_index = 0; batch_index < embedding_state.cols; ++batch_index) {
      planners_[batch_index]->ObserveTransition(
          embedding_state.Cols(batch_index, 1),
          control_input.rows > 0 ? control_input.Cols(batch_index, 1) : control_input,
          applied_action.Cols(batch_index, 1));
    }
  }

  void Act(ConstView /*state*/, View actions) override {
    for (Index batch_index = 0; batch_index < actions.cols; ++batch_index)
      planners_[batch_index]->Act(actions.Cols(batch_index, 1));
  }

 private:
  std::vector<std::unique_ptr<Planner>> planners_;
};

PolicyFunctionPtr LearnByMpc(const LearnJob& job) {
  if (!job.model.dynamics->supports_planning()) {
    ThrowInputError(
        "--learner plan: a {} model cannot be planned in. Use --learner sarsa or search.",
        job.model.dynamics->kind());
  }
  const Limits& limits = job.problem.limits;
  const MpcPolicy::Settings settings;
  ValueFunction value = LearnValue(job.model, limits, job.task, job.effort, job.random, job.context,
                                   job.result.details);
  job.result.details["planner"] = settings;
  return std::make_shared<MpcPolicy>(job.model, limits, job.task, std::move(value), settings);
}

PolicyFunctionPtr RestoreMpcPolicy(const Json& json, const LearnedPolicy& policy) {
  FittedModel model = json.at("model");
  ValueFunction value = json.at("value");
  const MpcPolicy::Settings settings = json.at("settings");
  Require(IsSameEncoder(model.encoder, policy.encoder) && settings.beam_width >= 1 &&
              settings.beam_width <= 1024 && settings.depth >= 1 && settings.depth <= 1024 &&
              settings.latent_index < std::ssize(model.latent_individuals) &&
              value.network.shape.input_count() ==
                  GetContextLatents(model, {}).rows() + model.encoder.embedding.state_size(),
          "the planner does not match its model");
  return std::make_shared<MpcPolicy>(std::move(model), policy.limits, policy.task, std::move(value),
                                     settings);
}

}  // namespace

MpcPolicy::MpcPolicy(FittedModel model, const Limits& limits, Task task, ValueFunction value,
                     Settings settings)
    : model_(std::move(model)),
      action_grid_(model_.schema(), limits),
      task_(std::move(task)),
      value_(std::move(value)),
      settings_(settings) {}

Json MpcPolicy::Save() const {
  return {{"model", AnonymizeModel(model_)}, {"value", value_}, {"settings", settings_}};
}

std::unique_ptr<Actor> MpcPolicy::MakeActor(Index batch_size) const {
  return std::make_unique<MpcActor>(*this, batch_size);
}

const Learner kMpcLearner{"plan", LearnByMpc, "plan", RestoreMpcPolicy};

}  // namespace kybern

#include "policy/ddqn/double_q.h"

#include <stdexcept>

#include "core/error.h"
#include "core/statistics.h"

namespace kybern {
namespace {

constexpr Index kUpdatesPerRescale = 8;
constexpr double kRescaleRate = 0.02;

std::vector<ActionSpec> RequireDiscrete(std::vector<ActionSpec> actions) {
  for (const ActionSpec& action : actions) {
    if (action.discrete()) continue;
    ThrowInputError(
        "--learner ddqn: `{}` is continuous, and ddqn chooses among a few levels. Use --learner "
        "plan or search.",
        action.name);
  }
  return actions;
}

// Changes the output layer so that each score becomes `gain` * score + `shift`.
void MapScores(const Architecture& shape, Floats& parameters, double gain, double shift) {
  const View last = shape.GetWeights(parameters.data(), shape.layer_count() - 1);
  for (Index row = 0; row < last.rows; ++row) {
    for (float& weight : last.Row(row)) weight = gain * weight + (row + 1 == last.rows ? shift : 0);
  }
}

}  // namespace

DoubleQ::DoubleQ(std::vector<ActionSpec> actions, Index state_size, Index environment_count,
                 const DoubleQOptions& options, Random random)
    : actions_(RequireDiscrete(std::move(actions))),
      state_size_(state_size),
      options_(options),
      random_(random),
      online_(std::make_unique<MlpPolicy>(
          actions_, InitializeNetwork(MakeMlpArchitecture(
                                          state_size, options.hidden,
                                          MlpPolicy::GetScoreOffset(actions_, std::ssize(actions_)),
                                          Activation::kRelu),
                                      random_))),
      target_(online_->network()),
      replay_(discount_offset() + 1, options.replay),
      pending_(environment_count),
      pending_rows_(environment_count * options.return_steps, discount_offset() + 1),
      adam_(target_.shape.parameter_count(), {.max_norm = options.max_gradient_norm}),
      workspace_(target_.shape, options.batch_size, MlpWorkspace::Use::kTrain),
      target_workspace_(target_.shape, options.batch_size, MlpWorkspace::Use::kPredict),
      gradient_(target_.parameters.size()),
      sampled_rows_(options.batch_size),
      weights_(options.batch_size),
      targets_(options.batch_size),
      batch_(discount_offset() + 1, options.batch_size) {}

void DoubleQ::AddTransition(Index environment_index, const Experience& experience) {
  const Index ring_size = options_.return_steps;
  Pending& pending = pending_[environment_index];
  const auto row_at = [&](Index age) {
    return pending_rows_[environment_index * ring_size + (pending.oldest + age) % ring_size];
  };
  float* newest = row_at(pending.count++);
  Copy(experience.state, {newest, state_size_, 1, 1});
  for (Index action = 0, first = 0; action < std::ssize(actions_); ++action) {
    const std::vector<float>& levels = actions_[action].levels;
    const Index level =
        std::ranges::lower_bound(levels, experience.actions[action][0]) - levels.begin();
    newest[actions_offset() + action] = first + std::min(level, std::ssize(levels) - 1);
    first += std::ssize(levels);
  }
  newest[reward_offset()] = 0;
  newest[discount_offset()] = 1;
  const float discount = options_.discount * (1 - experience.terminal);
  min_value_ = std::min(min_value_, experience.reward / (1.0 - discount));
  max_value_ = std::max(max_value_, experience.reward / (1.0 - discount));
  for (Index age = 0; age < pending.count; ++age) {
    float* row = row_at(age);
    row[reward_offset()] += row[discount_offset()] * experience.reward;
    row[discount_offset()] *= discount;
  }
  while (pending.count > (experience.last ? 0 : ring_size - 1)) {
    float* row = row_at(0);
    Copy(experience.next_state, {row + state_size_, state_size_, 1, 1});
    std::copy_n(row, pending_rows_.cols(), replay_.Add().begin());
    pending = {(pending.oldest + 1) % ring_size, pending.count - 1};
  }
}

void DoubleQ::Update(double progress) {
  if (replay_.size() == 0) return;
  replay_.Draw(random_, sampled_rows_, weights_);
  GatherColumns(replay_.table(), sampled_rows_, batch_);
  ComputeTargets();
  if (update_count_ % kUpdatesPerRescale == 0) RescaleValues();
  ++update_count_;

  Floats& parameters = online_->parameters();
  const ConstView scores = workspace_.Forward(parameters.data(), batch_.Rows(0, state_size_));
  const View score_gradient = workspace_.output_gradient();
  const ConstView choices = batch_.Rows(actions_offset(), std::ssize(actions_));
  Fill(score_gradient, 0);
  for (Index i = 0; i < options_.batch_size; ++i) {
    auto error = static_cast<float>((value_mean_ - targets_[i]) / value_deviation_);
    for (Index a = 0; a < choices.rows; ++a) error += scores[static_cast<Index>(choices[a][i])][i];
    for (Index a = 0; a < choices.rows; ++a) {
      score_gradient[static_cast<Index>(choices[a][i])][i] = weights_[i] * error;
    }
    replay_.SetError(sampled_rows_[i], error * value_deviation_);
  }
  workspace_.Backward(parameters.data(), gradient_.data());
  adam_.set_rate(std::clamp(1.5 * (1 - progress), 0.05, 1.0) * options_.learning_rate);
  if (!adam_.Step(gradient_, 1.0F / options_.batch_size, parameters)) {
    throw std::runtime_error("Training diverged: a Q value is not finite. Nothing was saved.");
  }
  UpdateMovingAverage(parameters, options_.target_rate, target_.parameters);
}

// Double Q-learning: the online network selects the next action, and the target network evaluates
// it.
void DoubleQ::ComputeTargets() {
  const ConstView next_states = batch_.Rows(state_size_, state_size_);
  const ConstView online_scores = workspace_.Forward(online_->parameters().data(), next_states);
  const ConstView target_scores = target_workspace_.Forward(target_.parameters.data(), next_states);
  for (Index i = 0; i < options_.batch_size; ++i) {
    float score = 0;
    Index first = 0;
    for (const ActionSpec& action : actions_) {
      const Index end = first + std::ssize(action.levels);
      Index best = first;
      for (Index row = first + 1; row < end; ++row)
        best = online_scores[row][i] > online_scores[best][i] ? row : best;
      score += target_scores[best][i];
      first = end;
    }
    const double value = update_count_ == 0 ? 0
                                            : std::clamp(value_mean_ + value_deviation_ * score,
                                                         min_value_, max_value_);
    targets_[i] = batch_[reward_offset()][i] + batch_[discount_offset()][i] * value;
  }
}

// Pop-Art (van Hasselt et al. 2016b): normalizes the targets adaptively, and rescales the output
// layers to preserve the Q-values. One learning rate then suits any reward scale.
void DoubleQ::RescaleValues() {
  Moments targets;
  targets.AddAll(targets_);
  const double rate = update_count_ == 0 ? 1 : kRescaleRate;
  const double step = targets.mean() - value_mean_;
  const double mean = value_mean_ + rate * step;
  const double variance = (1 - rate) * (value_deviation_ * value_deviation_ + rate * step * step) +
                          rate * targets.standard_deviation() * targets.standard_deviation();
  const double deviation = std::max({std::sqrt(variance), 1e-2 * std::abs(mean), 1e-12});
  if (update_count_ > 0) {
    const double shift = (value_mean_ - mean) / deviation / std::ssize(actions_);
    MapScores(target_.shape, online_->parameters(), value_deviation_ / deviation, shift);
    MapScores(target_.shape, target_.parameters, value_deviation_ / deviation, shift);
  }
  value_mean_ = mean;
  value_deviation_ = deviation;
}

std::shared_ptr<MlpPolicy> DoubleQ::Snapshot() const {
  Network network = target_;
  MapScores(network.shape, network.parameters, value_deviation_,
            value_mean_ / std::ssize(actions_));
  return std::make_shared<MlpPolicy>(actions_, std::move(network));
}

}  // namespace kybern

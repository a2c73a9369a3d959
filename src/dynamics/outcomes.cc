#include "dynamics/outcomes.h"

#include <set>

namespace kybern {
namespace {

constexpr std::size_t kMaxRewardLevelCount = 8;

Index CountBinaryOutcomes(const Schema& schema) {
  return std::ssize(schema.labels) + static_cast<Index>(schema.has_terminal);
}

Index CountRewardOutputs(const Schema& schema) { return schema.has_terminal ? 2 : 1; }

float CompressReward(float reward, float knee) {
  return knee > 0 ? std::asinh(reward / knee) : reward;
}
float DecompressReward(float value, float knee) {
  return knee > 0 ? knee * std::sinh(value) : value;
}

// Sets `model.reward_knee` and `model.reward_scaler`.
void FitRewardScale(const std::vector<double>& rewards, OutcomeModel& model) {
  constexpr double kMaxUncompressedRatio = 100;
  std::vector<double> magnitudes(rewards.size());
  std::ranges::transform(rewards, magnitudes.begin(),
                         [](double reward) { return std::abs(reward); });
  Moments uncompressed;
  uncompressed.AddAll(rewards);
  const double lower_quartile = ComputeQuantile(std::move(magnitudes), 0.25);
  model.reward_knee = uncompressed.standard_deviation() > kMaxUncompressedRatio * lower_quartile
                          ? lower_quartile
                          : 0;
  Moments compressed;
  for (const double reward : rewards) compressed.Add(CompressReward(reward, model.reward_knee));
  model.reward_scaler = Scaler::Fit(compressed);
}

}  // namespace

Matrix OutcomeModel::MakeBinaryTargets(const Schema& schema, const Transitions& transitions) const {
  const ConstView outcomes = transitions.outcomes();
  Matrix targets(outcomes.rows, CountBinaryOutcomes(schema) + std::ssize(reward_levels));
  for (Index i = 0; i < outcomes.rows; ++i) {
    float* flag = std::copy_n(outcomes[i] + 1, CountBinaryOutcomes(schema), targets[i]);
    const float reward = outcomes[i][0];
    for (const float level : reward_levels) {
      *flag++ = std::isnan(reward) ? kMissing : static_cast<float>(reward == level);
    }
  }
  return targets;
}

Matrix OutcomeModel::MakeRewardTargets(const Transitions& transitions) const {
  const ConstView outcomes = transitions.outcomes();
  Matrix targets(outcomes.rows, 2, kMissing);
  for (Index i = 0; i < outcomes.rows; ++i) {
    const bool is_terminal = outcomes[i][outcomes.cols - 1] > 0;
    targets[i][is_terminal ? 1 : 0] =
        reward_scaler.Apply(CompressReward(outcomes[i][0], reward_knee)) -
        (is_terminal ? terminal_offset : 0);
  }
  return targets;
}

OutcomeModel FitOutcomes(const Schema& schema, const Transitions& transitions,
                         Index individual_count, TrainOptions options, const Random& random,
                         const Context& context) {
  const ConstView outcomes = transitions.outcomes();
  const ConstView inputs = transitions.inputs_and_deltas();
  options.latent_size = std::min<Index>(options.latent_size, 2);
  options.max_updates /= 3;
  OutcomeModel model;

  std::vector<double> rewards;
  std::set<float> levels;
  for (Index i = 0; i < outcomes.rows; ++i) {
    if (std::isnan(outcomes[i][0])) continue;
    rewards.push_back(outcomes[i][0]);
    if (levels.size() <= kMaxRewardLevelCount) levels.insert(outcomes[i][0]);
  }
  if (levels.size() > kMaxRewardLevelCount) {
    FitRewardScale(rewards, model);
    Moments terminal_rewards;
    const Matrix uncentred = model.MakeRewardTargets(transitions);
    for (Index i = 0; i < uncentred.rows(); ++i) terminal_rewards.Add(uncentred[i][1]);
    model.terminal_offset = terminal_rewards.mean();
    const Matrix targets = model.MakeRewardTargets(transitions);
    model.reward = TrainMlpEnsemble({inputs, targets, transitions.origins, individual_count},
                                    {2, CountRewardOutputs(schema), 0}, options,
                                    random.Fork("reward"), context, "Fitting the reward")
                       .mlp_ensemble;
  } else {
    model.reward_levels.assign(levels.begin(), levels.end());
    model.level_is_terminal.assign(levels.size(), 1);
    for (Index i = 0; i < outcomes.rows; ++i) {
      const auto level = std::ranges::find(model.reward_levels, outcomes[i][0]);
      if (level == model.reward_levels.end() || outcomes[i][outcomes.cols - 1] > 0) continue;
      model.level_is_terminal[level - model.reward_levels.begin()] = 0;
    }
  }

  const MixtureDensityHead head{0, 0,
                                CountBinaryOutcomes(schema) + std::ssize(model.reward_levels)};
  if (head.binary_output_count == 0) return model;
  const Matrix targets = model.MakeBinaryTargets(schema, transitions);
  for (Index& width : options.hidden) width = std::max<Index>(width / 2, 1);
  model.flags = TrainMlpEnsemble({inputs, targets, transitions.origins, individual_count}, head,
                                 options, random.Fork("flags"), context, "Fitting the labels")
                    .mlp_ensemble;
  return model;
}

OutcomeModel RestoreOutcomes(const Json& json, const Encoder& encoder, Index latent_count) {
  const Embedding& embedding = encoder.embedding;
  const Index inputs =
      embedding.state_size() + embedding.control_input_size() + embedding.feature_size();
  OutcomeModel model = json;
  ValidateMlpEnsemble(model.flags, inputs, latent_count);
  ValidateMlpEnsemble(model.reward, inputs, latent_count);
  const Index flags = CountBinaryOutcomes(encoder.schema) + std::ssize(model.reward_levels);
  Require(model.level_is_terminal.size() == model.reward_levels.size() &&
              model.flags.head.value_count == 0 && model.flags.head.binary_output_count == flags &&
              model.flags.empty() == (flags == 0) &&
              (model.reward.empty() ||
               model.reward.head.value_count == CountRewardOutputs(encoder.schema)),
          "the outcome networks do not match the schema");
  return model;
}

OutcomeEvaluator::OutcomeEvaluator(const OutcomeModel& model, const Schema& schema,
                                   const std::vector<ModelSample>& model_samples, bool with_reward)
    : model_(model),
      binary_outcome_count_(CountBinaryOutcomes(schema)),
      probabilities_(with_reward ? model.flags.head.binary_output_count : binary_outcome_count_,
                     std::ssize(model_samples)),
      rewards_(CountRewardOutputs(schema), std::ssize(model_samples)) {
  if (probabilities_.rows() > 0) flags_.emplace(model.flags, model_samples);
  if (with_reward && !model.reward.empty()) reward_.emplace(model.reward, model_samples);
}

void OutcomeEvaluator::Predict(ConstView transitions, View outcomes) {
  if (flags_) flags_->PredictMean(transitions, probabilities_);
  Copy(probabilities_.Rows(0, binary_outcome_count_), outcomes.Rows(1, binary_outcome_count_));
  if (reward_) {
    reward_->PredictMean(transitions, rewards_);
    for (Index row = 0; row < rewards_.rows(); ++row) {
      for (float& value : rewards_.Row(row))
        value = DecompressReward(
            model_.reward_scaler.InverseTransform(value + (row > 0 ? model_.terminal_offset : 0)),
            model_.reward_knee);
    }
    for (Index batch_index = 0; batch_index < outcomes.cols; ++batch_index) {
      float reward = rewards_[0][batch_index];
      if (rewards_.rows() > 1)
        reward +=
            outcomes[binary_outcome_count_][batch_index] * (rewards_[1][batch_index] - reward);
      outcomes[0][batch_index] = reward;
    }
  }
  for (Index batch_index = 0;
       batch_index < outcomes.cols && probabilities_.rows() > binary_outcome_count_;
       ++batch_index) {
    // Weights the terminal reward levels by the predicted termination probability.
    float totals[2] = {0, 0};
    float sums[2] = {0, 0};
    for (Index level = 0; level < std::ssize(model_.reward_levels); ++level) {
      const int is_terminal = model_.level_is_terminal[level] > 0 ? 1 : 0;
      const float probability = probabilities_[binary_outcome_count_ + level][batch_index] + 1e-20F;
      totals[is_terminal] += probability;
      sums[is_terminal] += probability * model_.reward_levels[level];
    }
    const float terminal_probability = totals[0] == 0 ? 1
                                       : totals[1] == 0
                                           ? 0
                                           : outcomes[binary_outcome_count_][batch_index];
    outcomes[0][batch_index] =
        (terminal_probability < 1 ? (1 - terminal_probability) * sums[0] / totals[0] : 0) +
        (terminal_probability > 0 ? terminal_probability * sums[1] / totals[1] : 0);
  }
}

}  // namespace kybern

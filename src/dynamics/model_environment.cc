#include "dynamics/model_environment.h"

namespace kybern {

ModelEnvironment::ModelEnvironment(const FittedModel& model, std::vector<ModelSample> model_samples,
                                   const Task& task, Random random, bool noisy)
    : Environment(model.encoder.embedding.state_size(), std::ssize(model.schema().labels),
                  std::ssize(model_samples)),
      model_(model),
      model_samples_(std::move(model_samples)),
      random_(random),
      reward_(task.CompileReward(model.schema())),
      dynamics_(model.dynamics->Bind(model.encoder, model_samples_, {noisy, !reward_})),
      rollouts_(model.encoder, batch_size()),
      inputs_(std::ssize(model.schema().inputs), batch_size(), kMissing),
      levels_(std::ssize(model.schema().observations), batch_size()),
      replay_indices_(batch_size(), kNoReplay),
      elapsed_steps_(batch_size()) {}

void ModelEnvironment::Reset(Index batch_index) {
  const Index start = model_.initial_states.Draw(
      model_.latent_individuals[model_samples_[batch_index].latent_index], random_);
  Resume(batch_index, model_.initial_states.embedding_states.Cols(start, 1));
  replay_indices_[batch_index] = start;
}

void ModelEnvironment::Resume(Index batch_index, ConstView embedding_state) {
  const View state = rollouts_.state().Cols(batch_index, 1);
  Copy(embedding_state, rollouts_.embedding_state.Cols(batch_index, 1));
  model_.encoder.embedding.Project(embedding_state, state);
  Copy(state, step_result_.observations.Cols(batch_index, 1));
  replay_indices_[batch_index] = kNoReplay;
  elapsed_steps_[batch_index] = 0;
}

void ModelEnvironment::GatherRollouts(std::span<const Index> sources) {
  const auto gather = [&](auto* values, auto& scratch) {
    std::copy_n(values, batch_size(), scratch.begin());
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index)
      values[batch_index] = scratch[sources[batch_index]];
  };
  std::vector<float> scratch(batch_size());
  for (const View part : {rollouts_.embedding_state.view(), rollouts_.state(), inputs_.view()}) {
    for (Index row = 0; row < part.rows; ++row) gather(part[row], scratch);
  }
  Copy(rollouts_.state(), step_result_.observations);
  if (inputs_.rows() == 0) return;
  std::vector<Index> index_scratch(batch_size());
  gather(replay_indices_.data(), index_scratch);
  gather(elapsed_steps_.data(), index_scratch);
}

void ModelEnvironment::Step(ConstView actions) {
  const Encoder& encoder = model_.encoder;
  for (Index batch_index = 0; batch_index < batch_size() && inputs_.rows() > 0; ++batch_index) {
    if (replay_indices_[batch_index] == kNoReplay) continue;
    const Index step = std::min(elapsed_steps_[batch_index]++, model_.initial_states.horizon - 1);
    Copy(model_.initial_states.inputs
             .Rows(replay_indices_[batch_index] * inputs_.rows(), inputs_.rows())
             .Cols(step, 1),
         inputs_.Cols(batch_index, 1));
  }
  encoder.embedding.Encode(actions, inputs_, rollouts_.control_input());
  encoder.embedding.FillMissing(rollouts_.embedding_state, rollouts_.control_input());
  dynamics_->Step(rollouts_, random_);

  Copy(rollouts_.state(), step_result_.observations);
  Copy(rollouts_.outcomes.Rows(1, step_result_.labels.rows()), step_result_.labels);
  std::ranges::copy(rollouts_.outcomes.Row(rollouts_.outcomes.rows() - 1),
                    step_result_.terminals.begin());
  const ConstView present = encoder.embedding.GetPresentFeatures(rollouts_.embedding_state);
  for (Index channel = 0; channel < levels_.rows(); ++channel) {
    const Scaler scaler = encoder.extractor.features[channel].scaler;
    std::ranges::transform(present.Row(channel), levels_[channel],
                           [=](float scaled) { return scaler.InverseTransform(scaled); });
  }
  if (reward_) {
    reward_->Evaluate(actions, levels_, step_result_.labels, step_result_.rewards.data());
  } else {
    std::ranges::copy(rollouts_.outcomes.Row(0), step_result_.rewards.begin());
  }
}

}  // namespace kybern

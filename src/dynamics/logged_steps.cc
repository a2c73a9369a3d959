#include "dynamics/logged_steps.h"

namespace kybern {
namespace {

constexpr Index kMaxLoggedStepCount = 8192;

Index GetLoggedRowCount(const Schema& schema) {
  return std::ssize(schema.actions) + std::ssize(schema.observations) + std::ssize(schema.labels) +
         1;
}

}  // namespace

LoggedSteps LoggedSteps::Collect(const Encoder& encoder,
                                 const std::vector<EncodedEpisode>& encoded_episodes) {
  // Without an action there is no policy to compare with the logs.
  const Index capacity = encoder.schema.actions.empty() ? 0 : kMaxLoggedStepCount;
  Matrix steps(GetLoggedRowCount(encoder.schema), capacity);
  const Index stride = ComputeStride(encoded_episodes, kMaxLoggedStepCount);
  Index step_count = 0;
  Index column = 0;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    const Episode& episode = *encoded.episode;
    for (Index step = 0; step + 1 < encoded.step_count(); ++step) {
      if (step_count++ % stride != 0 || column == capacity) continue;
      Index row = 0;
      for (Index a = 0; a < episode.actions.rows(); ++a)
        steps[row++][column] = episode.actions[a][step];
      for (Index c = 0; c < episode.samples.rows(); ++c)
        steps[row++][column] =
            encoder.extractor.features[c].scaler.InverseTransform(encoded.features[c][step + 1]);
      for (Index l = 0; l < episode.labels.rows(); ++l)
        steps[row++][column] = episode.labels[l][step + 1];
      steps[row][column++] = episode.rewards[0][step];
    }
  }
  return {Matrix(steps.Cols(0, column)),
          static_cast<double>(step_count) / static_cast<double>(encoded_episodes.size())};
}

double LoggedSteps::MeanReward(const Schema& schema, const Task& task) const {
  const Index action_count = std::ssize(schema.actions);
  const Index channel_count = std::ssize(schema.observations);
  Moments rewards;
  const auto expression = task.CompileReward(schema);
  if (!expression) {
    rewards.AddAll(steps.Row(steps.rows() - 1));
  } else {
    for (Index i = 0; i < steps.cols(); ++i) {
      const ConstView step = steps.Cols(i, 1);
      if (!AllKnown(step.Rows(0, step.rows - 1))) continue;
      float value = 0;
      expression->Evaluate(step.Rows(0, action_count), step.Rows(action_count, channel_count),
                           step.Rows(action_count + channel_count, std::ssize(schema.labels)),
                           &value);
      rewards.Add(value);
    }
  }
  return rewards.count() > 0 ? rewards.mean() : kMissing;
}

LoggedSteps LoggedSteps::Restore(const Json& json, const Schema& schema) {
  LoggedSteps logged = json;
  // An assumed stimulus adds an action that the logs never had.
  Require(logged.steps.rows() == GetLoggedRowCount(schema) ||
              (logged.steps.rows() > 0 && logged.steps.cols() == 0),
          "the logged steps do not match the schema");
  return logged;
}

}  // namespace kybern

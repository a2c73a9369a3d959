// Small systems with known answers, and logs of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/random.h"
#include "features/select_embedding.h"

namespace kybern::testing {

inline Matrix NormalMatrix(Index rows, Index cols, Random& random) {
  Matrix matrix(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    for (float& value : matrix.Row(row)) value = random.DrawNormal();
  }
  return matrix;
}

inline std::vector<float> Flat(ConstView view) {
  std::vector<float> values(view.rows * view.cols);
  Copy(view, {values.data(), view.rows, view.cols, view.cols});
  return values;
}

inline ActionSpec MakePulseAction() { return {"stim", "", {0, 1}, {}, 0, 1}; }
inline ActionSpec MakeContinuousAction(float low, float high) {
  return {"u", "", {}, {}, low, high};
}
inline ActionSpec MakeDiscreteAction(const std::vector<float>& levels) {
  return {"level", "", levels, {}, levels.front(), levels.back()};
}

// One channel, `x`, sampled once a second.
inline Schema MakeSchema(std::vector<ActionSpec> actions, double step_s = 1) {
  Schema schema;
  schema.observations = {{"x", ""}};
  schema.actions = std::move(actions);
  schema.step_s = step_s;
  return schema;
}

// Returns one episode per individual, whose matrices are filled by `write`.
inline Dataset MakeLogs(const Schema& schema, Index individuals, Index steps,
                        const std::function<void(Episode&, Random&)>& write) {
  Dataset dataset{schema, {}, {}, {}};
  for (Index individual = 0; individual < individuals; ++individual) {
    dataset.individuals.push_back(
        {std::to_string(individual), std::vector<float>(schema.covariates.size(), individual)});
    Episode& episode = dataset.episodes.emplace_back();
    episode.individual = individual;
    episode.samples = Matrix(std::ssize(schema.observations), schema.GetFirstSample(steps));
    episode.actions = Matrix(std::ssize(schema.actions), steps);
    episode.inputs = Matrix(std::ssize(schema.inputs), steps);
    episode.labels = Matrix(std::ssize(schema.labels), steps);
    episode.rewards = Matrix(1, steps, kMissing);
    Random random(individual);
    write(episode, random);
  }
  return dataset;
}

// Every sample, action and input is drawn independently.
inline Dataset MakeNoiseLogs(const Schema& schema, Index individuals, Index steps) {
  return MakeLogs(schema, individuals, steps, [&](Episode& episode, Random& random) {
    episode.samples = NormalMatrix(episode.samples.rows(), episode.samples.cols(), random);
    episode.inputs = NormalMatrix(episode.inputs.rows(), steps, random);
    for (Index a = 0; a < episode.actions.rows(); ++a) {
      const ActionSpec& spec = schema.actions[a];
      for (float& value : episode.actions.Row(a)) {
        value = spec.discrete() ? spec.levels[random.DrawIndex(std::ssize(spec.levels))]
                                : random.DrawUniform(spec.low, spec.high);
      }
    }
  });
}

inline Encoder MakeTestEncoder(const Dataset& dataset, Index delays,
                               std::vector<float> averages = {}) {
  EmbeddingConfig config;
  config.delays = delays;
  config.control_input_delays = delays - 1;
  config.averages = std::move(averages);
  return MakeEncoder(dataset, FeatureExtractor::Fit(dataset), std::move(config));
}

// State x steps, for the first episode.
inline Matrix ComputeStates(const Encoder& encoder, const Dataset& dataset) {
  Matrix states(encoder.embedding.state_size(), dataset.episodes.front().step_count());
  encoder.ForEachStep(encoder.EncodeEpisodes(dataset).front(),
                      [&](Index step, ConstView embedding_state) {
                        encoder.embedding.Project(embedding_state, states.Cols(step, 1));
                      });
  return states;
}

}  // namespace kybern::testing

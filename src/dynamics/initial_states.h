#pragma once

#include <vector>

#include "core/random.h"
#include "core/serial.h"
#include "features/transitions.h"

namespace kybern {

// The empirical distribution of logged states from which model rollouts start.
struct InitialStateDistribution {
  // If true, rollouts start from the logged episodes' first states, and every step is scored.
  // Otherwise the task is continuing: rollouts start at any step, and the steady state is scored.
  bool episodic = false;
  // The length of a model rollout, in steps.
  Index horizon = 0;
  // One column per initial state.
  Matrix embedding_states;
  // The individual of each initial state, in ascending order.
  std::vector<Index> individuals;
  // Per initial state, one row per exogenous input over `horizon` steps, which rollouts replay.
  Matrix inputs;
  // Embedding states subsampled from all steps, for learners that need values of every state.
  Matrix logged_states;

  // If `reference` is not null, the result copies its `episodic` and `horizon`.
  static InitialStateDistribution Collect(const Encoder& encoder,
                                          const std::vector<EncodedEpisode>& encoded_episodes,
                                          Random random,
                                          const InitialStateDistribution* reference = nullptr);
  static InitialStateDistribution Restore(const Json& json, const Encoder& encoder);

  // Samples the index of an initial state of `individual`, or of any individual if it has none.
  Index Draw(Index individual, Random& random) const;
};
KYBERN_JSON_FIELDS(InitialStateDistribution, episodic, horizon,
                   KYBERN_KEY(memories, embedding_states), individuals, inputs,
                   KYBERN_KEY(visited, logged_states))

using LoggedStep = std::pair<const EncodedEpisode*, Index>;
// Row i of the result is the embedding state at `steps[i]`.
Matrix ComputeEmbeddingStates(const Encoder& encoder, const std::vector<LoggedStep>& steps);

// Whether the episodes of `dataset` are short or can terminate.
bool IsEpisodic(const Dataset& dataset);

}  // namespace kybern

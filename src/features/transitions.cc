#include "features/transitions.h"

#include <ranges>

#include "core/parallel.h"

namespace kybern {
namespace {

constexpr Index kBlockCount = 67;

bool AnyKnown(ConstView column) {
  for (Index row = 0; row < column.rows; ++row) {
    if (!std::isnan(column[row][0])) return true;
  }
  return false;
}

std::vector<Transitions::Origin> FindUsableSteps(
    const Encoder& encoder, const std::vector<EncodedEpisode>& encoded_episodes, Index limit,
    bool requires_observation) {
  const EmbeddingConfig& config = encoder.embedding.config();
  const Index stride = ComputeStride(encoded_episodes, limit);
  std::vector<Transitions::Origin> origins;
  Index step_count = 0;
  for (Index t = 0; t < std::ssize(encoded_episodes); ++t) {
    const EncodedEpisode& encoded = encoded_episodes[t];
    // Skips the embedding's warm-up: a continuing process lacks the constant past that Start
    // assumes.
    const Index first = encoded.step_count() > kMaxEpisodicSteps
                            ? std::max(config.delays - 1, config.control_input_delays)
                            : 0;
    for (Index step = first; step + 1 < encoded.step_count(); ++step) {
      if (step_count++ % stride != 0 || !AllKnown(encoded.control_inputs.Cols(step, 1))) continue;
      const bool is_terminal =
          step + 2 == encoded.step_count() && encoded.episode->ending == Ending::kTerminated;
      if (requires_observation && !AnyKnown(encoded.features.Cols(step, 1))) continue;
      if (!is_terminal && !AnyKnown(encoded.features.Cols(step + 1, 1)) &&
          std::isnan(encoded.episode->rewards[0][step])) {
        continue;
      }
      origins.push_back({t, step, encoded.episode->individual, 0});
    }
  }
  return origins;
}

void FillTransition(const Encoder& encoder, const EncodedEpisode& encoded, Index step,
                    ConstView embedding_state, float* row) {
  const Embedding& embedding = encoder.embedding;
  embedding.Project(embedding_state, {row, embedding.state_size(), 1, 1});
  row += embedding.state_size();
  for (Index d = 0; d < embedding.control_input_size(); ++d)
    *row++ = encoded.control_inputs[d][step];
  for (Index f = 0; f < embedding.feature_size(); ++f) {
    *row++ = encoder.ComputeDelta(f, embedding_state[f][0], encoded.features[f][step + 1]);
  }
  const Episode& episode = *encoded.episode;
  *row++ = episode.rewards[0][step];
  for (Index l = 0; l < episode.labels.rows(); ++l) *row++ = episode.labels[l][step + 1];
  *row =
      static_cast<float>(step + 2 == encoded.step_count() && episode.ending == Ending::kTerminated);
}

}  // namespace

std::vector<Index> Transitions::Folds(Index count) const {
  return {std::from_range, origins | std::views::transform([=](const Origin& origin) {
                             return origin.GetFold(count);
                           })};
}

Transitions CollectTransitions(const Encoder& encoder,
                               const std::vector<EncodedEpisode>& encoded_episodes, Index limit) {
  Transitions transitions;
  transitions.state_size = encoder.embedding.state_size();
  transitions.control_input_size = encoder.embedding.control_input_size();
  transitions.feature_size = encoder.embedding.feature_size();
  transitions.label_size = std::ssize(encoder.schema.labels);
  // A delta from a forward-filled value spans several steps, so it is used only if observations are
  // sparse.
  transitions.origins = FindUsableSteps(encoder, encoded_episodes, limit, true);
  const auto with_forward_filled = FindUsableSteps(encoder, encoded_episodes, limit, false);
  if (2 * transitions.origins.size() < with_forward_filled.size())
    transitions.origins = with_forward_filled;

  for (Index i = 0; i < transitions.size(); ++i)
    transitions.origins[i].block = i * kBlockCount / transitions.size();
  transitions.table =
      Matrix(transitions.size(), transitions.model_input_size() + transitions.feature_size +
                                     transitions.label_size + 2);
  ParallelFor(std::ssize(encoded_episodes), [&](Index t) {
    auto next =
        std::ranges::lower_bound(transitions.origins, t, {}, &Transitions::Origin::episode_index);
    encoder.ForEachStep(encoded_episodes[t], [&](Index step, ConstView embedding_state) {
      if (next == transitions.origins.end() || next->episode_index != t || next->step != step)
        return;
      FillTransition(encoder, encoded_episodes[t], step, embedding_state,
                     transitions.table[next++ - transitions.origins.begin()]);
    });
  });
  return transitions;
}

}  // namespace kybern

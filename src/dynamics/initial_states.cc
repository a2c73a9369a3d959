#include "dynamics/initial_states.h"

#include <map>
#include <ranges>

#include "core/parallel.h"

namespace kybern {
namespace {

constexpr Index kTargetInitialStateCount = 256;
constexpr Index kMaxLoggedStateCount = 1024;
constexpr Index kMinStatesPerIndividual = 4;
constexpr Index kContinuingHorizon = 1500;

bool IsEpisodic(const Schema& schema, Index max_step_count) {
  return schema.has_terminal || max_step_count <= kMaxEpisodicSteps;
}

// Copies `from` starting at `step`, forward-filling missing values and steps beyond the end.
void CopyForwardFilled(ConstView from, Index step, View to) {
  for (Index row = 0; row < from.rows; ++row) {
    float last_value = kMissing;
    for (Index i = 0; i < to.cols; ++i) {
      if (step + i < from.cols && !std::isnan(from[row][step + i]))
        last_value = from[row][step + i];
      to[row][i] = last_value;
    }
  }
}

Matrix SubsampleLoggedStates(const Encoder& encoder,
                             const std::vector<EncodedEpisode>& encoded_episodes) {
  Matrix logged_states(encoder.embedding.embedding_state_size(), kMaxLoggedStateCount);
  const Index stride = ComputeStride(encoded_episodes, kMaxLoggedStateCount);
  Index step_count = 0;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    encoder.ForEachStep(encoded, [&](Index step, ConstView embedding_state) {
      if (step + 1 == encoded.step_count()) return;
      if (step_count % stride == 0)
        Copy(embedding_state, logged_states.Cols(step_count / stride, 1));
      ++step_count;
    });
  }
  return Matrix(logged_states.Cols(0, (step_count + stride - 1) / stride));
}

}  // namespace

Matrix ComputeEmbeddingStates(const Encoder& encoder, const std::vector<LoggedStep>& steps) {
  std::map<const EncodedEpisode*, std::multimap<Index, Index>> rows_by_step;
  for (Index i = 0; i < std::ssize(steps); ++i)
    rows_by_step[steps[i].first].emplace(steps[i].second, i);
  const std::vector episodes(std::from_range, std::views::keys(rows_by_step));
  Matrix states(std::ssize(steps), encoder.embedding.embedding_state_size());
  ParallelFor(std::ssize(episodes), [&](Index i) {
    const auto& rows = rows_by_step.at(episodes[i]);
    auto next = rows.begin();
    encoder.ForEachStep(*episodes[i], [&](Index step, ConstView state) {
      for (; next != rows.end() && next->first == step; ++next)
        Copy(state, {states[next->second], state.rows, 1, 1});
    });
  });
  return states;
}

bool IsEpisodic(const Dataset& dataset) {
  Index max_step_count = 0;
  for (const Episode& episode : dataset.episodes)
    max_step_count = std::max(max_step_count, episode.step_count() - 1);
  return IsEpisodic(dataset.schema, max_step_count);
}

InitialStateDistribution InitialStateDistribution::Collect(
    const Encoder& encoder, const std::vector<EncodedEpisode>& encoded_episodes, Random random,
    const InitialStateDistribution* reference) {
  Index max_step_count = 0;
  std::map<Index, std::vector<Index>> episodes_by_individual;
  for (Index t = 0; t < std::ssize(encoded_episodes); ++t) {
    max_step_count = std::max(max_step_count, encoded_episodes[t].step_count() - 1);
    episodes_by_individual[encoded_episodes[t].episode->individual].push_back(t);
  }
  InitialStateDistribution distribution;
  distribution.episodic = IsEpisodic(encoder.schema, max_step_count);
  distribution.horizon = std::min(max_step_count, kContinuingHorizon);
  if (reference != nullptr) {
    distribution.episodic = reference->episodic;
    distribution.horizon = reference->horizon;
  }
  distribution.logged_states = SubsampleLoggedStates(encoder, encoded_episodes);

  std::vector<LoggedStep> steps;
  const Index states_per_individual = std::max(
      kMinStatesPerIndividual, kTargetInitialStateCount / std::ssize(episodes_by_individual));
  for (const auto& [individual, episode_indices] : episodes_by_individual) {
    std::vector<Index> ends;
    for (const Index t : episode_indices) {
      ends.push_back((ends.empty() ? 0 : ends.back()) +
                     (distribution.episodic ? 1 : encoded_episodes[t].step_count()));
    }
    for (Index i = 0; i < std::min(states_per_individual, ends.back()); ++i) {
      const Index flat_index =
          states_per_individual >= ends.back() ? i : random.DrawIndex(ends.back());
      const Index slot = std::ranges::upper_bound(ends, flat_index) - ends.begin();
      steps.emplace_back(&encoded_episodes[episode_indices[slot]],
                         flat_index - (slot > 0 ? ends[slot - 1] : 0));
      distribution.individuals.push_back(individual);
    }
  }

  const Index count = std::ssize(distribution.individuals);
  const Index inputs = std::ssize(encoder.schema.inputs);
  distribution.embedding_states = Matrix(encoder.embedding.embedding_state_size(), count);
  distribution.inputs = Matrix(count * inputs, distribution.horizon);
  const Matrix states = ComputeEmbeddingStates(encoder, steps);
  for (Index i = 0; i < count; ++i) {
    Copy(ConstView{states[i], states.cols(), 1, 1}, distribution.embedding_states.Cols(i, 1));
    CopyForwardFilled(steps[i].first->episode->inputs, steps[i].second,
                      distribution.inputs.Rows(i * inputs, inputs));
  }
  return distribution;
}

Index InitialStateDistribution::Draw(Index individual, Random& random) const {
  const auto [first, end] = std::ranges::equal_range(individuals, individual);
  if (first == end) return random.DrawIndex(std::ssize(individuals));
  return first - individuals.begin() + random.DrawIndex(end - first);
}

InitialStateDistribution InitialStateDistribution::Restore(const Json& json,
                                                           const Encoder& encoder) {
  InitialStateDistribution distribution = json;
  const Index count = std::ssize(distribution.individuals);
  Require(count > 0 && distribution.logged_states.cols() > 0 &&
              distribution.logged_states.rows() == distribution.embedding_states.rows() &&
              distribution.horizon > 0 && distribution.horizon <= kContinuingHorizon &&
              std::ranges::is_sorted(distribution.individuals) &&
              distribution.embedding_states.cols() == count &&
              distribution.embedding_states.rows() == encoder.embedding.embedding_state_size() &&
              distribution.inputs.rows() == count * std::ssize(encoder.schema.inputs) &&
              distribution.inputs.cols() == distribution.horizon,
          "the initial states do not match the embedding");
  return distribution;
}

}  // namespace kybern

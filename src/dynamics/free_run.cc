#include "dynamics/free_run.h"

#include <ranges>

#include "core/parallel.h"
#include "core/progress.h"

namespace kybern {

void RunReplays(const FittedModel& model, const std::vector<ModelReplay>& replays, bool noisy,
                const Context& context, const std::string& task,
                const std::function<void(Index, Index, const ModelEnvironment&, Index)>& visit) {
  std::vector<LoggedStep> first_steps;
  for (const ModelReplay& replay : replays) first_steps.emplace_back(replay.encoded, replay.first);
  const Matrix embedding_states = ComputeEmbeddingStates(model.encoder, first_steps);
  // Each batch has one member, and replays of similar length.
  std::vector order(std::from_range, std::views::iota(Index{0}, std::ssize(replays)));
  std::ranges::stable_sort(order, {}, [&](Index i) {
    return std::pair(replays[i].model_sample.member, -replays[i].steps);
  });
  std::vector<std::vector<Index>> batches;
  for (const Index i : order) {
    if (batches.empty() || std::ssize(batches.back()) == kLanes ||
        replays[batches.back().front()].model_sample.member != replays[i].model_sample.member) {
      batches.emplace_back();
    }
    batches.back().push_back(i);
  }

  Progress progress(context, task, std::ssize(batches));
  ParallelFor(std::ssize(batches), [&](Index b) {
    const std::vector<Index>& batch = batches[b];
    const std::vector model_samples(std::from_range, batch | std::views::transform([&](Index i) {
                                                       return replays[i].model_sample;
                                                     }));
    ModelEnvironment environment(model, model_samples, Task::MakeUnrewarded(),
                                 Random(context.seed).Fork(task).Fork(b), noisy);
    Matrix actions(std::ssize(model.schema().actions), environment.batch_size());
    for (Index batch_index = 0; batch_index < environment.batch_size(); ++batch_index)
      environment.Resume(batch_index,
                         {embedding_states[batch[batch_index]], embedding_states.cols(), 1, 1});
    for (Index step = 0; step < replays[batch.front()].steps; ++step) {
      for (Index batch_index = 0; batch_index < environment.batch_size(); ++batch_index) {
        const ModelReplay& replay = replays[batch[batch_index]];
        const Episode& episode = *replay.encoded->episode;
        const Index logged_step = std::min(replay.first + step, episode.step_count() - 1);
        Copy(episode.actions.Cols(logged_step, 1), actions.Cols(batch_index, 1));
        Copy(episode.inputs.Cols(logged_step, 1), environment.inputs().Cols(batch_index, 1));
      }
      environment.Step(actions);
      for (Index batch_index = 0;
           batch_index < environment.batch_size() && step < replays[batch[batch_index]].steps;
           ++batch_index) {
        visit(batch[batch_index], step + 1, environment, batch_index);
      }
    }
    progress.Advance();
  });
}

}  // namespace kybern

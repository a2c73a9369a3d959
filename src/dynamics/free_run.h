#pragma once

#include <functional>
#include <vector>

#include "dynamics/model_environment.h"

namespace kybern {

// A free-run simulation of part of an episode. It starts from the logged state at step `first`, and
// then receives only the logged actions and inputs.
struct ModelReplay {
  const EncodedEpisode* encoded = nullptr;
  Index first = 0;
  // Beyond the end of the episode, its last actions are held.
  Index steps = 0;
  ModelSample model_sample;
};

// Runs `replays` in parallel batches. After each step of replay `index`, its thread calls
// `visit(index, completed_steps, environment, batch_index)`.
void RunReplays(const FittedModel& model, const std::vector<ModelReplay>& replays, bool noisy,
                const Context& context, const std::string& task,
                const std::function<void(Index, Index, const ModelEnvironment&, Index)>& visit);

}  // namespace kybern

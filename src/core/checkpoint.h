// Checkpoints, from which an interrupted fit resumes with an identical result.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/json.h"
#include "core/random.h"

namespace kybern {

struct CheckpointConfig {
  // Specific to one dataset and one set of options. Empty disables checkpoints.
  std::string directory;
  // The minimum time between saves. A shorter fit writes nothing.
  std::chrono::duration<double> interval{};
  std::chrono::steady_clock::time_point start_time = std::chrono::steady_clock::now();

  // Deletes `directory` after the fit, and its parent if that becomes empty.
  void Remove() const;
};

// The saved state of one training run. Its random `stream` identifies the run within the fit.
class Checkpoint {
 public:
  Checkpoint(const CheckpointConfig& config, Random stream);

  // Calls `restore` if an earlier fit saved a state.
  void Resume(const std::function<void(const Json&)>& restore) const;
  // Saves `state()` if `interval` has elapsed since the last save or, if `finished`, `start_time`.
  void SaveIfDue(bool finished, const std::function<Json()>& state);

 private:
  const CheckpointConfig& config_;
  std::string path_;
  std::chrono::steady_clock::time_point last_save_time_ = std::chrono::steady_clock::now();
};

}  // namespace kybern

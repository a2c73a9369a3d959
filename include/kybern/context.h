#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace kybern {

// Settings of every long call. The callbacks may run on any thread, but never concurrently.
struct Context {
  // The same inputs and seed give the same result on one machine, at any thread count.
  std::uint64_t seed = 0;
  // Zero uses every core.
  int threads = 0;
  // `fraction` runs from 0 to 1 within each task. Throw from here to cancel the call.
  std::function<void(std::string_view task, double fraction)> on_progress;
  std::function<void(std::string_view message)> on_warning;
};

}  // namespace kybern

#pragma once

#include <functional>

#include "core/matrix.h"

namespace kybern {

// Runs `work` with at most `threads` threads available to ParallelFor; zero means every core.
void RunInTaskArena(int threads, const std::function<void()>& work);

// Calls `task(i)` for every i below `count`. Split work by its size, never by the thread count, so
// that results do not depend on the latter. If tasks throw, the lowest one's exception is rethrown.
void ParallelFor(Index count, const std::function<void(Index)>& task);

}  // namespace kybern

#include "core/parallel.h"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace kybern {
namespace {

// ThreadSanitizer cannot see an uninstrumented oneTBB's synchronization, and reports false races.
#if defined(__SANITIZE_THREAD__)
constexpr bool kUnderThreadSanitizer = true;
#else
constexpr bool kUnderThreadSanitizer = false;
#endif

thread_local bool is_inside_task = false;

// Flushes subnormals, which moving averages and optimizer moments reach, and which are very slow.
class FlushSubnormals {
#if defined(__SSE__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushAndTreatAsZero); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushAndTreatAsZero = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace

void RunInTaskArena(int threads, const std::function<void()>& work) {
  const int cores = tbb::info::default_concurrency();
  tbb::task_arena(threads > 0 ? std::min(threads, cores) : cores).execute([&] {
    [[maybe_unused]] const FlushSubnormals flush;
    work();
  });
}

void ParallelFor(Index count, const std::function<void(Index)>& task) {
  std::mutex mutex;
  std::atomic<Index> first_failure = count;
  std::exception_ptr error;
  const auto run = [&](Index i) {
    if (i > first_failure) return;
    [[maybe_unused]] const FlushSubnormals flush;
    const bool was_inside = std::exchange(is_inside_task, true);
    try {
      task(i);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (i < first_failure) {
        first_failure = i;
        error = std::current_exception();
      }
    }
    is_inside_task = was_inside;
  };
  const auto run_all = [&] { tbb::parallel_for(Index{0}, count, run, tbb::simple_partitioner()); };
  if (count == 1) {
    run(0);
  } else if (kUnderThreadSanitizer) {
    const std::jthread odd([&] {
      for (Index i = 1; i < count; i += 2) run(i);
    });
    for (Index i = 0; i < count; i += 2) run(i);
  } else if (is_inside_task) {
    // Isolation keeps a thread that waits here from starting a long task of an outer loop.
    tbb::this_task_arena::isolate(run_all);
  } else {
    // Without isolation, an idle thread can steal work from the other threads' inner loops.
    run_all();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace kybern

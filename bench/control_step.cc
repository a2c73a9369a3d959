// Times each step of a controller, all its samples included, and counts allocations.
// Usage: kybern_control_step POLICY.kyb LOGS.csv
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <print>

#include "data/assembly/load.h"
#include "data/dataset.h"
#include "kybern/kybern.h"
#include "policy/policy.h"

namespace {

long allocation_count = 0;

void* AllocateCounted(std::size_t size, std::size_t alignment) {
  ++allocation_count;
  void* embedding_state = nullptr;
  if (posix_memalign(&embedding_state, alignment, size) != 0) throw std::bad_alloc();
  return embedding_state;
}

}  // namespace

// The standard library's operator delete frees what these return.
// NOLINTBEGIN(misc-new-delete-overloads)
[[gnu::noinline]] void* operator new(std::size_t size) { return AllocateCounted(size, 16); }
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return AllocateCounted(size, static_cast<std::size_t>(alignment));
}
// NOLINTEND(misc-new-delete-overloads)

int main(int count, char** argv) try {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t kStepCount = 1'000'000;
  if (count != 3) throw kybern::InputError("Give a policy's .kyb file, and logs to play to it.");
  const auto policy = kybern::Policy::Load(argv[1]);
  const kybern::ExpectedSchema expected{policy.learned()->schema(), policy.learned()->load_config};
  const kybern::Dataset logs = kybern::LoadDataset({argv[2]}, {}, {}, &expected);
  const kybern::Matrix& samples = logs.episodes.front().samples;
  kybern::Controller controller(policy);
  std::vector<float> sample(controller.columns().size());
  std::vector<double> times_us(kStepCount);

  const long allocations_before = allocation_count;
  kybern::Index next = 0;
  for (double& time_us : times_us) {
    const auto start = Clock::now();
    do {
      for (kybern::Index c = 0; c < samples.rows(); ++c) sample[c] = samples[c][next];
      next = (next + 1) % samples.cols();
    } while (controller.Observe(sample) == nullptr);
    time_us = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  }
  const long allocations = allocation_count - allocations_before;
  std::ranges::sort(times_us);
  std::println(R"({{"steps": {}, "allocations": {}, "median_us": {:.2f}, "p99.9_us": {:.2f}, )"
               R"("max_us": {:.0f}}})",
               kStepCount, allocations, times_us[kStepCount / 2],
               times_us[kStepCount - kStepCount / 1000], times_us.back());
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}

// Helpers for the workloads. Each is named WORKLOAD/SHAPE, and has a reference in run.py.
#pragma once

#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <fstream>

#include "core/parallel.h"
#include "core/serial.h"
#include "nn/network.h"

namespace kybern {

// Times `work`, which returns the number of units that it processed.
inline void TimeWorkload(benchmark::State& state, const char* unit,
                         const std::function<Index()>& work) {
  if (std::getenv("KYBERN_BENCH_WITHOUT_AVX512") != nullptr)
    hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL);
  RunInTaskArena(state.range(0), [&] {
    Index units = 0;
    for ([[maybe_unused]] const auto iteration : state) units += work();
    state.counters["units"] = benchmark::Counter(units, benchmark::Counter::kAvgIterations);
  });
  state.SetLabel(unit);
}

// Adds the FLOPs of one unit's matrix products, for `pass_count` passes over the weights.
inline void CountProductFlops(benchmark::State& state, const Architecture& shape,
                              double pass_count) {
  for (Index layer = 0; layer < shape.layer_count(); ++layer)
    state.counters["flop"] += 2 * pass_count * shape.widths[layer] * shape.widths[layer + 1];
}

// As CountProductFlops, for training: the first layer computes no input gradient.
inline void CountTrainingFlops(benchmark::State& state, const Architecture& shape,
                               double examples) {
  CountProductFlops(state, shape, 3 * examples);
  CountProductFlops(state, {{shape.widths[0], shape.widths[1]}}, -examples);
}

// The path of `name` in the directory through which run.py and the workloads exchange files.
inline std::string GetBenchPath(const std::string& name) {
  const char* directory = std::getenv("KYBERN_BENCH_DIRECTORY");
  return std::string(directory != nullptr ? directory : ".") + "/" + name;
}

// Writes the sizes, inputs and expected result for the reference implementation.
inline void ExportReferenceData(const Json& work) {
  std::ofstream file(GetBenchPath("shared.cbor"), std::ios::binary);
  Json::to_cbor(work, file);
}

inline void ConfigureThreadCounts(benchmark::internal::Benchmark* workload) {
  workload->Arg(1)->Arg(2)->MeasureProcessCPUTime()->UseRealTime()->Unit(benchmark::kSecond);
}

}  // namespace kybern

#define KYBERN_WORKLOAD(...) BENCHMARK_CAPTURE(__VA_ARGS__)->Apply(ConfigureThreadCounts)

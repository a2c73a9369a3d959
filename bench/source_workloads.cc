// Workloads of the data sources: the simulators and the file readers.
#include <numeric>

#include "data/readers/read.h"
#include "simulators/markov.h"
#include "workload.h"

namespace kybern {
namespace {

// Random actions on the unperturbed system, from a fixed start and with no resets.
void Simulate(benchmark::State& state, const char* name, const std::vector<double>& start) {
  constexpr Index kStepCount = 200;
  constexpr Index kTaskCount = 4;
  const auto simulator = MakeSimulator({name});
  SeededInstance seeded{{}, Random(1)};
  for (const Parameter& parameter : simulator->parameters)
    seeded.instance.parameters.push_back(parameter.default_value);
  Matrix actions(kStepCount, kLanes);
  for (Index step = 0; step < kStepCount; ++step) {
    for (float& action : actions.Row(step))
      action = seeded.random.DrawIndex(std::ssize(simulator->schema.actions.front().levels));
  }
  std::vector<std::vector<double>> trajectory(kStepCount);
  TimeWorkload(state, "steps/s", [&] {
    ParallelFor(kTaskCount, [&](Index task) {
      MarkovBatch batch(dynamic_cast<const MarkovSimulator&>(*simulator),
                        std::vector(kLanes, seeded));
      for (Index lane = 0; lane < kLanes; ++lane) batch.SetState(lane, start);
      for (Index step = 0; step < kStepCount; ++step) {
        batch.Step(actions.Rows(step, 1));
        if (task == 0) trajectory[step] = batch.state(0);
      }
    });
    return kTaskCount * kLanes * kStepCount;
  });
  ExportReferenceData({{"start", start}, {"actions", actions}, {"result", trajectory}});
}

// run.py writes the file.
void ReadFile(benchmark::State& state, const std::string& name) {
  const auto read = [&] {
    return ReadRecording(GetBenchPath(name), SelectAllChannels(Storage::kValues));
  };
  TimeWorkload(state, "values/s", [&] {
    const Recording recording = read();
    return std::ssize(recording.channels) * recording.channels.front().size();
  });
  std::vector<double> sums;
  for (const Channel& channel : read().channels)
    sums.push_back(std::accumulate(channel.values.begin(), channel.values.end(), 0.0));
  ExportReferenceData({{"file", GetBenchPath(name)}, {"result", sums}});
}

void Csv(benchmark::State& state, const char* name) { ReadFile(state, name); }
void Edf(benchmark::State& state, const char* name) { ReadFile(state, name); }

KYBERN_WORKLOAD(Simulate, acrobot, "acrobot", {0.05, -0.03, 0.02, 0.08});
KYBERN_WORKLOAD(Simulate, hiv, "hiv", {163573, 5, 11945, 46, 63919, 24});
KYBERN_WORKLOAD(Csv, log, "log.csv");
KYBERN_WORKLOAD(Csv, 64_channels, "64_channels.csv");
KYBERN_WORKLOAD(Edf, 1_channel, "1_channel.edf");
KYBERN_WORKLOAD(Edf, 64_channels, "64_channels.edf");

}  // namespace
}  // namespace kybern

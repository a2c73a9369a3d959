#include "evaluation/stand_in.h"

#include <iostream>
#include <thread>

#include "control/transport/lines.h"
#include "control/transport/lsl.h"
#include "control/transport/signal_columns.h"
#include "core/error.h"
#include "core/progress.h"
#include "data/readers/table_cells.h"
#include "evaluation/episode_runner.h"

namespace kybern {
namespace {

// The rig's end of a transport.
class StandInPort {
 public:
  virtual ~StandInPort() = default;
  virtual void Send(double time_s, std::span<const float> row) = 0;
  // Reads the controller's response into `line`. Returns kRow, kTimeout after `deadline_s`, or
  // kEnd.
  virtual ReadStatus Receive(double deadline_s, std::string& line) = 0;
};

// Responses are matched to steps by their order, so Receive ignores the deadline.
class PipePort : public StandInPort {
 public:
  explicit PipePort(const std::vector<Quantity>& channels) {
    std::cout << "time";
    for (const Quantity& channel : channels)
      std::cout << ',' << FormatHeader(channel.name, channel.unit);
    std::cout << '\n';
  }

  void Send(double time_s, std::span<const float> row) override {
    std::cout << std::format("{}", std::round(time_s * 1e6) / 1e6);
    for (const float value : row)
      std::cout << (std::isnan(value) ? "," : std::format(",{}", value));
    std::cout << '\n';
  }

  ReadStatus Receive(double /*deadline_s*/, std::string& line) override {
    ReadStatus status = std::cout.flush() ? ReadStatus::kTimeout : ReadStatus::kEnd;
    while (status == ReadStatus::kTimeout) status = lines_.Read(line);
    return status;
  }

 private:
  LineReader lines_;
};

class LslPort : public StandInPort {
 public:
  LslPort(const StandInOptions& options, const std::vector<Quantity>& channels, double rate_hz,
          const Context& context)
      : signal_(LslOutlet::Signal(options.lsl, channels, rate_hz)) {
    const std::string name = GetMarkerStreamName(options.lsl, options.markers);
    for (Index attempt_count = 0; !markers_ || !signal_.WaitForConsumer(kReadTimeoutSeconds);
         ++attempt_count) {
      if (!markers_) markers_ = LslInlet::Find(name);
      if (attempt_count == 1)
        Warn(context, std::format("LSL stream `{}`: waiting for a controller.", name));
    }
    origin_s_ = GetLslSeconds();
  }

  void Send(double time_s, std::span<const float> row) override {
    // Discards stale markers, which cannot be responses to these rows.
    if (!std::exchange(awaiting_response_, true)) {
      for (std::string stale_marker; markers_->Pull(stale_marker, 0) == ReadStatus::kRow;) {
      }
    }
    signal_.Push(row, origin_s_ + time_s);
  }

  ReadStatus Receive(double deadline_s, std::string& line) override {
    awaiting_response_ = false;
    ReadStatus status = ReadStatus::kTimeout;
    do {
      status =
          markers_->Pull(line, std::clamp(deadline_s - GetWallSeconds(), 0.0, kReadTimeoutSeconds));
    } while (status == ReadStatus::kTimeout && GetWallSeconds() < deadline_s);
    return status == ReadStatus::kDisconnected ? ReadStatus::kEnd : status;
  }

 private:
  LslOutlet signal_;
  std::unique_ptr<LslInlet> markers_;
  double origin_s_ = 0;
  bool awaiting_response_ = false;
};

std::unique_ptr<StandInPort> OpenStandInPort(const Schema& schema, const StandInOptions& options,
                                             const Context& context) {
  std::vector<Quantity> channels = schema.observations;
  for (const ActionSpec& action : schema.actions)
    channels.push_back({"delivered_" + action.name, action.unit});
  if (options.lsl.empty()) return std::make_unique<PipePort>(channels);
  return std::make_unique<LslPort>(options, channels, schema.rate_hz, context);
}

// Sends the samples of the last step of `trajectory`. The first row includes the actions delivered
// in the previous step.
void SendLastStep(const Schema& schema, const Trajectory& trajectory, StandInPort& port) {
  const Index step = trajectory.steps - 1;
  std::vector<float> row;
  for (Index sample = schema.GetFirstSample(step); sample < schema.GetFirstSample(step + 1);
       ++sample) {
    row.clear();
    for (Index c = 0; c < trajectory.samples.rows(); ++c)
      row.push_back(trajectory.samples[c][sample]);
    for (Index a = 0; a < trajectory.actions.rows(); ++a)
      row.push_back(step > 0 && sample == schema.GetFirstSample(step)
                        ? trajectory.actions[a][step - 1]
                        : kMissing);
    port.Send(static_cast<double>(sample) / schema.rate_hz, row);
  }
}

void ParseActionLine(const Schema& schema, const std::string& line, Index step, View actions) {
  const std::vector<std::string> cells = SplitCells(line, ',');
  for (Index a = 0; a < actions.rows; ++a) {
    const ActionSpec& spec = schema.actions[a];
    const float value = std::ssize(cells) == actions.rows ? ParseCell(cells[a], &spec) : kMissing;
    if (!(value >= spec.low && value <= spec.high) ||
        (spec.discrete() && std::ranges::count(spec.levels, value) == 0)) {
      ThrowInputError(
          "The answer to step {} is `{}`. Send one value per action; `{}` runs from {} to {}.",
          step + 1, line, spec.name, spec.low, spec.high);
    }
    actions[a][0] = value;
  }
}

}  // namespace

StandInResult ServeStandIn(const StandInOptions& options, const Context& context) {
  RequireWithin("--speed", options.speed, 0, 1e9);
  const auto simulator = MakeSimulator(options.simulator);
  const Schema& schema = simulator->schema;
  const Random random(context.seed);
  const auto instances =
      SelectInstances(*simulator, options.simulator.instances, options.simulator.only, random);
  if (instances.size() != 1)
    ThrowInputError("--instances: a rig holds one instance, not {}. Choose it with --only.",
                    instances.size());
  const Index steps = options.duration_s ? ConvertDurationToSteps(schema, *options.duration_s)
                                         : simulator->log_steps;
  const auto environment =
      simulator->Open({SeedInstance(instances.front(), 0, random.Fork("rig"))});
  Trajectory trajectory = Trajectory::Allocate(schema, steps + 1);
  Matrix actions(std::ssize(schema.actions), 1);
  environment->ResetAll();
  trajectory.AppendStep(environment->step_result(), 0);

  const auto port = OpenStandInPort(schema, options, context);
  const double start_s = GetWallSeconds();
  Index unanswered_count = 0;
  std::string line;
  for (Index step = 0; step < steps && !trajectory.terminated; ++step) {
    const double deadline_s =
        options.speed > 0 ? start_s + (step + 1) * schema.step_s / options.speed : INFINITY;
    SendLastStep(schema, trajectory, *port);
    const ReadStatus status = port->Receive(deadline_s, line);
    if (status == ReadStatus::kEnd) break;
    if (status == ReadStatus::kRow) {
      ParseActionLine(schema, line, step, actions);
    } else {
      ++unanswered_count;
      for (Index a = 0; a < actions.rows(); ++a)
        actions[a][0] = std::clamp(0.0F, schema.actions[a].low, schema.actions[a].high);
    }
    Copy(actions, trajectory.actions.Cols(step, 1));
    environment->Step(actions);
    trajectory.AppendStep(environment->step_result(), 0);
    if (options.speed > 0)
      std::this_thread::sleep_for(std::chrono::duration<double>(deadline_s - GetWallSeconds()));
  }
  if (trajectory.steps == 1)
    ThrowInputError(
        "No controller answered. Connect `kybern control` to the rig's input and output.");
  simulator->RelabelTrajectory(trajectory);
  const Score score = ScoreTrajectory(schema, trajectory, 0);
  return {SummarizeScores(schema, GetInstanceNames(instances), {&score, 1}), simulator->name,
          trajectory.steps - 1, unanswered_count};
}

}  // namespace kybern

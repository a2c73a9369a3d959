// Bush et al. 2009 give no noise term, but without one a simulation only replays the recording. The
// minimum noise is that at which a rollout follows a recording for this many steps on average.
#include "core/parallel.h"
#include "dynamics/neighbors/neighbor_fit.h"

namespace kybern {
namespace {

// The least noise tried is that at which a walk leaves its recording this often, on average.
constexpr double kMaxFollowSteps = 42;
constexpr double kNoiseFactors[] = {1, 1.02, 1.04, 1.07, 1.1, 1.15, 1.25};
constexpr Index kBisectionSteps = 40'000;
constexpr Index kCalibrationSteps = 600'000;
// Up to this simulation error, the neighbors' labels are used without postprocessing.
constexpr double kMaxRawLabelError = 0.15;

struct PointPath {
  std::vector<Index> points;
  double follow_steps = 0;
};

// Simulates `steps` steps under the logged control inputs, in recorded order.
PointPath SimulateLoggedInputs(NeighborModel model, double noise, Index steps, Random random) {
  model.noise = noise;
  const RecordedPoints& points = *model.points;
  const Floats& weights = points.tables.control_input_weights;
  NeighborRollout rollout(model);
  rollout.StartAt(0);
  Floats control_input(weights.size());
  PointPath path{std::vector<Index>(steps)};
  for (Index step = 0; step < steps; ++step) {
    const float* key = points.index.points()[step % points.size()] + points.state_size();
    for (std::size_t d = 0; d < control_input.size(); ++d) control_input[d] = key[d] / weights[d];
    path.points[step] = rollout.Step(AsColumn(control_input), &random);
  }
  path.follow_steps = static_cast<double>(steps) / static_cast<double>(rollout.jumps() + 1);
  return path;
}

double FindMinNoise(const NeighborModel& model, const Random& random) {
  double low = 0.02;
  double high = 5;
  while (high > 1.01 * low) {
    const double middle = std::sqrt(low * high);
    const PointPath path = SimulateLoggedInputs(model, middle, kBisectionSteps, random);
    (path.follow_steps > kMaxFollowSteps ? low : high) = middle;
  }
  return high;
}

EventStatistics ComputePathStatistics(const RecordedPoints& points, const std::vector<Index>& path,
                                      Index label, const EventPostprocessor& postprocessor) {
  EventStatistics statistics;
  std::vector<float> marks;
  marks.reserve(path.size());
  for (const Index point : path) marks.push_back(points.label(point, label));
  postprocessor.Mark(marks);
  statistics.Add(marks, 1);
  return statistics;
}

// NaN if the recordings hold no event.
double ComputeEventError(const RecordedPoints& points, const std::vector<Index>& path,
                         const std::vector<EventPostprocessor>& postprocessors) {
  double max_error = kMissing;
  for (Index label = 0; label < std::ssize(postprocessors); ++label) {
    const EventStatistics recorded = points.Events(label);
    if (recorded.events() == 0) continue;
    const EventStatistics simulated =
        ComputePathStatistics(points, path, label, postprocessors[label]);
    for (const auto measure : {&EventStatistics::fraction, &EventStatistics::mean_length_s,
                               &EventStatistics::mean_interval_s}) {
      max_error =
          std::fmax(max_error, std::abs((simulated.*measure)() / (recorded.*measure)() - 1));
    }
  }
  return max_error;
}

double ComputeSignalError(const RecordedPoints& points, const std::vector<Index>& path) {
  const ConstView states = points.states();
  Moments levels[2];
  Moments increments[2];
  for (Index point = 0; point < points.size(); ++point) {
    levels[0].Add(states[point][0]);
    increments[0].Add(points.tables.next_states[point][0] - states[point][0]);
  }
  for (std::size_t i = 1; i < path.size(); ++i) {
    levels[1].Add(states[path[i]][0]);
    increments[1].Add(states[path[i]][0] - states[path[i - 1]][0]);
  }
  return std::max(
      {std::abs(levels[1].mean() - levels[0].mean()) / levels[0].standard_deviation(),
       std::abs(levels[1].standard_deviation() / levels[0].standard_deviation() - 1),
       std::abs(increments[1].standard_deviation() / increments[0].standard_deviation() - 1)});
}

}  // namespace

void CalibrateNeighborNoise(const Dataset& dataset, std::optional<double> fixed_noise,
                            const Random& random, NeighborFit& fit) {
  const RecordedPoints& points = *fit.model.points;
  std::vector<EventPostprocessor> postprocessors(dataset.schema.labels.size());
  for (Index label = 0; label < std::ssize(postprocessors); ++label) {
    postprocessors[label] = EventPostprocessor::Fit(dataset, label);
  }
  const double min_noise = fixed_noise ? *fixed_noise : FindMinNoise(fit.model, random);
  std::vector<NeighborFit> raw(fixed_noise ? 1 : std::size(kNoiseFactors), fit);
  std::vector<NeighborFit> postprocessed = raw;
  ParallelFor(std::ssize(raw), [&](Index i) {
    raw[i].model.noise = min_noise * kNoiseFactors[i];
    const PointPath path =
        SimulateLoggedInputs(fit.model, raw[i].model.noise, kCalibrationSteps, random);
    raw[i].follow_steps = path.follow_steps;
    raw[i].error = ComputeEventError(points, path.points,
                                     std::vector<EventPostprocessor>(postprocessors.size()));
    if (std::isnan(raw[i].error)) raw[i].error = ComputeSignalError(points, path.points);
    postprocessed[i] = raw[i];
    postprocessed[i].is_postprocessed = true;
    postprocessed[i].error = ComputeEventError(points, path.points, postprocessors);
  });
  fit = std::ranges::min(raw, {}, &NeighborFit::error);
  const NeighborFit& best_postprocessed =
      *std::ranges::min_element(postprocessed, {}, &NeighborFit::error);
  if (fit.error > kMaxRawLabelError && best_postprocessed.error < fit.error)
    fit = best_postprocessed;
}

}  // namespace kybern

#include "evaluation/policy_graph.h"

#include <map>

#include "dynamics/model_environment.h"
#include "dynamics/neighbors/neighbors.h"

namespace kybern {
namespace {

constexpr Index kGraphSteps = 12'000;
// Pulses closer than this belong to one train.
constexpr double kTrainGapS = 4;
constexpr std::size_t kGraphNodes = 300;
constexpr std::size_t kGraphEdges = 800;
constexpr Index kGraphBackground = 2000;
constexpr double kSpacingQuantile = 0.95;

enum SeizureRegion { kBeforeEvent, kInEvent, kAfterEvent };
constexpr const char* kRegionNames[] = {"before", "in", "after"};

struct PulseAtPoint {
  Index batch_index;
  Index step;
  Index point;
};

// Classifies each point by its time in the recording. kAfterEvent lasts for the mean event length,
// or half the mean interval if that is less. The remaining time is kBeforeEvent.
std::vector<SeizureRegion> ClassifyPoints(const RecordedPoints& points, bool labelled) {
  std::vector<SeizureRegion> regions(points.size(), kBeforeEvent);
  if (!labelled) return regions;
  const EventStatistics statistics = points.Events(0);
  const double post_event_steps =
      std::fmin(statistics.mean_length_s(), statistics.mean_interval_s() / 2);
  double steps_since_event = kMissing;
  for (Index point = 0; point < points.size(); ++point) {
    steps_since_event = points.label(point, 0) > 0 ? 0 : steps_since_event + 1;
    if (steps_since_event <= post_event_steps)
      regions[point] = steps_since_event == 0 ? kInEvent : kAfterEvent;
    if (points.is_end(point)) steps_since_event = kMissing;
  }
  return regions;
}

template <class Key>
std::vector<std::pair<Key, Index>> SelectMostFrequent(const std::map<Key, Index>& counts,
                                                      std::size_t limit) {
  std::vector<std::pair<Key, Index>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<Key, Index>::second);
  sorted.resize(std::min(limit, sorted.size()));
  return sorted;
}

// `pulses` must be sorted by batch index, then by step.
PulseGraph BuildPulseGraph(const Schema& schema, const RecordedPoints& points,
                           const std::vector<PulseAtPoint>& pulses) {
  const auto regions = ClassifyPoints(points, !schema.labels.empty());
  const auto joins_next = [&](std::size_t i) {
    return i + 1 < pulses.size() && pulses[i].batch_index == pulses[i + 1].batch_index &&
           (pulses[i + 1].step - pulses[i].step) * schema.step_s < kTrainGapS - 1e-6;
  };
  PulseCounts counts[3] = {};
  std::map<Index, Index> nodes;
  for (std::size_t i = 0; i < pulses.size(); ++i) {
    auto& [all, trains, singles] = counts[regions[pulses[i].point]];
    ++all;
    ++nodes[pulses[i].point];
    if (i == 0 || !joins_next(i - 1)) ++(joins_next(i) ? trains : singles);
  }
  PulseGraph graph{kLanes * kGraphSteps * schema.step_s, std::ssize(pulses), {}, {}};
  for (const SeizureRegion region : {kBeforeEvent, kInEvent, kAfterEvent})
    graph.regions[kRegionNames[region]] = counts[region];

  const auto make_node = [&](Index point, double fraction) {
    const auto state = points.states().Row(point);
    return PulseGraphPlot::Node{state[0], state.size() > 1 ? state[1] : 0, regions[point],
                                fraction};
  };
  PulseGraphPlot plot;
  std::map<Index, Index> node_indices;
  for (const auto& [point, count] : SelectMostFrequent(nodes, kGraphNodes)) {
    node_indices[point] = std::ssize(plot.nodes);
    plot.nodes.push_back(make_node(point, static_cast<double>(count) / pulses.size()));
  }
  std::map<std::pair<Index, Index>, Index> edges;
  for (std::size_t i = 0; i < pulses.size(); ++i) {
    if (joins_next(i) && node_indices.contains(pulses[i].point) &&
        node_indices.contains(pulses[i + 1].point)) {
      ++edges[std::minmax(node_indices[pulses[i].point], node_indices[pulses[i + 1].point])];
    }
  }
  for (const auto& edge : SelectMostFrequent(edges, kGraphEdges))
    plot.edges.emplace_back(edge.first);
  for (Index point = 0; point < points.size(); point += points.size() / kGraphBackground + 1) {
    plot.background.push_back(make_node(point, 0));
  }
  graph.plot = std::move(plot);
  return graph;
}

}  // namespace

NeighborPolicyAnalysis AnalyzeNeighborPolicy(const LearnedPolicy& policy, const FittedModel& model,
                                             const Context& context) {
  const Schema& schema = model.schema();
  const NeighborModel& neighbors = *model.dynamics->GetTabularView();
  const RecordedPoints& points = *neighbors.points;
  const SequentialNeighborIndex states{Matrix(points.states())};
  const double reference_spacing =
      std::max(points.min_spacing, points.ComputeSpacingQuantile(kSpacingQuantile));
  const bool pulsed = schema.actions.front().pulse();

  ModelEnvironment environment(model, model.AssignModelSamples(kLanes, model.GetLatentIndices("")),
                               Task::MakeUnrewarded(), Random(context.seed).Fork("graph"));
  const auto actor = policy.function->MakeActor(kLanes);
  Limiter limiter(schema, policy.limits, kLanes);
  Matrix actions(std::ssize(schema.actions), kLanes);
  Matrix control_inputs(model.encoder.embedding.control_input_size(), kLanes);
  std::vector<NeighborRollout> walks(kLanes, NeighborRollout(neighbors));
  std::vector<PulseAtPoint> pulses;
  Moments other_action;
  Moments far;
  Moments distances;
  for (Index step = 0; step < kGraphSteps; ++step) {
    if (step == 0 || (model.initial_states.episodic && step % model.initial_states.horizon == 0))
      environment.ResetAll();
    actor->Act(environment.step_result().observations, actions);
    limiter.Clamp(actions);
    limiter.Record(actions);
    model.encoder.embedding.Encode(actions, environment.inputs(), control_inputs);
    model.encoder.embedding.FillMissing(environment.embedding_state(), control_inputs);
    for (Index batch_index = 0; batch_index < kLanes; ++batch_index) {
      Copy(environment.step_result().observations.Cols(batch_index, 1), walks[batch_index].state());
      const PointIndex::Match used = walks[batch_index].Locate(control_inputs.Cols(batch_index, 1));
      const Index nearest = states.Nearest(walks[batch_index].state().data, used.point - 1).point;
      const double distance = std::sqrt(used.squared_distance) / reference_spacing;
      other_action.Add(static_cast<double>(nearest != used.point));
      far.Add(static_cast<double>(distance > 1));
      distances.Add(distance);
      if (pulsed && actions[0][batch_index] > 0) pulses.push_back({batch_index, step, nearest});
    }
    environment.Step(actions);
  }
  NeighborPolicyAnalysis analysis;
  if (neighbors.stimulus_offset.empty())
    analysis.distribution_shift = {other_action.mean(), far.mean(), distances.mean()};
  std::ranges::stable_sort(pulses, {}, &PulseAtPoint::batch_index);
  if (pulsed) analysis.graph = BuildPulseGraph(schema, points, pulses);
  return analysis;
}

}  // namespace kybern

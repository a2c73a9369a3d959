#include "dynamics/ensemble/ensemble.h"
#include "dynamics/free_run.h"

namespace kybern {
namespace {

constexpr Index kMaxSegmentSteps = 2500;
constexpr Index kSegmentsPerMember = 32;
// The secant method evaluates shifts of +/- this value. The result is clamped to twice this value.
constexpr double kProbeShift = 0.4;

std::vector<ModelReplay> SelectReplays(const FittedModel& model,
                                       const std::vector<EncodedEpisode>& encoded_episodes) {
  std::vector<ModelReplay> segments;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    const Index count = (encoded.step_count() - 2) / kMaxSegmentSteps + 1;
    const Index steps = (encoded.step_count() - 1) / count;
    for (Index i = 0; i < count; ++i) {
      const auto label = encoded.episode->labels.Row(0).subspan(i * steps + 1, steps);
      if (std::ranges::all_of(label, [](float mark) { return std::isnan(mark); })) continue;
      segments.push_back({&encoded, i * steps, steps, {0, encoded.episode->individual}});
    }
  }
  std::vector<ModelReplay> replays;
  const Index replay_count = model.dynamics->member_count() * kSegmentsPerMember;
  for (Index i = 0; i < replay_count && !segments.empty(); ++i) {
    const Index count = std::ssize(segments);
    replays.push_back(segments[count > replay_count ? i * count / replay_count : i % count]);
    replays.back().model_sample.member =
        count > replay_count ? i % model.dynamics->member_count() : i / kSegmentsPerMember;
  }
  return replays;
}

// Returns log(simulated / logged) of the time spent in the first label.
double ComputeLogEventRatio(const FittedModel& model, const std::vector<ModelReplay>& replays,
                            const Context& context) {
  std::vector<std::vector<float>> predicted(replays.size());
  RunReplays(
      model, replays, true, context, "Calibrating events",
      [&](Index index, Index /*done*/, const ModelEnvironment& environment, Index batch_index) {
        predicted[index].push_back(environment.step_result().labels[0][batch_index]);
      });
  double simulated = 0;
  double logged = 0;
  for (std::size_t i = 0; i < replays.size(); ++i) {
    model.event_postprocessors.front().Mark(predicted[i]);
    const float* truth = replays[i].encoded->episode->labels[0] + replays[i].first + 1;
    for (std::size_t step = 0; step < predicted[i].size(); ++step) {
      if (std::isnan(truth[step])) continue;
      simulated += predicted[i][step];
      logged += truth[step];
    }
  }
  return std::log(simulated / logged);
}

std::shared_ptr<Ensemble> ShiftEventLogits(const Ensemble& ensemble, double shift) {
  Ensemble::Parts parts = ensemble.parts();
  const MixtureDensityHead& head = parts.mlp_ensemble.head;
  for (Member& member : parts.mlp_ensemble.members) {
    const Architecture& shape = member.network.shape;
    const View last = shape.GetWeights(member.network.parameters.data(), shape.layer_count() - 1);
    for (Index mode = head.component_count - head.marked_component_count;
         mode < head.component_count; ++mode)
      last[last.rows - 1][mode] += shift;
  }
  return std::make_shared<Ensemble>(ensemble.common(), std::move(parts));
}

}  // namespace

double CalibrateEvents(const Ensemble& ensemble,
                       const std::vector<EncodedEpisode>& encoded_episodes, const Context& context,
                       FittedModel& model) {
  if (ensemble.parts().mlp_ensemble.head.marked_component_count == 0) return 0;
  const std::vector<ModelReplay> replays = SelectReplays(model, encoded_episodes);
  const auto evaluate_shift = [&](double shift) {
    model.dynamics = ShiftEventLogits(ensemble, shift);
    return ComputeLogEventRatio(model, replays, context);
  };
  const double below = evaluate_shift(-kProbeShift);
  const double above = evaluate_shift(kProbeShift);
  const double root = -kProbeShift * (above + below) / (above - below);
  // If the label fraction is insensitive to the shift, the logits are not the cause of the error.
  // Rarer events make a policy less cautious, so a negative shift requires a steeper slope.
  const double slope = (above - below) / (2 * kProbeShift);
  const bool is_sensitive = std::isfinite(root) && slope > (root > 0 ? 0.4 : 1);
  const double shift = is_sensitive ? std::clamp(root, -2 * kProbeShift, 2 * kProbeShift) : 0;
  model.dynamics = ShiftEventLogits(ensemble, shift);
  return shift;
}

}  // namespace kybern

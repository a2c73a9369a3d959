// The stimulus model of Bush et al. 2009, whose pulses were not logged: a pulse adds the state
// increment of an interictal discharge.
#include "core/error.h"
#include "core/parallel.h"
#include "dynamics/neighbors/neighbor_fit.h"

namespace kybern {
namespace {

constexpr double kDischargeFraction = 0.005;
constexpr double kGainCandidates[] = {0.125, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4};
constexpr Index kStepsPerGain = 200'000;
// Unlabelled steps required on each side of a discharge, to exclude seizure onsets.
constexpr Index kMarginSteps = 5;

// Returns the feature with the largest loading on the first principal component.
Index FindLeadingFeature(const Encoder& encoder) {
  const Matrix& components = encoder.embedding.config().components;
  std::vector<double> weights(encoder.extractor.size());
  for (Index col = 0; col < components.cols(); ++col) {
    weights[col % encoder.extractor.size()] += std::abs(components[0][col]);
  }
  return std::ranges::max_element(weights) - weights.begin();
}

// Returns the mean state increment at the sharpest interictal deviations of `feature` from its
// median, for the polarity in which they are sharper.
Floats ComputeDischargeTemplate(const RecordedPoints& points, Index feature) {
  const Matrix& features = points.tables.next_features;
  std::vector<Index> interictal_points;
  std::vector<double> levels;
  for (Index point = kMarginSteps; point + kMarginSteps < points.size(); ++point) {
    bool is_interictal = true;
    for (Index other = point - kMarginSteps; other <= point + kMarginSteps; ++other) {
      is_interictal = is_interictal && points.label(other, 0) == 0 && !points.is_end(other);
    }
    if (!is_interictal) continue;
    interictal_points.push_back(point);
    levels.push_back(features[point][feature]);
  }
  if (interictal_points.empty()) {
    ThrowInputError(
        "--stimulus interictal: all of the recording is labelled. Add time between seizures.");
  }
  const double baseline = ComputeQuantile(std::move(levels), 0.5);
  const Index count =
      std::max<Index>(1, std::lround(kDischargeFraction * interictal_points.size()));
  Floats best;
  double max_sharpness = -std::numeric_limits<double>::infinity();
  for (const double sign : {1, -1}) {
    const auto compute_sharpness = [&](Index point) {
      return sign * (features[point][feature] - baseline) -
             std::abs(features[point - 1][feature] - baseline);
    };
    std::ranges::stable_sort(interictal_points, std::greater(), compute_sharpness);
    Floats mean(points.state_size());
    double sharpness = 0;
    for (const Index point : std::span(interictal_points).first(count)) {
      sharpness += compute_sharpness(point);
      for (Index i = 0; i < points.state_size(); ++i) {
        mean[i] += (points.tables.next_states[point][i] - points.states()[point][i]) / count;
      }
    }
    if (sharpness > std::exchange(max_sharpness, std::max(max_sharpness, sharpness))) best = mean;
  }
  return best;
}

// Returns the squared error of the first label's fraction under each episode's logged pulses.
double ComputeStimulatedError(const NeighborModel& model,
                              const std::vector<EncodedEpisode>& stimulated, Random random) {
  double error = 0;
  for (const EncodedEpisode& encoded : stimulated) {
    Moments recorded;
    recorded.AddAll(encoded.episode->labels.Row(0));
    Moments simulated;
    NeighborRollout rollout(model);
    rollout.StartAt(random.DrawIndex(model.points->size()));
    for (Index step = 0;
         step < std::max(encoded.step_count(), kStepsPerGain / std::ssize(stimulated)); ++step) {
      const Index point =
          rollout.Step(encoded.control_inputs.Cols(step % encoded.step_count(), 1), &random);
      simulated.Add(model.points->label(point, 0));
    }
    error += recorded.count() * std::pow(simulated.mean() - recorded.mean(), 2);
  }
  return error;
}

}  // namespace

void FitInterictalStimulus(const Encoder& encoder, const std::vector<EncodedEpisode>& stimulated,
                           const Random& random, NeighborFit& fit) {
  fit.model.stimulus_offset =
      ComputeDischargeTemplate(*fit.model.points, FindLeadingFeature(encoder));
  if (stimulated.empty()) return;
  std::vector<NeighborModel> models(std::size(kGainCandidates), fit.model);
  std::vector<double> errors(models.size());
  ParallelFor(std::ssize(models), [&](Index i) {
    for (float& value : models[i].stimulus_offset) value *= kGainCandidates[i];
    errors[i] = ComputeStimulatedError(models[i], stimulated, random);
  });
  const Index best = std::ranges::min_element(errors) - errors.begin();
  fit.model = models[best];
  fit.gain = kGainCandidates[best];
}

}  // namespace kybern

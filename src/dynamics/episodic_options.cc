#include "dynamics/episodic_options.h"

#include "core/parallel.h"
#include "dynamics/probe.h"
#include "features/select_embedding.h"

namespace kybern {
namespace {

constexpr int kDelayCandidates[] = {1, 2, 3, 4};
// Fractions of the feature deltas' variance. Below the first, more delays cannot help. Above the
// second, the observations are too noisy for a few delays to suffice.
constexpr double kNegligibleResidual = 0.04;
constexpr double kNoisyResidual = 0.15;
// More delays are selected only if they reduce the error by this factor.
constexpr double kMinErrorRatio = 1.4;

double ComputeUnexplainedVariance(const Dataset& dataset, const FeatureExtractor& extractor,
                                  int delays, const Random& random) {
  const Encoder encoder =
      MakeEncoder(dataset, extractor,
                  SelectEmbeddingConfig(dataset, extractor, {delays, std::vector<double>()}));
  const Transitions transitions =
      CollectTransitions(encoder, encoder.EncodeEpisodes(dataset), 30'000);
  if (transitions.size() < 100) return 1;
  return RunProbe({transitions.model_inputs(), transitions.feature_deltas(), transitions.origins,
                   std::ssize(dataset.individuals)},
                  {1, transitions.feature_size, 0}, random)
      .unexplained;
}

}  // namespace

FitOptions ApplyEpisodicDefaults(const Dataset& dataset, const FeatureExtractor& extractor,
                                 FitOptions options, const Random& random) {
  if (!IsEpisodic(dataset) || !dataset.schema.labels.empty()) return options;
  if (!options.modes) options.modes = 1;
  if (options.delays) return options;
  std::vector<double> residuals = {
      ComputeUnexplainedVariance(dataset, extractor, kDelayCandidates[0], random)};
  if (residuals.front() > kNegligibleResidual) {
    residuals.resize(std::size(kDelayCandidates));
    ParallelFor(std::ssize(residuals) - 1, [&](Index i) {
      residuals[i + 1] =
          ComputeUnexplainedVariance(dataset, extractor, kDelayCandidates[i + 1], random);
    });
  }
  const double min_residual = std::ranges::min(residuals);
  if (min_residual > kNoisyResidual) return options;
  const auto selected = std::ranges::find_if(
      residuals, [&](double residual) { return residual <= kMinErrorRatio * min_residual; });
  options.delays = kDelayCandidates[selected - residuals.begin()];
  if (!options.averages_s) options.averages_s.emplace();
  return options;
}

}  // namespace kybern

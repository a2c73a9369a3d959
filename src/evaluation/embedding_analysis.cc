#include "evaluation/embedding_analysis.h"

#include "dynamics/spectral_config.h"

namespace kybern {
namespace {

constexpr Index kAttractorPoints = 3000;

AttractorPlot MakeAttractorPlot(const Dataset& dataset, const DelaySpace& space,
                                const EmbeddingConfig& config) {
  const auto time_indices = space.Sample(config.delays - 1, 0, kAttractorPoints);
  const Matrix states = space.Project(config, time_indices);
  AttractorPlot plot;
  for (Index c = 0; c < std::min<Index>(3, states.cols()); ++c) {
    std::vector<double>& component = plot.components.emplace_back();
    for (Index i = 0; i < states.rows(); ++i) component.push_back(states[i][c]);
  }
  if (dataset.schema.labels.empty()) return plot;
  plot.label = dataset.schema.labels.front();
  for (const auto& [episode, step] : time_indices)
    plot.label_values.push_back(dataset.episodes[episode].labels[0][step]);
  return plot;
}

}  // namespace

EmbeddingResult AnalyzeEmbedding(const Dataset& dataset, const EmbedOptions& options,
                                 const Context& context) {
  const FeatureExtractor extractor = FeatureExtractor::Fit(dataset);
  const DelaySpace space(dataset, extractor);
  FitOptions fit;
  fit.model = "neighbors";
  fit.spectral = options;
  Json report;
  const EmbeddingConfig config =
      SelectSpectralConfig(dataset, extractor, space, fit, context, report);
  auto result = report.get<EmbeddingResult>();
  result.plot = MakeAttractorPlot(dataset, space, config);
  return result;
}

}  // namespace kybern

#include "evaluation/arx.h"

#include "core/ridge.h"
#include "features/select_embedding.h"

namespace kybern {

Arx::Arx(const Dataset& dataset) {
  const FeatureExtractor extractor = FeatureExtractor::Fit(dataset);
  encoder_ = MakeEncoder(dataset, extractor,
                         SelectEmbeddingConfig(dataset, extractor, {{}, std::vector<double>()}));
  const Transitions all = CollectTransitions(encoder_, encoder_.EncodeEpisodes(dataset), 200'000);
  weights_ = Ridge(all.model_inputs(), all.feature_deltas(), all.Folds(1)).SolveWeights();
}

Matrix Arx::Run(const ForecastWindow& window, ConstView start) const {
  const Embedding& embedding = encoder_.embedding;
  Rollouts run(encoder_, 1);
  Copy(start, run.embedding_state);
  Matrix next(embedding.feature_size(), 1);
  Matrix levels(std::ssize(encoder_.schema.observations), window.step_count);
  for (Index i = 0; i < window.step_count; ++i) {
    embedding.Project(run.embedding_state, run.state());
    Copy(window.encoded->control_inputs.Cols(window.first + i, 1), run.control_input());
    embedding.FillMissing(run.embedding_state, run.control_input());
    DenseForward(weights_, run.model_inputs(), Activation::kNone, run.feature_deltas());
    for (Index f = 0; f < next.rows(); ++f) {
      // Clamping gives an unstable fit a large error. An overflow would be excluded from the RMSE.
      constexpr float kMaxMagnitude = 1e6F;
      next[f][0] = std::clamp(embedding.GetPresentFeatures(run.embedding_state)[f][0] +
                                  encoder_.change_units[f] * run.feature_deltas()[f][0],
                              -kMaxMagnitude, kMaxMagnitude);
      if (f < levels.rows())
        levels[f][i] = encoder_.extractor.features[f].scaler.InverseTransform(next[f][0]);
    }
    embedding.Advance(run.control_input(), next, run.embedding_state);
  }
  return levels;
}

std::vector<WindowForecast> Arx::Forecast(const std::vector<ForecastWindow>& windows) const {
  std::vector<WindowForecast> forecasts;
  for (auto next = windows.begin(); next != windows.end();) {
    const EncodedEpisode* encoded = next->encoded;
    encoder_.ForEachStep(*encoded, [&](Index step, ConstView embedding_state) {
      if (next == windows.end() || next->encoded != encoded || next->first != step) return;
      forecasts.push_back(ScoreForecast(encoder_, *next, Run(*next, embedding_state)));
      ++next;
    });
  }
  return forecasts;
}

}  // namespace kybern

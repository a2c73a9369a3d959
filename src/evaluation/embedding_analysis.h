#pragma once

#include "core/result_json.h"
#include "data/dataset.h"
#include "kybern/context.h"
#include "kybern/options.h"

namespace kybern {

// The singular values of the delay matrix at each window length.
struct SingularValueScan {
  std::vector<double> windows_s;
  std::vector<std::vector<Index>> taps;
  std::vector<Index> row_counts;
  // [window][component].
  std::vector<std::vector<double>> singular_values;
};
KYBERN_RESULT_FIELDS(SingularValueScan, windows_s, taps, ("rows", row_counts), singular_values)

struct WindowScore {
  double window_s = kMissing;
  Index dimension = 0;
  double forecast_error = kMissing;
  double simulation_error = kMissing;
};
KYBERN_RESULT_FIELDS(WindowScore, window_s, dimension, forecast_error, simulation_error)

// The first three components at evenly spaced times, and the first label's name and values, if any.
struct AttractorPlot {
  std::vector<std::vector<double>> components;
  std::string label;
  std::vector<double> label_values;
};

// The embedding that SelectSpectralConfig selects, and the scan that it is based on.
struct EmbeddingResult {
  double window_s = kMissing;
  Index dimension = 0;
  std::vector<Index> taps;
  std::string reason;
  double forecast_horizon_s = kMissing;
  std::vector<std::string> features;
  std::vector<WindowScore> candidates;
  // The scanned feature: the one with the highest `structure` score.
  std::string feature;
  double step_s = kMissing;
  bool usable_peak = false;
  std::vector<double> peaks_s;
  NamedValues<double> structure;
  SingularValueScan scan;
  AttractorPlot plot;
};
KYBERN_RESULT_FIELDS(EmbeddingResult, window_s, dimension, taps, reason, forecast_horizon_s,
                     features, candidates, feature, step_s, usable_peak, peaks_s, structure, scan)

EmbeddingResult AnalyzeEmbedding(const Dataset& dataset, const EmbedOptions& options,
                                 const Context& context);

}  // namespace kybern

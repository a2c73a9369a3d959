#include "dynamics/spectral_config.h"

#include <numeric>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/neighbors/neighbor_fit.h"
#include "dynamics/registry.h"
#include "features/delay_gram.h"
#include "features/select_embedding.h"
#include "features/spectral_scan.h"

namespace kybern {
namespace {

constexpr Index kMaxForecastPointCount = 40'000;
constexpr Index kMaxCandidateCount = 12;
constexpr Index kMaxControlInputDelays = 16;

struct WindowCandidate {
  EmbeddingConfig config;
  double forecast_error = kMissing;
  double simulation_error = kMissing;

  Index window() const { return config.delays - 1; }
};

// Returns a geometric sequence from `longest` down to `shortest`, with a ratio of about sqrt(2).
std::vector<Index> MakeWindowCandidates(Index longest, Index shortest) {
  std::vector<Index> windows = {std::max(longest, shortest)};
  while (std::ssize(windows) < kMaxCandidateCount) {
    const Index next = std::min<Index>(windows.back() - 1, std::lround(windows.back() * 0.71));
    if (next < shortest) break;
    windows.push_back(next);
  }
  return windows;
}

Json DescribeScan(const SpectralScan& scan, const Schema& schema,
                  const FeatureExtractor& extractor) {
  Json report = {{"feature", extractor.GetName(schema, scan.feature)},
                 {"step_s", schema.step_s},
                 {"usable_peak", !scan.peaks.empty()},
                 {"peaks_s", Json::array()}};
  for (const Index peak : scan.peaks) report["peaks_s"].push_back(peak * schema.step_s);
  for (Index f = 0; f < extractor.size(); ++f) {
    report["structure"][extractor.GetName(schema, f)] = scan.structure[f];
  }
  Json& table = report["scan"];
  for (std::size_t i = 0; i < scan.windows.size(); ++i) {
    std::vector<double> unscaled = scan.singular_values[i];
    for (double& value : unscaled)
      value *= extractor.features[scan.feature].scaler.standard_deviation;
    table["windows_s"].push_back(scan.windows[i] * schema.step_s);
    table["taps"].push_back(ComputeTaps(scan.windows[i]));
    table["rows"].push_back(scan.rows[i]);
    table["singular_values"].push_back(unscaled);
  }
  return report;
}

std::string DescribePeak(const SpectralScan& scan, const std::string& feature, double step_s) {
  if (scan.is_white_noise) {
    return std::format(
        "`{}` has no usable peak: it cannot be told from white noise, so no window holds any "
        "dynamics. Try another channel, or another --step.",
        feature);
  }
  if (scan.peaks.empty()) {
    return std::format(
        "`{}` has no usable peak in windows up to {:.3g} s. Try a longer --max-window, or give "
        "--window.",
        feature, scan.windows.back() * step_s);
  }
  return std::format("Components 2 and 3 of `{}` first peak together at {:.3g} s.", feature,
                     scan.peaks.front() * step_s);
}

std::string DescribeSelection(const EmbedOptions& options, const EmbeddingConfig& config,
                              std::size_t candidates, double step_s) {
  const double window_s = static_cast<double>(config.delays - 1) * step_s;
  const std::string text =
      options.window_s ? std::format("The window of {:.3g} s was given.", window_s)
      : candidates == 1
          ? std::format("The window of {:.3g} s is only a default.", window_s)
          : std::format("Of {} windows up to that length, {:.3g} s {} the recordings best.",
                        candidates, window_s, options.by_simulation ? "simulates" : "forecasts");
  const Index dimension = config.components.rows();
  if (options.dimension) return text + std::format(" The dimension of {} was given.", dimension);
  return text + std::format(
                    " The first {} components are kept: those above the floor, within the bounds "
                    "on the dimension.",
                    dimension);
}

}  // namespace

EmbeddingConfig SelectSpectralConfig(const Dataset& dataset, const FeatureExtractor& extractor,
                                     const DelaySpace& space, const FitOptions& options,
                                     const Context& context, Json& report) {
  const EmbedOptions& requested = options.spectral;
  const double step_s = dataset.schema.step_s;
  const SpectralScan scan = ScanWindows(dataset, extractor, space, requested);
  // A model that predicts every feature needs all as inputs. For `neighbors`, the others add noise.
  const bool predicts_features = !FindModelFamily(options.model).is_instance_based;
  std::vector<Index> features = scan.informative_features;
  if (predicts_features) {
    features.resize(extractor.size());
    std::ranges::iota(features, 0);
  }

  const Index peak = scan.peaks.empty() ? scan.windows.back() : scan.peaks.front();
  std::vector<Index> windows = {std::min(kTaps - 1, peak)};
  if (requested.window_s) {
    windows = {ConvertWindowToSteps(dataset, extractor, "--window", *requested.window_s)};
  } else if (!scan.is_white_noise) {
    windows = MakeWindowCandidates(
        peak, std::clamp<Index>(requested.dimension.value_or(3) - 1, 2, kTaps - 1));
  }
  RequireWithin("--dimension", requested.dimension.value_or(1), 1,
                std::min(windows.back() + 1, kTaps) * std::ssize(features));

  // The singular values peak where the taps are least redundant, which is where the oldest tap
  // decorrelates from the present. The peak bounds the window, and the forecast error selects it.
  const Index horizon = std::max<Index>(1, peak / 2);
  const auto time_indices = space.Sample(windows.front(), horizon, kMaxForecastPointCount);
  std::vector<WindowCandidate> candidates(windows.size());
  Progress progress(context, "Trying windows", std::ssize(windows));
  ParallelFor(std::ssize(windows), [&](Index i) {
    WindowCandidate& candidate = candidates[i];
    candidate.config = space.FitConfig(features, windows[i], requested.dimension);
    candidate.forecast_error =
        space.ForecastError(candidate.config, time_indices, scan.feature, horizon);
    if (requested.by_simulation) {
      const Encoder encoder = MakeEncoder(dataset, extractor, candidate.config);
      candidate.simulation_error =
          FitNeighborModel(dataset, encoder, options, Random(context.seed)).error;
    }
    progress.Advance();
  });
  EmbeddingConfig config =
      std::ranges::min_element(candidates, {}, [&](const WindowCandidate& candidate) {
        return std::fmin(
            requested.by_simulation ? candidate.simulation_error : candidate.forecast_error, 1e9);
      })->config;

  const std::string peak_description =
      DescribePeak(scan, extractor.GetName(dataset.schema, scan.feature), step_s);
  if (scan.peaks.empty() && !requested.window_s) Warn(context, peak_description);
  report = {{"window_s", static_cast<double>(config.delays - 1) * step_s},
            {"dimension", config.components.rows()},
            {"taps", config.taps},
            {"reason", peak_description + " " +
                           DescribeSelection(requested, config, candidates.size(), step_s)},
            {"forecast_horizon_s", horizon * step_s}};
  for (const Index f : features) report["features"].push_back(extractor.GetName(dataset.schema, f));
  for (const WindowCandidate& candidate : candidates) {
    report["candidates"].push_back({{"window_s", candidate.window() * step_s},
                                    {"dimension", candidate.config.components.rows()},
                                    {"forecast_error", candidate.forecast_error},
                                    {"simulation_error", candidate.simulation_error}});
  }
  report.update(DescribeScan(scan, dataset.schema, extractor));
  if (predicts_features)
    config.control_input_delays = std::min(config.delays - 1, kMaxControlInputDelays);
  return config;
}

}  // namespace kybern

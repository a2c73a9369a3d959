#include "features/spectral_scan.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/serial.h"
#include "features/delay_gram.h"

namespace kybern {
namespace {

// The shortest window whose taps all differ.
constexpr Index kFullWindow = kTaps - 1;
constexpr Index kMaxDefaultWindow = 16'384;
constexpr Index kScannedWindowCount = 100;
// A peak is the maximum over the windows within this factor of its own.
constexpr double kPeakWidth = 1.3;

const Episode& FindLongestEpisode(const Dataset& dataset) {
  return *std::ranges::max_element(dataset.episodes, {}, &Episode::step_count);
}

void RequireWindowFits(const Dataset& dataset, double window) {
  const Episode& longest = FindLongestEpisode(dataset);
  if (static_cast<double>(longest.step_count()) >= window + kTaps) return;
  const double step_s = dataset.schema.step_s;
  ThrowInputError(
      "{}: the recording ({:g} s) is shorter than the window ({:g} s) and {} further steps. Give "
      "more data, or a shorter --step, --window or --max-window.",
      longest.source, static_cast<double>(longest.step_count()) * step_s, window * step_s, kTaps);
}

void SelectFeatures(const Dataset& dataset, const FeatureExtractor& extractor,
                    const DelaySpace& space, SpectralScan& scan) {
  std::vector<Index> best(dataset.schema.observations.size(), -1);
  for (Index f = 0; f < extractor.size(); ++f) {
    const DelayGram gram(space.GetSegments(f), kFullWindow);
    double structure = 0;
    for (Index lag = 1; lag <= kFullWindow; ++lag) {
      structure += std::pow(gram.Autocorrelation(lag), 2) / kFullWindow;
    }
    scan.structure.push_back(structure);
    Index& best_feature = best[extractor.features[f].channel];
    if (structure > (best_feature < 0 ? -1 : scan.structure[best_feature])) best_feature = f;
  }
  std::erase(best, -1);
  if (best.empty()) {
    ThrowInputError(
        "{}: `{}` is constant, so there is nothing to embed. Check the recording, or --observe "
        "another channel.",
        dataset.episodes.front().source, dataset.schema.observations.front().name);
  }
  scan.informative_features = best;
  scan.feature = std::ranges::max(best, {}, [&](Index f) { return scan.structure[f]; });
}

// Returns 12 decorrelation times. The paper suggests the fundamental period, but the decorrelation
// time exists for any signal, and 12 of them span about two periods of an oscillation.
Index ComputeDefaultMaxWindow(const DelayGram& gram, Index limit) {
  Index lag = 1;
  while (lag < limit && gram.Autocorrelation(lag) > std::exp(-1)) ++lag;
  return std::min(limit, std::max(12 * lag, 4 * kFullWindow));
}

bool IsWhiteNoise(const DelayGram& gram, Index longest) {
  // Over thousands of lags, white noise rarely exceeds 4.5 standard errors.
  const double threshold = 4.5 / std::sqrt(gram.sample_count());
  for (Index lag = 1; lag <= longest; ++lag) {
    if (std::abs(gram.Autocorrelation(lag)) > threshold) return false;
  }
  return true;
}

// Ignores windows below kFullWindow, where repeated taps cause spurious peaks.
std::vector<Index> FindPeaks(const SpectralScan& scan) {
  const auto energy = [&](std::size_t i) {
    return std::hypot(scan.singular_values[i][1], scan.singular_values[i][2]) /
           std::sqrt(scan.rows[i]);
  };
  std::vector<Index> peaks;
  for (std::size_t i = 0; i < scan.windows.size() && !scan.is_white_noise; ++i) {
    const auto window = static_cast<double>(scan.windows[i]);
    bool is_peak = window >= kFullWindow && window * kPeakWidth <= scan.windows.back() &&
                   scan.singular_values[i][1] > 1.1 * scan.singular_values[i].back();
    for (std::size_t j = 0; j < scan.windows.size() && is_peak; ++j) {
      const Index other = scan.windows[j];
      is_peak = other < kFullWindow || other * kPeakWidth < window || other > window * kPeakWidth ||
                energy(j) <= energy(i);
    }
    if (is_peak) peaks.push_back(scan.windows[i]);
  }
  return peaks;
}

}  // namespace

Index ConvertWindowToSteps(const Dataset& dataset, const FeatureExtractor& extractor,
                           const char* flag, double window_s) {
  const double step_s = dataset.schema.step_s;
  RequireWindowFits(dataset, std::isnan(window_s) ? 0 : std::round(window_s / step_s));
  const Index max_step_count = kMaxDimension / extractor.size() - 1;
  RequireWithin(flag, window_s, step_s * (1 - 1e-6), static_cast<double>(max_step_count) * step_s);
  return std::lround(window_s / step_s);
}

SpectralScan ScanWindows(const Dataset& dataset, const FeatureExtractor& extractor,
                         const DelaySpace& space, const EmbedOptions& options) {
  RequireWindowFits(dataset, kFullWindow);
  SpectralScan scan;
  SelectFeatures(dataset, extractor, space, scan);
  const Index limit =
      options.max_window_s
          ? ConvertWindowToSteps(dataset, extractor, "--max-window", *options.max_window_s)
          : std::min({std::max(FindLongestEpisode(dataset).step_count() / 4, kFullWindow),
                      kMaxDefaultWindow, kMaxDimension / extractor.size() - 1});
  const DelayGram gram(space.GetSegments(scan.feature), limit);
  const Index longest = options.max_window_s ? limit : ComputeDefaultMaxWindow(gram, limit);
  // Large strides are multiples of 14 steps, whose taps need no rounding.
  Index stride = (longest + kScannedWindowCount - 1) / kScannedWindowCount;
  if (stride > kFullWindow / 2) stride = (stride + kFullWindow - 1) / kFullWindow * kFullWindow;
  for (Index window = stride; window <= longest; window += stride) {
    scan.windows.push_back(window);
    scan.rows.push_back(gram.Rows(window));
  }
  scan.singular_values.resize(scan.windows.size());
  ParallelFor(std::ssize(scan.windows),
              [&](Index i) { scan.singular_values[i] = gram.SingularValues(scan.windows[i]); });
  scan.is_white_noise = IsWhiteNoise(gram, longest);
  scan.peaks = FindPeaks(scan);
  return scan;
}

}  // namespace kybern

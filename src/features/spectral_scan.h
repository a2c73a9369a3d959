// The spectral method of Bush et al. 2009, section 2.3. Windows are in steps.
#pragma once

#include <vector>

#include "features/delay_space.h"
#include "kybern/options.h"

namespace kybern {

struct SpectralScan {
  // Per feature, the mean squared autocorrelation over lags 1 to 14.
  std::vector<double> structure;
  // Each channel's feature of highest `structure`. `feature` is the highest of those, and is
  // scanned.
  std::vector<Index> informative_features;
  Index feature = 0;

  std::vector<Index> windows;
  // Per window: the number of delay vectors, and their singular values.
  std::vector<Index> rows;
  std::vector<std::vector<double>> singular_values;
  // The windows at which the second and third components peak together.
  std::vector<Index> peaks;
  // No autocorrelation is statistically significant.
  bool is_white_noise = false;
};

// Throws InputError if `dataset` is constant, or too short for the requested windows.
SpectralScan ScanWindows(const Dataset& dataset, const FeatureExtractor& extractor,
                         const DelaySpace& space, const EmbedOptions& options);

// Validates `window_s`, the value of the option `flag`, and converts it to steps.
Index ConvertWindowToSteps(const Dataset& dataset, const FeatureExtractor& extractor,
                           const char* flag, double window_s);

}  // namespace kybern

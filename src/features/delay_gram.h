#pragma once

#include <span>
#include <vector>

#include "core/matrix.h"

namespace kybern {

// E in equation 7 of Bush et al. 2009.
inline constexpr Index kTaps = 15;

// Returns the lags of a window's taps, rounded to whole steps. Some repeat if `window` < 14.
std::vector<Index> ComputeTaps(Index window);

// Computes the singular values of a signal's centered delay vectors, for any window. Each entry of
// their Gram matrix is an autocorrelation minus edge terms, so the signal is read only once.
class DelayGram {
 public:
  // `segments` must be finite and outlive this object. Those no longer than `max_window` are
  // ignored.
  DelayGram(const std::vector<std::span<const float>>& segments, Index max_window);

  Index sample_count() const { return sample_count_; }
  // NaN for a constant signal.
  double Autocorrelation(Index lag) const { return products_[lag] / products_[0]; }
  // The number of delay vectors.
  Index Rows(Index window) const { return sample_count_ - window * std::ssize(segments_); }
  // Returns the singular values in descending order.
  std::vector<double> SingularValues(Index window) const;

 private:
  std::vector<std::span<const float>> segments_;
  Index sample_count_ = 0;
  double mean_ = 0;
  // The sum of (x[t] - mean) (x[t + lag] - mean), by lag.
  std::vector<double> products_;
};

}  // namespace kybern

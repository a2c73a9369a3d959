#include "features/delay_gram.h"

#include <Eigen/Eigenvalues>
#include <bit>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "core/parallel.h"

namespace kybern {
namespace {

// A multiple of the 2 * kFftLaneCount parts that ComputeLaggedProducts processes in parallel.
constexpr Index kBlocksPerTask = 128;

Eigen::VectorXd SubtractMean(std::span<const float> values, double mean) {
  return Eigen::Map<const Eigen::VectorXf>(values.data(), std::ssize(values))
             .cast<double>()
             .array() -
         mean;
}

// The FFT is vectorized across signals. With Eigen::FFT, ComputeLaggedProducts is two to three
// times slower and takes two thirds of a scan.
constexpr Index kFftLaneCount = 4;
using TransformLanes = Eigen::Array<double, kFftLaneCount, 1>;
struct ComplexLanes {
  TransformLanes real = TransformLanes::Zero();
  TransformLanes imaginary = TransformLanes::Zero();
};

// An in-place radix-2 decimation-in-frequency FFT, with output in bit-reversed order.
// twiddle_factors[n + k] is exp(-i pi k / n).
void ComputeFft(std::span<ComplexLanes> values, const std::complex<double>* twiddle_factors) {
  constexpr Index kMaxInCacheSize = 256;
  const Index size = std::ssize(values);
  for (Index half = size / 2; half >= 1; half /= 2) {
    for (Index first = 0; first < size; first += 2 * half) {
      for (Index k = 0; k < half; ++k) {
        ComplexLanes& a = values[first + k];
        ComplexLanes& b = values[first + half + k];
        const ComplexLanes difference{a.real - b.real, a.imaginary - b.imaginary};
        const std::complex<double> twiddle = twiddle_factors[half + k];
        a = {a.real + b.real, a.imaginary + b.imaginary};
        b = {difference.real * twiddle.real() - difference.imaginary * twiddle.imag(),
             difference.real * twiddle.imag() + difference.imaginary * twiddle.real()};
      }
    }
    if (size <= kMaxInCacheSize) continue;
    ComputeFft(values.first(half), twiddle_factors);
    return ComputeFft(values.last(half), twiddle_factors);
  }
}

// Returns the autocorrelation sums at lags up to `block`, over pairs whose earlier sample is among
// the first `start_count`. Each block is zero-padded to twice its length and transformed once: a
// shift by one block negates the odd frequencies, so adjacent spectra can be combined. The real and
// imaginary parts of each SIMD lane hold separate block ranges, and the result's real part is their
// sum.
Eigen::VectorXd ComputeLaggedProducts(std::span<const float> values, Index start_count, double mean,
                                      Index block) {
  std::vector<std::complex<double>> twiddle_factors(2 * block);
  for (Index k = 0; k < block; ++k)
    twiddle_factors[block + k] = std::polar(1.0, -std::numbers::pi * k / block);
  for (Index k = block - 1; k > 0; --k) twiddle_factors[k] = twiddle_factors[2 * k];
  const Index blocks_per_part = (start_count - 1) / (2 * kFftLaneCount * block) + 1;
  const auto transform = [&](Index block_index, std::vector<ComplexLanes>& spectrum) {
    std::ranges::fill(spectrum, ComplexLanes{});
    for (Index part = 0; part < 2 * kFftLaneCount; ++part) {
      const Index first = (part * blocks_per_part + block_index) * block;
      const auto side = part % 2 == 0 ? &ComplexLanes::real : &ComplexLanes::imaginary;
      for (Index i = 0; i < std::min(std::ssize(values) - first, block); ++i)
        (spectrum[i].*side)[part / 2] = values[first + i] - mean;
    }
    ComputeFft(spectrum, twiddle_factors.data());
  };
  std::vector<ComplexLanes> current(2 * block);
  std::vector<ComplexLanes> next(2 * block);
  Eigen::VectorXcd sum = Eigen::VectorXcd::Zero(2 * block);
  transform(0, current);
  for (Index block_index = 0; block_index < blocks_per_part; ++block_index) {
    transform(block_index + 1, next);
    for (Index bin = 0; bin < 2 * block; ++bin) {
      const double sign = bin < block ? 1 : -1;
      const auto& [x, y] = current[bin];
      const ComplexLanes combined{x + sign * next[bin].real, y + sign * next[bin].imaginary};
      sum[bin] += std::complex((x * combined.real + y * combined.imaginary).sum(),
                               (x * combined.imaginary - y * combined.real).sum());
    }
    current.swap(next);
  }
  for (Index bin = 1, reversed = 0; bin < 2 * block; ++bin) {
    for (Index bit = block; ((reversed ^= bit) & bit) == 0;) bit /= 2;
    if (bin < reversed) std::swap(sum[bin], sum[reversed]);
  }
  Eigen::VectorXcd products;
  Eigen::FFT<double>().inv(products, sum);
  return products.head(block + 1).real();
}

}  // namespace

std::vector<Index> ComputeTaps(Index window) {
  std::vector<Index> taps(kTaps);
  for (Index k = 0; k < kTaps; ++k) taps[k] = (2 * k * window + kTaps - 1) / (2 * (kTaps - 1));
  return taps;
}

DelayGram::DelayGram(const std::vector<std::span<const float>>& segments, Index max_window)
    : products_(max_window + 1) {
  const auto block =
      static_cast<Index>(std::bit_ceil<std::size_t>(std::max<Index>(max_window, 128)));
  std::vector<std::span<const float>> tasks;
  for (const auto segment : segments) {
    if (std::ssize(segment) <= max_window) continue;
    segments_.push_back(segment);
    sample_count_ += std::ssize(segment);
    mean_ +=
        std::reduce(segment.begin(), segment.end(), 0.0, [](double a, double b) { return a + b; });
    for (Index first = 0; first < std::ssize(segment); first += kBlocksPerTask * block) {
      tasks.push_back(segment.subspan(first));
    }
  }
  mean_ /= static_cast<double>(sample_count_);
  std::vector<Eigen::VectorXd> parts(tasks.size());
  ParallelFor(std::ssize(tasks), [&](Index i) {
    parts[i] = ComputeLaggedProducts(
        tasks[i], std::min(std::ssize(tasks[i]), kBlocksPerTask * block), mean_, block);
  });
  for (const Eigen::VectorXd& part : parts) {
    for (Index lag = 0; lag <= max_window; ++lag) products_[lag] += part[lag];
  }
}

std::vector<double> DelayGram::SingularValues(Index window) const {
  const std::vector<Index> taps = ComputeTaps(window);
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(kTaps, kTaps);
  // The centred signal sums to zero, so a column's sum is minus that of the ends it leaves out.
  Eigen::VectorXd sums = Eigen::VectorXd::Zero(kTaps);
  for (const auto segment : segments_) {
    const Eigen::VectorXd head = SubtractMean(segment.first(window), mean_);
    const Eigen::VectorXd tail = SubtractMean(segment.last(window), mean_);
    for (Index i = 0; i < kTaps; ++i) {
      const Index older = taps[i];
      sums[i] -= head.head(window - older).sum() + tail.tail(older).sum();
      for (Index j = 0; j <= i; ++j) {
        const Index newer = taps[j];
        gram(i, j) -= head.head(window - older).dot(head.segment(older - newer, window - older)) +
                      tail.segment(window - older, newer).dot(tail.tail(newer));
      }
    }
  }
  for (Index i = 0; i < kTaps; ++i) {
    for (Index j = 0; j <= i; ++j) {
      gram(i, j) +=
          products_[taps[i] - taps[j]] - sums[i] * sums[j] / static_cast<double>(Rows(window));
    }
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(gram, Eigen::EigenvaluesOnly);
  std::vector<double> values(kTaps);
  for (Index i = 0; i < kTaps; ++i) {
    values[i] = std::sqrt(std::max(0.0, solver.eigenvalues()[kTaps - 1 - i]));
  }
  return values;
}

}  // namespace kybern

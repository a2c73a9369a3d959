#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>

#include "core/matrix.h"

namespace kybern {

// A seeded stream (SplitMix64; Steele, Lea and Flood 2014). Parallel work forks one stream per
// task, so results do not depend on scheduling. The standard distributions are avoided because
// their output differs between standard libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(Mix(seed + kIncrement)) {}

  // An independent stream that depends only on this stream's state and on `key`.
  Random Fork(std::uint64_t key) const { return Random(state_ ^ Mix(key + 1)); }
  Random Fork(std::string_view label) const {
    Random forked = *this;
    for (const char character : label) forked = forked.Fork(static_cast<unsigned char>(character));
    return forked;
  }

  std::uint64_t DrawBits() { return Mix(state_ += kIncrement); }
  // Uniform in [0, 1).
  double DrawUniform() { return static_cast<double>(DrawBits() >> 11) * 0x1p-53; }
  double DrawUniform(double low, double high) { return low + (high - low) * DrawUniform(); }
  Index DrawIndex(Index count) {
    return static_cast<Index>(DrawUniform() * static_cast<double>(count));
  }
  double DrawNormal() {
    const double radius = std::sqrt(-2 * std::log(1 - DrawUniform()));
    return radius * std::cos(2 * std::numbers::pi * DrawUniform());
  }

  template <class Range>
  void Shuffle(Range& items) {
    for (Index i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[DrawIndex(i)]);
  }

 private:
  static constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;

  static std::uint64_t Mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

}  // namespace kybern

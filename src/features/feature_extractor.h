#pragma once

#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "core/json.h"
#include "core/statistics.h"
#include "data/dataset.h"
#include "graph/scalar.h"

namespace kybern {

// To [-pi, pi).
inline auto WrapAngle(const auto& radians) {
  constexpr float kTurn = 2 * std::numbers::pi_v<float>;
  const auto angle = AsFloat(radians);
  return angle - kTurn * Floor(angle / kTurn + 0.5F);
}

// The running sums of one channel's samples within a step. `Single` and `Double` are scalar types
// of graph/scalar.h, or references to them.
template <class Single, class Double>
struct BasicWindowAccumulator {
  Single count{};
  // The sums are of differences from the first sample, so that a large offset costs no precision.
  Single first{};
  Single last{};
  Double sum{};
  Double squares{};

  void AddIf(const auto& is_valid, const auto& sample) {
    first = Select(count > 0, first, sample);
    last = Select(is_valid, sample, last);
    count = count + is_valid;
    const auto difference = Select(is_valid, AsDouble(sample) - first, 0);
    sum = sum + difference;
    squares = squares + difference * difference;
  }
  void Add(float sample) { AddIf(IsFinite(sample), sample); }
  // NaN with fewer than two samples.
  auto ComputeStandardDeviation() const {
    const auto mean = sum / count;
    return Select(count > 1, Sqrt(Max(squares / count - mean * mean, 0)), kMissing);
  }
};

using WindowAccumulator = BasicWindowAccumulator<float, double>;

struct Feature {
  enum class Kind : std::uint8_t {
    kMean,
    // The step's last sample, in radians and not scaled.
    kAngle,
    // The log of the standard deviation within the step: the amplitude of any faster oscillation.
    kAmplitude,
  };

  Index channel = 0;
  Kind kind = Kind::kMean;
  Scaler scaler;
  // Added to the standard deviation, so that a flat step has a finite log.
  float floor = 0;
  // The scaled range in the training data.
  float low = -std::numeric_limits<float>::max();
  float high = std::numeric_limits<float>::max();
  // For a waveform's mean: more consecutive equal samples than this mean clipping. Otherwise 0.
  Index max_repeat_count = 0;
  // The 5th and 95th percentiles of the training data, scaled.
  float inner_low = low;
  float inner_high = high;
  // The largest absolute change per step in the training data, scaled.
  float max_change = std::numeric_limits<float>::max();

  // In double precision. NaN if the window has too few samples.
  static auto ComputeUnscaled(Kind kind, const auto& floor, const auto& window) {
    if (kind == Kind::kAmplitude) return Log(window.ComputeStandardDeviation() + floor);
    if (kind == Kind::kMean) return window.first + window.sum / window.count;
    return AsDouble(Select(window.count > 0, WrapAngle(window.last), kMissing));
  }
  float Compute(const WindowAccumulator& window) const {
    return scaler.Apply(ComputeUnscaled(kind, floor, window));
  }
};

// Turns a step's samples into scaled features. Feature i, for i below the channel count, is channel
// i's level. The amplitudes follow, if a step has enough samples to have them.
struct FeatureExtractor {
  std::vector<Feature> features;
  // How far outside its training range a feature may be acted on, in widths of that range.
  float tolerance = 3;

  static FeatureExtractor Fit(const Dataset& dataset);

  Index size() const { return std::ssize(features); }
  bool is_angle(Index feature) const { return features[feature].kind == Feature::Kind::kAngle; }
  // The lowest and highest scaled values that a controller acts on.
  std::pair<float, float> GetInDistributionRange(const Feature& feature) const;
  std::string GetName(const Schema& schema, Index feature) const;
  // Features x steps.
  Matrix Extract(const Schema& schema, const Episode& episode) const;
};

void to_json(Json& json, const FeatureExtractor& extractor);
FeatureExtractor RestoreFeatureExtractor(const Json& json, const Schema& schema);

}  // namespace kybern

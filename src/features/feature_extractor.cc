#include "features/feature_extractor.h"

#include <functional>

#include "core/parallel.h"
#include "core/serial.h"

namespace kybern {

NLOHMANN_JSON_SERIALIZE_ENUM(Feature::Kind, {{Feature::Kind::kMean, "mean"},
                                             {Feature::Kind::kAngle, "angle"},
                                             {Feature::Kind::kAmplitude, "amplitude"}})

void to_json(Json& json, const Feature& feature) {
  json = {{"channel", feature.channel},
          {"kind", feature.kind},
          {"scaler", feature.scaler},
          {"floor", feature.floor},
          {"low", feature.low},
          {"high", feature.high},
          {"most_repeats", feature.max_repeat_count},
          {"inner_low", feature.inner_low},
          {"inner_high", feature.inner_high},
          {"max_change", feature.max_change}};
}

void from_json(const Json& json, Feature& feature) {
  feature = {json.at("channel"), json.at("kind"), json.at("scaler"),      json.at("floor"),
             json.at("low"),     json.at("high"), json.at("most_repeats")};
  // Format 1 lacks these keys. The width of the range is an upper bound of the logged changes.
  feature.inner_low = json.value("inner_low", feature.low);
  feature.inner_high = json.value("inner_high", feature.high);
  if (feature.low < feature.high)
    feature.max_change = std::min(feature.max_change, feature.high - feature.low);
  feature.max_change = json.value("max_change", feature.max_change);
}

namespace {

constexpr double kMinAmplitudeSampleCount = 4;
constexpr double kAmplitudeFloorFraction = 0.02;

template <class Visit>
void ForEachWindow(const Schema& schema, const Episode& episode, Index channel,
                   const Visit& visit) {
  const float* samples = episode.samples[channel];
  for (Index step = 0, sample = 0; step < episode.step_count(); ++step) {
    WindowAccumulator window;
    for (const Index end = schema.GetFirstSample(step + 1); sample < end; ++sample) {
      window.Add(samples[sample]);
    }
    visit(step, window);
  }
}

template <class Measure>
Moments ComputeWindowMoments(const Dataset& dataset, Index channel, const Measure& measure) {
  Moments moments;
  for (const Episode& episode : dataset.episodes) {
    ForEachWindow(dataset.schema, episode, channel,
                  [&](Index, const WindowAccumulator& window) { moments.Add(measure(window)); });
  }
  return moments;
}

void MeasureRange(const Dataset& dataset, Feature& feature) {
  constexpr double kTailFraction = 0.05;
  std::vector<double> values;
  float max_change = 0;
  for (const Episode& episode : dataset.episodes) {
    Index previous_step = -1;
    ForEachWindow(dataset.schema, episode, feature.channel,
                  [&](Index step, const WindowAccumulator& window) {
                    const float value = feature.Compute(window);
                    if (std::isnan(value)) return;
                    if (previous_step >= 0) {
                      max_change = std::max<float>(
                          max_change, std::abs(value - values.back()) / (step - previous_step));
                    }
                    values.push_back(value);
                    previous_step = step;
                  });
  }
  if (values.empty()) return;
  const auto [low, high] = std::ranges::minmax(values);
  feature.low = low;
  feature.high = high;
  feature.inner_low = ComputeQuantile(values, kTailFraction);
  feature.inner_high = ComputeQuantile(std::move(values), 1 - kTailFraction);
  if (max_change > 0) feature.max_change = max_change;
}

// A low-resolution converter repeats values in a valid signal too, so the threshold for clipping
// comes from the training data.
Index FindLongestRepeat(const Dataset& dataset, Index channel) {
  Index longest = 1;
  for (const Episode& episode : dataset.episodes) {
    const float* samples = episode.samples[channel];
    for (Index i = 1, run = 1; i < episode.samples.cols(); ++i) {
      run = samples[i] == samples[i - 1] ? run + 1 : 1;
      longest = std::max(longest, run);
    }
  }
  return longest;
}

}  // namespace

FeatureExtractor FeatureExtractor::Fit(const Dataset& dataset) {
  const auto& channels = dataset.schema.observations;
  FeatureExtractor extractor;
  for (Index channel = 0; channel < std::ssize(channels); ++channel) {
    const auto kind = channels[channel].angle ? Feature::Kind::kAngle : Feature::Kind::kMean;
    extractor.features.push_back({channel, kind, {}, 0});
  }
  for (Index channel = 0; channel < std::ssize(channels); ++channel) {
    if (channels[channel].angle || dataset.schema.samples_per_step() < kMinAmplitudeSampleCount)
      continue;
    const double mean_deviation =
        ComputeWindowMoments(dataset, channel,
                             std::mem_fn(&WindowAccumulator::ComputeStandardDeviation))
            .mean();
    if (mean_deviation == 0) continue;
    const auto floor = static_cast<float>(kAmplitudeFloorFraction * mean_deviation);
    extractor.features.push_back({channel, Feature::Kind::kAmplitude, {}, floor});
    extractor.features[channel].max_repeat_count = 2 * FindLongestRepeat(dataset, channel) + 1;
  }
  ParallelFor(extractor.size(), [&](Index i) {
    Feature& feature = extractor.features[i];
    if (feature.kind == Feature::Kind::kAngle) return;
    feature.scaler = Scaler::Fit(
        ComputeWindowMoments(dataset, feature.channel, [&](const WindowAccumulator& window) {
          return Feature::ComputeUnscaled(feature.kind, feature.floor, window);
        }));
    MeasureRange(dataset, feature);
  });
  return extractor;
}

std::pair<float, float> FeatureExtractor::GetInDistributionRange(const Feature& feature) const {
  const float margin = tolerance * std::max(feature.high - feature.low, 1.0F);
  return {feature.low - margin, feature.high + margin};
}

std::string FeatureExtractor::GetName(const Schema& schema, Index feature) const {
  const std::string& channel = schema.observations[features[feature].channel].name;
  return features[feature].kind == Feature::Kind::kAmplitude ? channel + " amplitude" : channel;
}

Matrix FeatureExtractor::Extract(const Schema& schema, const Episode& episode) const {
  Matrix values(size(), episode.step_count());
  for (Index i = 0; i < size(); ++i) {
    ForEachWindow(schema, episode, features[i].channel,
                  [&](Index step, const WindowAccumulator& window) {
                    values[i][step] = features[i].Compute(window);
                  });
  }
  return values;
}

void to_json(Json& json, const FeatureExtractor& extractor) { json = extractor.features; }

FeatureExtractor RestoreFeatureExtractor(const Json& json, const Schema& schema) {
  FeatureExtractor extractor{json.get<std::vector<Feature>>()};
  const Index channels = std::ssize(schema.observations);
  Require(channels > 0 && extractor.size() >= channels, "a channel has no feature");
  for (const Feature& feature : extractor.features) {
    Require(feature.channel >= 0 && feature.channel < channels, "a feature has no channel");
  }
  return extractor;
}

}  // namespace kybern

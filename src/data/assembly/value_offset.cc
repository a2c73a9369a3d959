#include "data/assembly/value_offset.h"

#include <cmath>
#include <limits>
#include <ranges>

namespace kybern {
namespace {

// An offset is used only if the level is at least this multiple of the range of the values...
constexpr double kMinLevelToRangeRatio = 256;
// ...and rounding to float32 exceeds this fraction of the median change between samples.
constexpr double kMaxRelativeRoundingError = 0.1;
// From this level on, a column that is constant in float32 may vary in the file.
constexpr double kMinCollapsedLevel = 1e5;
// Relative changes up to this are rounding errors of double-precision arithmetic.
constexpr double kMaxDoubleNoise = 1e-14;
constexpr Index kLevelSampleCount = 1024;

struct LevelStatistics {
  double median = 0;
  // From the 10th to the 90th percentile.
  double interdecile_range = 0;
  // The median nonzero difference between consecutive values, or else `interdecile_range`.
  double change = 0;
};

double GetQuantile(std::vector<double>& values, double fraction) {
  const auto nth = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

// From about kLevelSampleCount pairs of consecutive values.
LevelStatistics EstimateLevel(const Channel& channel) {
  const auto find_value = [&](Index row) {
    while (row < channel.size() && std::isnan(channel.At(row))) ++row;
    return row;
  };
  const Index stride = channel.size() / kLevelSampleCount;
  std::vector<double> levels;
  std::vector<double> changes;
  for (Index row = find_value(0); row < channel.size();) {
    const Index next = find_value(row + 1);
    levels.push_back(channel.At(row));
    if (next < channel.size() && channel.At(next) != channel.At(row))
      changes.push_back(std::abs(channel.At(next) - channel.At(row)));
    row = find_value(std::max(next, row + stride));
  }
  if (levels.empty()) return {};
  const double interdecile_range = GetQuantile(levels, 0.9) - GetQuantile(levels, 0.1);
  return {GetQuantile(levels, 0.5), interdecile_range,
          changes.empty() ? interdecile_range : GetQuantile(changes, 0.5)};
}

bool MayLoseResolution(const Channel& channel) {
  if (!channel.categories.empty()) return false;
  const auto [median, interdecile_range, change] = EstimateLevel(channel);
  const double level = std::abs(median);
  if (change == 0) return level >= kMinCollapsedLevel;
  return level > kMinLevelToRangeRatio * interdecile_range &&
         level * std::numeric_limits<float>::epsilon() > kMaxRelativeRoundingError * change;
}

bool LosesResolution(const Channel& channel) {
  if (channel.precise.empty() || !MayLoseResolution(channel)) return false;
  const LevelStatistics level = EstimateLevel(channel);
  if (level.change <= kMaxDoubleNoise * std::abs(level.median)) return false;
  const double max_error = kMaxRelativeRoundingError * level.change;
  return std::ranges::any_of(channel.precise, [&](double value) {
    return std::abs(static_cast<float>(value) - value) > max_error;
  });
}

}  // namespace

Recording ReadWithRequiredPrecision(const std::string& path, const ReadOptions& options) {
  std::vector<std::size_t> imprecise_columns;
  {
    Recording recording = ReadRecording(path, options);
    if (!recording.is_table()) return recording;
    for (const auto& [i, channel] : std::views::enumerate(recording.channels)) {
      if (channel.precise.empty() && MayLoseResolution(channel)) imprecise_columns.push_back(i);
    }
    if (imprecise_columns.empty()) return recording;
  }
  const auto select = [&](const Recording& header) {
    std::vector<Storage> storage = options.select(header);
    for (const std::size_t column : imprecise_columns) storage.at(column) = Storage::kBoth;
    return storage;
  };
  return ReadRecording(path, {select, options.decimal});
}

double ChooseOffset(const std::vector<Recording>& recordings, const std::string& name) {
  auto channels = FindChannels(recordings, name) | std::views::elements<1>;
  if (std::ranges::none_of(channels, LosesResolution)) return 0;
  double low = kMissing;
  double high = kMissing;
  for (const Channel& channel : channels) {
    for (Index row = 0; row < channel.size(); ++row) {
      low = std::fmin(low, channel.At(row));
      high = std::fmax(high, channel.At(row));
    }
  }
  const double middle = (low + high) / 2;
  if (std::abs(middle) <= kMinLevelToRangeRatio * (high - low)) return 0;
  const double granularity = std::pow(10.0, std::ceil(std::log10(high - low)));
  return std::round(middle / granularity) * granularity;
}

void SubtractOffset(std::vector<Recording>& recordings, const std::string& name, double offset) {
  if (offset == 0) return;
  for (const auto& [recording, channel] : FindChannels(recordings, name)) {
    for (const auto& [row, value] : std::views::enumerate(channel.values)) {
      if (!std::isnan(value)) value = static_cast<float>(channel.At(row) - offset);
    }
  }
}

}  // namespace kybern

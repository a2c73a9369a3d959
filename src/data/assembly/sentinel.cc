#include "data/assembly/sentinel.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/error.h"

namespace kybern {
namespace {

// With either sign: runs of nines, integer limits, and the fill values of SCPI and netCDF.
constexpr float kSentinelMagnitudes[] = {
    999,   999.9F, 999.99F, 9999,    9999.9F, 9999.99F, 99999,   99999.9F, 999999,     9999999,
    32767, 32768,  65535,   0x1p31F, 1e20F,   1e30F,    9.9e37F, 9.91e37F, 9.96921e36F};
// A code is at least this many ranges of the other values away from the nearest of them.
constexpr double kMinSentinelGapRatio = 3;
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

bool IsSentinelCode(float value, bool is_dose) {
  if (value == -1 || value == -9) return !is_dose;
  if (value == -99 || value == -99.9F || value == -99.99F || value == -999.25F) return true;
  if (is_dose && value > 0 && value < 1000) return false;
  return std::ranges::contains(kSentinelMagnitudes, std::abs(value));
}

// Ignores NaN. Independent accumulators let the compiler vectorize the reduction.
std::pair<float, float> FindExtremes(std::span<const float> values) {
  constexpr std::size_t kWidth = 8;
  std::array<float, kWidth> lows;
  std::array<float, kWidth> highs;
  lows.fill(kFloatInfinity);
  highs.fill(-kFloatInfinity);
  const auto add = [&](std::size_t i) {
    lows[i] = values[i] < lows[i] ? values[i] : lows[i];
    highs[i] = values[i] > highs[i] ? values[i] : highs[i];
  };
  for (; values.size() >= kWidth; values = values.subspan(kWidth)) {
    for (std::size_t i = 0; i < kWidth; ++i) add(i);
  }
  for (std::size_t i = 0; i < values.size(); ++i) add(i);
  return {std::ranges::min(lows), std::ranges::max(highs)};
}

// `low` and `high` bound the column's other values.
bool IsFarFromRange(float code, double low, double high) {
  if (low > high) return code <= -999;
  if (code <= -999 && low >= 0) return true;
  const double gap = std::max(low - code, code - high);
  // Small codes are real values in most columns, so they need a varying, positive signal.
  if (std::abs(code) < 10) return low > 10 && high > low && gap > high - low;
  // A two-level signal, such as a trigger of 0 and 32767, has no range to compare with.
  return high > low && gap > kMinSentinelGapRatio * (high - low);
}

}  // namespace

void RejectSentinelValues(const Recording& recording, const Channel& channel, std::string_view name,
                          bool is_dose) {
  if (!recording.is_table()) return;
  const auto [minimum, maximum] = FindExtremes(channel.values);
  for (const float code : {minimum, maximum}) {
    if (!IsSentinelCode(code, is_dose)) continue;
    float low = kFloatInfinity;
    float high = -kFloatInfinity;
    for (const float value : channel.values) {
      const bool is_new_extreme = value < low || value > high;
      if (!is_new_extreme || value == code) continue;
      if (std::abs(value) >= 999 && IsSentinelCode(value, is_dose)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    if (!IsFarFromRange(code, low, high)) continue;
    const Index row = std::ranges::find(channel.values, code) - channel.values.begin();
    ThrowInputError(
        "{0}: {1} in column '{2}' looks like a missing-value code{3}. Give --missing '{2}={1}', or "
        "correct the cell.",
        recording.FormatLocation(row), code, name,
        low > high ? "" : std::format(", as the other values are from {} to {}", low, high));
  }
}

}  // namespace kybern

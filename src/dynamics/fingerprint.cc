#include "dynamics/fingerprint.h"

#include <bit>

#include "core/random.h"

namespace kybern {
namespace {

constexpr double kTargetHashCount = 2000;
// Each sample is shifted out of the rolling hash after 64 / kShift others.
constexpr int kShift = 8;

std::vector<std::uint64_t> SelectHashes(const Dataset& dataset, std::uint64_t threshold) {
  std::vector<std::uint64_t> hashes;
  for (const Episode& episode : dataset.episodes) {
    std::uint64_t hash = 0;
    Index length = 0;
    float last = kMissing;
    for (const float sample : episode.samples.Row(0)) {
      // Constant and missing segments would match in any recording.
      if (std::isnan(sample) || sample == last) continue;
      last = sample;
      hash = (hash << kShift) + Random(std::bit_cast<std::uint32_t>(sample)).DrawBits();
      if (++length >= 64 / kShift && hash <= threshold) hashes.push_back(hash);
    }
  }
  return hashes;
}

}  // namespace

Fingerprint Fingerprint::Compute(const Dataset& dataset) {
  double samples = 0;
  for (const Episode& episode : dataset.episodes) samples += episode.samples.cols();
  Fingerprint fingerprint;
  fingerprint.threshold = samples <= kTargetHashCount
                              ? std::numeric_limits<std::uint64_t>::max()
                              : static_cast<std::uint64_t>(0x1p64 * kTargetHashCount / samples);
  fingerprint.Include(dataset);
  return fingerprint;
}

void Fingerprint::Include(const Dataset& dataset) {
  const std::vector<std::uint64_t> selected = SelectHashes(dataset, threshold);
  hashes.insert(hashes.end(), selected.begin(), selected.end());
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
}

double Fingerprint::ComputeOverlapFraction(const Dataset& dataset) const {
  const std::vector<std::uint64_t> runs = SelectHashes(dataset, threshold);
  const auto match_count = std::ranges::count_if(
      runs, [&](std::uint64_t hash) { return std::ranges::binary_search(hashes, hash); });
  return runs.empty() ? 0 : static_cast<double>(match_count) / static_cast<double>(runs.size());
}

}  // namespace kybern

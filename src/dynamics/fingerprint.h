#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"

namespace kybern {

// Rolling hashes of content-selected runs of samples. They detect overlap between datasets,
// independently of file names and time offsets.
struct Fingerprint {
  // A run is selected if its hash is at most this value.
  std::uint64_t threshold = 0;
  std::vector<std::uint64_t> hashes;

  static Fingerprint Compute(const Dataset& dataset);
  void Include(const Dataset& dataset);
  // Returns the fraction of `dataset` that occurs in the fingerprinted data.
  double ComputeOverlapFraction(const Dataset& dataset) const;
};

}  // namespace kybern

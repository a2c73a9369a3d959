#pragma once

#include <cstdint>

#include "core/matrix.h"

namespace kybern {

// The rows of a matrix of slices.
enum SliceRow : Index {
  kPotential,
  kSynapticResource,
  kPotassium,
  kSodium,
  kSlowDrive,
  kBaseline,
  kBathPotassium,
  kExcitation,
  kSliceRows,
};

inline constexpr Index kSliceSamplesPerStep = 10;

// Integrates one step of 0.2 s by the Euler-Maruyama method. Per sample, writes the mean membrane
// potential to `potentials` and the electrode signal to `fields`. `keys_low` and `keys_high` are
// the halves of each column's 64-bit noise key.
void IntegrateSlices(View slices, const std::uint32_t* keys_low, const std::uint32_t* keys_high,
                     View potentials, View fields);

}  // namespace kybern

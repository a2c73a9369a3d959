#pragma once

#include "core/matrix.h"

namespace kybern {

// A closed interval. Its bounds are NaN if it is undefined.
struct Bounds {
  double low = kMissing;
  double high = kMissing;
};

}  // namespace kybern

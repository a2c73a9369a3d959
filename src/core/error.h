#pragma once

#include <format>
#include <utility>

#include "kybern/error.h"

namespace kybern {

// Throws an InputError. Messages have the form "file, location: problem. Remedy."
template <class... Args>
[[noreturn]] void ThrowInputError(std::format_string<Args...> message, Args&&... args) {
  throw InputError(std::format(message, std::forward<Args>(args)...));
}

inline void RequireWithin(std::string_view option, double value, double low, double high) {
  if (!(value >= low && value <= high)) {
    ThrowInputError("{} {}: give a number from {} to {}.", option, value, low, high);
  }
}

}  // namespace kybern

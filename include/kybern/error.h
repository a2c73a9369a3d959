#pragma once

#include <stdexcept>

namespace kybern {

// Invalid input: a file, an option, or data that are insufficient for the request.
// The message gives the location and the remedy. Any other failure is a plain std::exception.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kybern

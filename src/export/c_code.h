#pragma once

#include <span>
#include <string>

#include "export/traced_controller.h"

namespace kybern {

// A C99 literal that reads back exactly.
std::string FormatCNumber(double value, Precision precision);
// A braced initializer list of such literals.
std::string FormatCArray(std::span<const double> values, Precision precision);
// The fields of a struct that holds the program's variables.
std::string FormatCFields(const TracedController& program);
// The body of a function. It reads that struct through `c`, and each argument as an array of its
// name.
std::string FormatCStatements(const TracedController& program,
                              const std::vector<Assignment>& assignments);

}  // namespace kybern

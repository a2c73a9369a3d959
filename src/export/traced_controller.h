#pragma once

#include "control/controller_program.h"

namespace kybern {

// A ControllerProgram as three sets of assignments, which the C and ONNX back ends translate.
struct TracedController {
  // The policy must be a procedure.
  explicit TracedController(const ControllerProgram& controller);

  // Those that last between calls.
  std::vector<Variable> variables;
  std::vector<Assignment> restart;
  std::vector<Assignment> sample;
  std::vector<Assignment> step;
};

inline Precision GetPrecision(const Variable& variable) {
  return variable.is_double ? Precision::kDouble : Precision::kFloat;
}

}  // namespace kybern

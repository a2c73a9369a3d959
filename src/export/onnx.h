#pragma once

#include <string>

#include "data/schema.h"
#include "export/traced_controller.h"

namespace kybern {

// An ONNX model of one step, in standard operators of set 17. docs/export.md gives its interface.
std::string GenerateOnnxModel(const TracedController& program, const Schema& schema);

}  // namespace kybern

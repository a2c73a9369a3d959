#pragma once

#include "evaluation/model_diagnostics.h"
#include "report/document.h"

namespace kybern {

// Adds the sections of `validate` on prediction intervals, leave-one-out errors and step responses.
void AddModelDiagnostics(Document& page, const ModelDiagnostics& diagnostics, bool in_sample);

}  // namespace kybern

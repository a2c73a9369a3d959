#pragma once

#include "policy/limits.h"

namespace kybern {

// The return that is lost by imitating a planner, as the planner's model predicts.
struct DistillationLoss {
  double agreement = kMissing;
  double planner_return = kMissing;
  double distilled_return = kMissing;
  double loss = planner_return - distilled_return;
  bool predicted = true;
};
KYBERN_RESULT_FIELDS(DistillationLoss, predicted, agreement, planner_return, distilled_return, loss)

struct ExportResult {
  std::string output;
  std::string format;
  Index bytes = 0;
  NamedValues<LimitSummary> limits;
  Nullable<DistillationLoss> distillation = {};
};
KYBERN_RESULT_FIELDS(ExportResult, output, format, bytes, limits, distillation)

}  // namespace kybern

// Removes from a policy's stored form whatever names a file or an individual. Each function is
// idempotent, since a loaded policy may be saved again.
#pragma once

#include "policy/policy.h"

namespace kybern {

// Without the data files' names, and the fields that refer to particular files.
LoadConfig AnonymizeDescription(LoadConfig load_config);

// The report of `learn`, with an `individual_count` in place of each list of individuals.
LearnResult AnonymizeLearnResult(LearnResult result);

// A planner's model, with its individuals named by index. The fingerprint and the logged steps,
// which planning does not use, are emptied.
FittedModel AnonymizeModel(FittedModel model);

}  // namespace kybern

#pragma once

#include "evaluation/evaluate.h"

namespace kybern {

// Scores on the simulator a policy adapted to each instance from one exploration episode. `model`
// may be null if the policy is a planner, which contains its model.
EvaluationResult EvaluateWithAdaptation(const AgentSpec& agent, const FittedModel* model,
                                        const SimulatorChoice& choice,
                                        const EvaluateOptions& options, const Context& context);

// For each of `options.label_weights`, learns a policy with the settings of `policy` and the labels
// in its reward multiplied by that weight, and scores it in `model`.
std::vector<LabelWeightScores> SweepLabelWeights(const LearnedPolicy& policy,
                                                 const FittedModel& model,
                                                 const EvaluateOptions& options,
                                                 const Context& context);

}  // namespace kybern

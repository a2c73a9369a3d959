#pragma once

#include "evaluation/evaluate.h"
#include "evaluation/logs.h"

namespace kybern {

// The policy's closed-loop scores on the held-out slices, and how it was obtained.
// NOLINTNEXTLINE(bugprone-exception-escape): it finds a throw that Json's move never reaches.
struct DemoResult : EvaluationResult {
  std::string output_directory;
  SimulationResult logs;
  LearnResult learn;
};
KYBERN_RESULT_FIELDS(DemoResult, KYBERN_BASE(EvaluationResult), ("folder", output_directory), logs,
                     learn)

// Logs five simulated slices, fits a model, learns a policy, and scores it on twenty other slices.
// Writes slices.csv, logs.csv, model.kyb and policy.kyb to `output_directory`.
DemoResult RunDemo(const std::string& output_directory, const Context& context);

}  // namespace kybern

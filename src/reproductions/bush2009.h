#pragma once

#include <array>

#include "evaluation/embedding_analysis.h"
#include "evaluation/evaluate.h"
#include "evaluation/policy_graph.h"
#include "evaluation/validate.h"

namespace kybern {

// A value from the paper and its stated spread.
using PublishedValue = std::array<double, 2>;

// The paper's results. Its tables are indexed by source ("data" or "model"), and Table 2 then by
// policy.
struct BushPaperResults {
  double window_s = 1.2;
  Index dimension = 5;
  Index recorded_s = 4639;
  double sarsa_rate_hz = 0.02;
  NamedValues<EventMeasures<PublishedValue>> table1;
  NamedValues<NamedValues<PublishedValue>> table2;
};
KYBERN_RESULT_FIELDS(BushPaperResults, window_s, dimension, recorded_s, sarsa_rate_hz, table1,
                     table2)

// A ScoreEstimate whose means are not nested under a key.
struct BushScores : MeanScores {
  Measures<Bounds> interval;
};
KYBERN_RESULT_FIELDS(BushScores, KYBERN_BASE(MeanScores), interval)

struct BushPolicyResult {
  // Predicted by a learned policy's own model, and for a fixed rate by the interictal model.
  BushScores in_model;
  // Set only for a fixed rate.
  std::optional<BushScores> in_logged_model;
  BushScores closed_loop;
};
KYBERN_RESULT_FIELDS(BushPolicyResult, in_model, in_logged_model, closed_loop)

// A `neighbors` model and the SARSA policy learned in it.
// NOLINTNEXTLINE(bugprone-exception-escape): it finds a throw that Json's move never reaches.
struct BushModelResult : NeighborPolicyAnalysis, ModelAssumption {
  double window_s = kMissing;
  Index dimension = 0;
  // The details of the FitResult and of the LearnResult.
  Json neighbors;
  Json sarsa;
  LabelValidation table1;
};
KYBERN_RESULT_FIELDS(BushModelResult, window_s, dimension, neighbors, sarsa, table1,
                     KYBERN_BASE(NeighborPolicyAnalysis), KYBERN_BASE(ModelAssumption))

struct BushResult {
  double recorded_s = 0;
  EmbeddingResult embedding;
  NamedValues<BushPolicyResult> policies;
  // By the value of `--stimulus`.
  NamedValues<BushModelResult> models;
  Index new_slice_count = 0;
  std::vector<LoggedRate> logged_rates;
  BushPaperResults paper;
  std::string output_directory;
};
KYBERN_RESULT_FIELDS(BushResult, recorded_s, embedding, policies, models,
                     ("new_slices", new_slice_count), logged_rates, paper,
                     ("folder", output_directory))

// Reproduces Bush, Pineau and Avoli 2009 on simulated slices, and also scores each policy in closed
// loop.
BushResult ReproduceBush(const ReproduceOptions& options, const Context& context);

}  // namespace kybern

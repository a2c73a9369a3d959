// The figures of Bush et al. 2009, which several pages show.
#pragma once

#include "evaluation/embedding_analysis.h"
#include "evaluation/policy_graph.h"
#include "report/document.h"

namespace kybern {

// Adds Figure 1 and the attractor.
void AddSpectralFigures(Document& page, const EmbeddingResult& embedding);
// Adds the distribution shift and the pulse graph (Figure 2), each if `analysis` has it.
void AddNeighborPolicyAnalysis(Document& page, const NeighborPolicyAnalysis& analysis);

}  // namespace kybern

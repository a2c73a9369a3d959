// Sections shared by the pages that show scores. Each labels predicted scores as such.
#pragma once

#include <span>
#include <string>

#include "evaluation/evaluate.h"
#include "report/document.h"

namespace kybern {

// "fixed:0.5" becomes "fixed 0.5 Hz".
std::string FormatBaselineName(const BaselineScores& baseline);

void AddScoreFigures(Document& page, const ScoreSummary& scores);
// Adds the prediction interval of the return and the logged return, if `scores` has them.
void AddReturnPrediction(Document& page, const EvaluationResult& scores);
// Compares the policy with its baselines in a sentence, charts and a table.
void AddComparison(Document& page, const EvaluationResult& scores);
// Adds a row per individual, with a column for the best of `baselines`.
void AddIndividualScores(Document& page, const ScoreSummary& scores,
                         std::span<const BaselineScores> baselines = {});
// Draws `scores.plot`, with a vertical range that also covers `other`.
void AddTrajectory(Document& page, const std::string& title, const ScoreSummary& scores,
                   const TrajectoryPlot& other);
// Draws the same episode under the first baseline and under the policy.
void AddTrajectoryPair(Document& page, const EvaluationResult& scores);

}  // namespace kybern

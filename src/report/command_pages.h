// Each function converts one command's result to a Document.
#pragma once

#include <format>

#include "control/session.h"
#include "core/text.h"
#include "evaluation/stand_in.h"
#include "report/document.h"
#include "report/export_result.h"
#include "report/formatting.h"
#include "reproductions/bush2009.h"
#include "reproductions/demo.h"
#include "reproductions/killian2017.h"

namespace kybern {

Document MakeSimulatePage(const SimulationResult& result);
Document MakeEmbedPage(const EmbeddingResult& result);
Document MakeValidatePage(const ValidationResult& result);
Document MakeEvaluatePage(const EvaluationResult& result);
Document MakeStandInPage(const StandInResult& result);
Document MakeDemoPage(const DemoResult& result);
Document MakeBushPage(const BushResult& result);
Document MakeKillianPage(const KillianResult& result);
Document MakeFitPage(const FitResult& result);
// `result.adaptation` must be set.
Document MakeAdaptPage(const FitResult& result);
Document MakeLearnPage(const LearnResult& result);
Document MakeControlPage(const SessionResult& result);
Document MakeExportPage(const ExportResult& result);
Document MakeInspectPage(const Json& report);

}  // namespace kybern

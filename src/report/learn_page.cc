#include <numeric>

#include "report/bush_views.h"
#include "report/command_pages.h"
#include "report/score_views.h"

namespace kybern {
namespace {

void AddActionLimits(Document& page, const std::string& action, const LimitSummary& limits) {
  std::vector<Document::Row> facts = {
      {"range", std::format("{:g} to {:g}", limits.min, limits.max)}};
  if (limits.first_min && limits.first_max)
    facts.push_back(
        {"first action", std::format("{:g} to {:g}", *limits.first_min, *limits.first_max)});
  if (limits.change)
    facts.push_back({"change", std::format("at most {:g} per step", *limits.change)});
  if (limits.gap_s)
    facts.push_back({"gap", std::format("at least {:g} s between pulses", *limits.gap_s)});
  for (const TotalSummary& total : limits.totals)
    facts.push_back(
        {"total", std::format("at most {:g} in {:g} s", total.max_sum, total.window_s)});
  std::string rest = limits.rest ? std::format("{:g}", *limits.rest)
                                 : "not set: `control` and `export` need --rest VALUE";
  if (limits.rest_hold_s > 0)
    rest = std::format("the last value for up to {:g} s, then {}", limits.rest_hold_s, rest);
  facts.push_back({"rest action", rest});
  page.AddHeading("Limits on " + action);
  page.AddFacts(std::move(facts));
}

void AddSearchCurve(Document& page, const Json& details) {
  const Chart::Series returns =
      ToDoubles(details.value("plot", Json::object()).value("mean_return", Json()));
  if (returns.size() < 2) return;
  Chart::Series generations(returns.size());
  std::ranges::iota(generations, 1);
  page.AddHeading("The search");
  page.AddChart(Chart("Predicted return while learning", {.label = "generation", .tight = true},
                      {"predicted return"})
                    .AddLine(generations, returns)
                    .SetCaption("If it is still rising at the end, a higher --effort may help."));
}

}  // namespace

Document MakeLearnPage(const LearnResult& result) {
  Document page("Learned policy");
  page.AddFacts(
      {{"learner", result.learner},
       {"reward per step", result.reward.value_or("as logged")},
       {"model of", FormatCount(result.fit ? result.fit->GetIndividualCount() : 0, "individual")},
       {"seed", std::to_string(result.seed)}});
  for (const std::string& note : result.notes) page.AddNote(note);
  const EvaluationResult predicted = GetPredictedScores(result).value_or({});
  if (predicted.predicted) {
    AddScoreFigures(page, predicted);
    AddReturnPrediction(page, predicted);
    page.AddNote(
        "These scores are predicted for the model's own "
        "individuals (in-sample). A policy can exploit a model's errors, so expect real ones to "
        "be worse.");
    AddComparison(page, predicted);
  }
  const auto analysis = result.details.get<NeighborPolicyAnalysis>();
  if (analysis.graph || analysis.distribution_shift) {
    page.AddHeading("The policy among the recorded points");
    AddNeighborPolicyAnalysis(page, analysis);
  }
  for (const auto& [action, limits] : result.limits) AddActionLimits(page, action, limits);
  page.BeginDetails();
  AddSearchCurve(page, result.details);
  AddIndividualScores(page, predicted, predicted.baselines);
  return page;
}

}  // namespace kybern

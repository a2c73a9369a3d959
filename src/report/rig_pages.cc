#include "report/command_pages.h"

namespace kybern {

Document MakeControlPage(const SessionResult& result) {
  Document page("Control session");
  page.AddFigures(
      {{"decisions", std::to_string(result.step_count), "one per step"},
       {"rested", std::to_string(result.fallback_count), "on hold, or without a valid signal"},
       {"limited", std::to_string(result.limited_count), "a limit changed the action"},
       {"out of range", std::to_string(result.out_of_range_count), "outside the training range"},
       {"stalls", std::to_string(result.stall_count), "the samples stopped"}});
  std::vector<Document::Row> rows;
  for (const auto& [reason, count] : result.fallback_counts)
    rows.push_back({reason, std::to_string(count)});
  page.AddTable({"reason for resting", "steps"}, rows);
  return page;
}

Document MakeStandInPage(const StandInResult& result) {
  Document page("Stand-in rig: " + result.simulator);
  page.AddFigures({{"steps", std::to_string(result.step_count)},
                   {"unanswered", std::to_string(result.unanswered_step_count),
                    "no action before the deadline"},
                   {"return", FormatNumber(result.mean.total_reward)},
                   {"time labelled", FormatPercent(result.mean.label_fraction)},
                   {"action rate", FormatNumber(result.mean.action_rate_hz, "Hz")}});
  return page;
}

Document MakeExportPage(const ExportResult& result) {
  Document page("Exported controller");
  page.AddFacts({{"file", result.output},
                 {"format", result.format},
                 {"bytes", std::to_string(result.bytes)}});
  const auto& distillation = result.distillation;
  if (!distillation) return page;
  page.AddNote(
      "The file holds a small network that imitates the planner, and does not adapt as it acts.");
  page.AddFigures(
      {{"planner's return", FormatNumber(distillation->planner_return), "predicted"},
       {"imitation's return", FormatNumber(distillation->distilled_return), "predicted"},
       {"loss", FormatNumber(distillation->loss), "predicted"},
       {"same action", FormatPercent(distillation->agreement), "of model steps"}});
  return page;
}

}  // namespace kybern

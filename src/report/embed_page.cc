#include "report/bush_views.h"
#include "report/command_pages.h"

namespace kybern {

Document MakeEmbedPage(const EmbeddingResult& result) {
  Document page("Spectral embedding");
  page.AddFigures(
      {{"window", FormatNumber(result.window_s, "s"), FormatCount(result.taps.size(), "tap")},
       {"dimension", std::to_string(result.dimension)},
       {"scanned", result.feature, "the most structured feature"}});
  if (result.usable_peak) {
    page.AddParagraph(result.reason);
  } else {
    page.AddWarning(result.reason);
  }
  AddSpectralFigures(page, result);
  std::vector<Document::Row> rows;
  for (const WindowScore& candidate : result.candidates) {
    rows.push_back({FormatNumber(candidate.window_s, "s"), std::to_string(candidate.dimension),
                    FormatNumber(candidate.forecast_error),
                    FormatPercent(candidate.simulation_error)});
  }
  page.AddHeading("Windows tried");
  page.AddTable({"window", "dimension", "forecast error", "simulation error"}, std::move(rows));
  page.AddNote(std::format(
      "Forecasts run up to {} ahead, and their error is in standard deviations. Simulations are "
      "run with --by-simulation. `fit` takes the same flags, with --embedding spectral.",
      FormatNumber(result.forecast_horizon_s, "s")));
  return page;
}

}  // namespace kybern

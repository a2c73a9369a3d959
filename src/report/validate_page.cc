#include <cmath>

#include "report/command_pages.h"
#include "report/diagnostics_sections.h"

namespace kybern {
namespace {

void AddFreeRun(Document& page, const ValidationResult& result, const std::string& sample) {
  Document::Row header = {"channel", "model RMSE", "hold-last RMSE"};
  std::vector<const ForecastErrors*> sources = {&result};
  if (result.at_horizon) {
    header.insert(header.end(), {"model at horizon", "hold-last at horizon"});
    sources.push_back(&*result.at_horizon);
  }
  std::vector<Document::Row> rows;
  for (const auto& [channel, unit] : result.units) {
    Document::Row& row = rows.emplace_back(1, FormatWithUnit(channel, unit));
    for (const ForecastErrors* errors : sources) {
      row.insert(row.end(), {FormatNumber(errors->free_run_rmse.at(channel)),
                             FormatNumber(errors->hold_last_rmse.at(channel))});
    }
  }
  page.AddHeading(std::format("Free run ({})", sample));
  page.AddTable(std::move(header), std::move(rows));
  page.AddNote(std::format(
      "After a warm-up of {}, the model gets only the actions and inputs{}. Hold-last repeats the "
      "last value seen; a useful model has the smaller error.",
      FormatCount(result.warmup_samples, "sample"),
      result.horizon_s ? std::format(", and restarts from the data every {:g} s", *result.horizon_s)
                       : ""));
  for (const ForecastPlot& plot : result.plots) {
    page.AddChart(
        Chart(plot.channel.name + ": the start of the first episode",
              {.label = "time (s)", .tight = true},
              {FormatWithUnit(plot.channel.name, plot.channel.unit)})
            .AddLine(plot.time_s, plot.recorded, {Colour::kGrey, "recorded", 1})
            .AddLine(plot.time_s, plot.predicted, {Colour::kBlue, "predicted mean"})
            .SetCaption("Where events come at random times, a mean of many runs smooths them "
                        "away. Use --horizon to evaluate short forecasts."));
  }
}

void AddLabelValidation(Document& page, const std::string& name, const LabelValidation& label,
                        const std::string& sample) {
  const auto& [auc, recorded, simulated, plot] = label;
  std::vector<Document::Row> rows;
  const auto add_row = [&](const char* title, double data, double model, Bounds range,
                           const auto& format) {
    const double change = model / data - 1;
    rows.push_back({title, format(data), format(model),
                    std::isnan(range.low)
                        ? "n/a"
                        : format(std::max(0.0, range.low)) + " to " + format(range.high),
                    std::isfinite(change) ? std::format("{:+.0f}%", 100 * change) : "n/a"});
  };
  const auto format_seconds = [](double value) { return FormatNumber(value, "s"); };
  add_row("fraction of time", recorded.fraction, simulated.fraction, simulated.interval.fraction,
          FormatPercent);
  add_row("mean length", recorded.mean_length_s, simulated.mean_length_s,
          simulated.interval.mean_length_s, format_seconds);
  add_row("mean interval", recorded.mean_interval_s, simulated.mean_interval_s,
          simulated.interval.mean_interval_s, format_seconds);
  page.AddHeading(std::format("Label {} ({})", name, sample));
  page.AddTable({"", "recorded", "predicted", "95% interval", "difference"}, std::move(rows));
  page.AddNote(std::format(
      "Predicted values come from {} of {}, and recorded ones from {}. Along the "
      "recording, the model classifies the label with an AUC of {} (0.5 is chance, 1 is perfect).",
      FormatCount(simulated.simulation_count, "simulation"),
      FormatNumber(simulated.duration_s, "s"), FormatCount(recorded.event_count, "event"),
      FormatNumber(auc)));
  if (!std::isnan(simulated.mean_follow_s)) {
    page.AddNote(std::format(
        "Simulations follow consecutive recorded points for {} on average. Events are counted {}.",
        FormatNumber(simulated.mean_follow_s, "s"),
        simulated.postprocessed
            ? "after merging short gaps and dropping short events, since they fragment otherwise"
            : "on the neighbours' own labels"));
  }
  if (plot.time_s.empty()) return;
  page.AddChart(Chart(name + " along the first episode", {.label = "time (s)", .tight = true},
                      {.label = "probability", .include = {0, 1}}, Chart::Shape::kStrip)
                    .AddSpans(FindSpans(plot.time_s, plot.label), {Colour::kOrange, "marked"})
                    .AddLine(plot.time_s, plot.probability, {Colour::kBlue, "predicted", 1}));
}

}  // namespace

Document MakeValidatePage(const ValidationResult& result) {
  Document page("Model against recordings");
  const std::string sample = result.in_sample ? "in-sample" : "held out";
  page.AddParagraph(result.in_sample
                        ? std::format("These scores are in-sample: the model was fitted to about "
                                      "{:.0f}% of these data, and may do worse on others.",
                                      100 * result.in_sample_fraction)
                        : "These data were not part of the fit.");
  std::vector<std::string> unknown_names;
  for (const auto& [name, is_known] : result.individuals) {
    if (!is_known) unknown_names.push_back(name);
  }
  if (!unknown_names.empty()) {
    page.AddNote("New to the model, and so predicted as a mix of its own individuals: " +
                 Join(unknown_names, ", ") + ".");
  }
  if (result.assumption) page.AddNote(*result.assumption);
  AddFreeRun(page, result, sample);
  for (const auto& [name, label] : result.labels) AddLabelValidation(page, name, label, sample);
  AddModelDiagnostics(page, result, result.in_sample);
  return page;
}

}  // namespace kybern

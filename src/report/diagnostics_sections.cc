#include "report/diagnostics_sections.h"

#include <ranges>

#include "report/command_pages.h"

namespace kybern {
namespace {

constexpr std::pair<const char*, const char*> kLeaveOneOutTitles[] = {{"adapted", "adapted"},
                                                                      {"pooled", "pooled"},
                                                                      {"alone", "alone"},
                                                                      {"arx", "ARX"},
                                                                      {"hold_last", "hold-last"}};
constexpr int kMaxResponseChartCount = 4;

void AddIntervalTable(Document& page, const NamedValues<CalibrationResult>& intervals,
                      const char* calibrated_on) {
  std::vector<Document::Row> rows;
  for (const auto& [channel, result] : intervals) {
    rows.push_back({channel, FormatPercent(result.uncalibrated.coverage),
                    FormatNumber(result.uncalibrated.width), FormatPercent(result.coverage),
                    FormatNumber(result.width)});
  }
  page.AddTable({"channel", "uncalibrated coverage", "width", "calibrated coverage", "width"},
                std::move(rows));
  page.AddNote(
      std::format("Nominal 90% intervals come from the spread of noisy runs. Calibrated ones "
                  "are rescaled so as to cover 90% of {}.",
                  calibrated_on));
}

void AddLeaveOneOutChart(Document& page, const LeaveOneOutResult& result) {
  const ForecastPlot& plot = result.plot;
  Chart::Series low = plot.predicted;
  Chart::Series high = plot.predicted;
  for (std::size_t i = 0; i < low.size(); ++i) {
    const double half_width = result.plot_multiplier * plot.standard_deviation[i];
    low[i] -= half_width;
    high[i] += half_width;
  }
  page.AddChart(
      Chart(result.individuals.front().name + ", left out and then adapted to",
            {.label = "time (s)", .tight = true},
            {FormatWithUnit(plot.channel.name, plot.channel.unit)})
          .AddBand(plot.time_s, low, high,
                   {.colour = Colour::kSky, .legend = "calibrated 90% interval", .opacity = 0.3})
          .AddLine(plot.time_s, plot.recorded, {Colour::kGrey, "recorded", 1})
          .AddLine(plot.time_s, plot.predicted, {Colour::kBlue, "predicted mean"}));
}

void AddLeaveOneOut(Document& page, const LeaveOneOutResult& result) {
  Document::Row header = {"RMSE"};
  for (const auto& [key, name] : kLeaveOneOutTitles) header.emplace_back(name);
  std::vector<Document::Row> rows;
  for (const auto& [channel, calibration] : result.intervals) {
    const auto add_row = [&](const std::string& title, const MethodErrors& errors) {
      Document::Row& row = rows.emplace_back(1, std::format("{}, {}", channel, title));
      for (const auto& [key, name] : kLeaveOneOutTitles)
        row.push_back(FormatNumber(errors.at(key).at(channel)));
    };
    add_row("all individuals", result.free_run_rmse);
    if (result.at_horizon) add_row("all at horizon", *result.at_horizon);
    for (const IndividualErrors& individual : result.individuals)
      add_row(individual.name, individual.free_run_rmse);
  }
  page.AddHeading("Each individual left out in turn (held out)");
  page.AddTable(std::move(header), std::move(rows));
  page.AddNote(std::format(
      "Adapted is fitted on the others, then adapted on the individual's first {}. Pooled has only "
      "the others and no latent, alone has only that first part, and the linear ARX has both. All "
      "are scored on the remainder.",
      result.adapt_s ? std::format("{:g} s", *result.adapt_s)
                     : "episode, or third of a single one"));
  AddIntervalTable(page, result.intervals, "the other individuals' outcomes");
  AddLeaveOneOutChart(page, result);
}

Chart MakeStepResponseChart(const std::string& name, const ActionEffect& effect,
                            const std::string& channel) {
  Chart chart(std::format("{} after {} steps from {} to {}", channel, name,
                          FormatNumber(effect.low), FormatNumber(effect.high)),
              {.label = "time (s)", .tight = true},
              {.label = "change in " + channel, .include = {0}}, Chart::Shape::kHalf);
  chart.AddHorizontalLine(0, {Colour::kGrey});
  const auto& members = effect.member_responses.at(channel);
  const std::size_t steps = members.front().size();
  Chart::Series times(steps + 1);
  Chart::Series mean(steps + 1);
  for (std::size_t i = 0; i <= steps; ++i) times[i] = effect.duration_s * i / steps;
  for (const Chart::Series& member : members) {
    Chart::Series response = member;
    response.insert(response.begin(), 0);
    for (std::size_t i = 0; i <= steps; ++i) mean[i] += response[i] / members.size();
    chart.AddLine(times, response,
                  {Colour::kSky, &member == &members.front() ? "each member" : "", 1});
  }
  return chart.AddLine(times, mean, {Colour::kBlue, "mean", 2.5});
}

void AddActionEffect(Document& page, const std::string& name, const ActionEffect& effect) {
  page.AddHeading(std::format("Step response to {} (predicted)", name));
  std::vector<Document::Row> facts = {
      {"variance explained", std::format("{} from the state, {} from past actions and inputs alone",
                                         FormatPercent(effect.explained_by_state),
                                         FormatPercent(effect.explained_by_own_past))}};
  for (const auto& [channel, correlation] : effect.feedback_correlations) {
    facts.push_back(
        {"it was raised when", std::format("{} was {} (partial correlation {:+.2f})", channel,
                                           correlation > 0 ? "high" : "low", correlation)});
  }
  for (const auto& [channel, response] : effect.mean_response) {
    facts.push_back({"effect on " + channel,
                     std::format("{:+.3g} on average over {}, when held at {} and not {}", response,
                                 FormatNumber(effect.duration_s, "s"), FormatNumber(effect.high),
                                 FormatNumber(effect.low))});
  }
  page.AddFacts(std::move(facts));
  if (!effect.failure_reason.empty()) {
    page.AddWarning("`learn` will refuse this model. " + effect.failure_reason);
  } else if (!effect.feedback_correlations.empty()) {
    page.AddNote(
        "An action that follows the observations may look weaker than it is. State any "
        "direction that you know with `learn --expect`.");
  }
  for (const auto& [channel, response] :
       effect.mean_response | std::views::take(kMaxResponseChartCount))
    page.AddChart(MakeStepResponseChart(name, effect, channel));
}

}  // namespace

void AddModelDiagnostics(Document& page, const ModelDiagnostics& diagnostics, bool in_sample) {
  page.AddHeading(std::format("Intervals ({})", in_sample ? "in-sample" : "held out"));
  AddIntervalTable(page, diagnostics.intervals, "the other four fifths of these data");
  if (diagnostics.leave_one_out) AddLeaveOneOut(page, *diagnostics.leave_one_out);
  for (const auto& [name, effect] : diagnostics.actions) AddActionEffect(page, name, effect);
}

}  // namespace kybern

#include <cmath>
#include <map>

#include "report/command_pages.h"

namespace kybern {
namespace {

constexpr int kMaxPreviewCount = 24;

void AddFileContents(Document& page, const Json& file) {
  page.AddHeading(
      std::format("{} ({})", FormatJson(file.at("path")), FormatJson(file.at("format"))));
  std::vector<Document::Row> channels;
  for (const Json& channel : file.at("channels")) {
    Document::Row& row = channels.emplace_back();
    for (const char* key : {"name", "unit", "rate_hz", "samples", "missing", "min", "max"}) {
      row.push_back(FormatJson(channel.at(key)));
    }
    row.push_back(channel.at("text") == true ? "text" : FormatNumber(ToDouble(channel.at("mean"))));
  }
  page.AddTable({"channel", "unit", "rate (Hz)", "samples", "missing", "min", "max", "mean"},
                std::move(channels), 2);
  std::map<std::string, std::vector<const Json*>> events_by_text;
  for (const Json& event : file.at("events")) events_by_text[event.at("text")].push_back(&event);
  std::vector<Document::Row> kinds;
  for (const auto& [text, events] : events_by_text) {
    double total_s = 0;
    for (const Json* event : events) total_s += ToDouble(event->at("duration_s"));
    kinds.push_back({text, std::to_string(events.size()), FormatJson(events.front()->at("onset_s")),
                     FormatNumber(total_s / events.size())});
  }
  page.AddTable({"event", "count", "first at (s)", "mean length (s)"}, std::move(kinds));
}

std::string DescribeAction(const Json& action) {
  if (action.at("kind") == "pulse") {
    return "pulses, " + FormatNumber(ToDouble(action.at("rate_hz")), "Hz") + " on average";
  }
  if (action.at("kind") == "discrete") {
    return "one of " +
           FormatJson(action.at(action.at("level_names").empty() ? "levels" : "level_names"));
  }
  return "continuous, " + FormatJson(action.at("low")) + " to " + FormatJson(action.at("high"));
}

void AddDatasetSummary(Document& page, const Json& dataset) {
  std::vector<Document::Row> facts;
  const auto add = [&](const char* role, const char* key, const auto& get_detail) {
    for (const Json& item : dataset.at(key)) {
      const std::string detail = get_detail(item);
      facts.push_back({role, FormatWithUnit(item.at("name"), item.value("unit", "")) +
                                 (detail.empty() ? "" : ": " + detail)});
    }
  };
  const auto missing = [](const Json& item) {
    const double fraction = ToDouble(item.value("missing_fraction", Json()));
    return fraction > 0 ? FormatPercent(fraction) + " missing" : "";
  };
  add("observation", "observations", missing);
  add("action", "actions", DescribeAction);
  add("input", "inputs", missing);
  add("covariate", "covariates", missing);
  add("label", "labels", [](const Json& item) {
    return FormatPercent(ToDouble(item.at("fraction"))) + " of the marked time";
  });
  const Json& endings = dataset.at("endings");
  page.AddHeading("Interpreted as");
  facts.insert(facts.begin(),
               {{"data", std::format("{}, {} in all",
                                     FormatCount(dataset.at("individuals").size(), "individual"),
                                     FormatNumber(ToDouble(dataset.at("duration_s")), "s"))},
                {"episodes",
                 std::format("{} ({} timed out, {} terminated, {} ended at a gap)",
                             FormatJson(dataset.at("episodes")), FormatJson(endings.at("time_out")),
                             FormatJson(endings.at("terminated")), FormatJson(endings.at("gap")))},
                {"step", std::format("{} s, sampled at {} Hz", FormatJson(dataset.at("step_s")),
                                     FormatJson(dataset.at("rate_hz")))},
                {"reward", dataset.at("has_reward") == true ? "logged" : "not logged"}});
  page.AddFacts(std::move(facts));
}

std::vector<Bounds> GetEventSpans(const Json& events, const Chart::Series& times) {
  std::vector<Bounds> spans;
  for (const Json& event : events) {
    const double onset_s = ToDouble(event.at("onset_s"));
    const double end_s = onset_s + std::fmax(0, ToDouble(event.at("duration_s")));
    if (end_s < times.front() || onset_s > times.back()) continue;
    spans.push_back({std::max(onset_s, times.front()), std::min(end_s, times.back())});
  }
  return spans;
}

Chart MakePreviewChart(const Json& file, const Json& channel) {
  const Json& preview = channel.at("preview");
  const Chart::Series times = ToDoubles(preview.at("time_s"));
  const bool timed = !channel.at("rate_hz").is_null();
  Chart chart(FormatJson(file.at("path")) + ": " + FormatJson(channel.at("name")),
              {.label = timed ? "time (s)" : "row", .tight = true},
              {FormatWithUnit(channel.at("name"), channel.at("unit"))}, Chart::Shape::kStrip);
  return chart.AddSpans(GetEventSpans(file.at("events"), times), {Colour::kOrange, "event"})
      .AddBand(times, ToDoubles(preview.at("low")), ToDoubles(preview.at("high")));
}

void AddPreviews(Document& page, const Json& report) {
  const Json& dataset = report.at("understood");
  const auto is_key_column = [&](const Json& name) {
    return !dataset.is_null() &&
           (name == dataset.at("time_column") || name == dataset.at("episode_column"));
  };
  int count = 0;
  for (const Json& file : report.at("files")) {
    for (const Json& channel : file.at("channels")) {
      if (channel.at("preview").at("time_s").empty() || is_key_column(channel.at("name"))) continue;
      if (++count == 1) {
        page.AddHeading("Signals");
        page.AddNote(
            "Each band spans the lowest and highest value of a short segment. The episodes of a "
            "table are concatenated.");
      }
      if (count <= kMaxPreviewCount) page.AddChart(MakePreviewChart(file, channel));
    }
  }
  if (count > kMaxPreviewCount)
    page.AddNote(FormatCount(count - kMaxPreviewCount, "more channel") + " not drawn.");
}

}  // namespace

Document MakeInspectPage(const Json& report) {
  Document page("Contents of " + FormatCount(report.at("files").size(), "file"));
  for (const Json& file : report.at("files")) AddFileContents(page, file);
  if (!report.at("understood").is_null()) AddDatasetSummary(page, report.at("understood"));
  page.AddHeading("Checks");
  for (const Json& problem : report.at("problems")) page.AddWarning(problem);
  if (report.at("problems").empty()) page.AddParagraph("No problems found.");
  page.BeginDetails();
  AddPreviews(page, report);
  return page;
}

}  // namespace kybern

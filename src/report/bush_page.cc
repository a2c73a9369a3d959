#include "report/bush_views.h"
#include "report/command_pages.h"

namespace kybern {
namespace {

constexpr std::pair<const char*, const char*> kBushPolicies[] = {
    {"none", "untreated"},
    {"0.2", "0.2 Hz"},
    {"0.5", "0.5 Hz"},
    {"1.0", "1.0 Hz"},
    {"sarsa", "SARSA"},
    {"sarsa_logged", "SARSA, logged pulses"},
    {"default", "default pipeline"}};

std::string FormatPublished(const PublishedValue& value) {
  return std::format("{:g} ± {:g}", value[0], value[1]);
}

std::string FormatWithMargin(double mean, Bounds range, int decimals) {
  if (!std::isfinite(mean + range.high)) return FormatNumber(mean);
  return std::format("{:.{}f} ± {:.{}f}", mean, decimals, range.high - mean, decimals);
}

void AddCostFigures(Document& page, const BushResult& result) {
  std::vector<Document::Figure> figures;
  for (const auto& [key, title] : kBushPolicies) {
    const BushPolicyResult& policy = result.policies.at(key);
    if (policy.in_logged_model && key != std::string("1.0")) continue;
    figures.push_back({std::format("{}: cost on tissue", title),
                       FormatNumber(policy.closed_loop.cost),
                       "predicted " + FormatNumber(policy.in_model.cost)});
  }
  page.AddFigures(std::move(figures));
  page.AddNote("Cost is pulses per second plus 100 times the seizure fraction. Lower is better.");
}

void AddPaperTableOne(Document& page, const BushResult& result) {
  std::vector<Document::Row> rows;
  for (const auto& [source, values] : result.paper.table1) {
    rows.push_back({"paper, " + source, FormatPublished(values.fraction),
                    FormatPublished(values.mean_length_s),
                    FormatPublished(values.mean_interval_s)});
  }
  const EventSummary& recorded = result.models.front().second.table1.recorded;
  rows.push_back({"ours, data", FormatNumber(recorded.fraction),
                  FormatNumber(recorded.mean_length_s), FormatNumber(recorded.mean_interval_s)});
  for (const auto& [name, model] : result.models) {
    const SimulatedEventSummary& events = model.table1.simulated;
    rows.push_back({"ours, " + name + " model",
                    FormatWithMargin(events.fraction, events.interval.fraction, 3),
                    FormatWithMargin(events.mean_length_s, events.interval.mean_length_s, 1),
                    FormatWithMargin(events.mean_interval_s, events.interval.mean_interval_s, 1)});
  }
  page.AddHeading("Table 1: untreated seizures (in-sample)");
  page.AddTable({"", "fraction", "length (s)", "interval (s)"}, std::move(rows));
  page.AddNote("The paper's slices were real and ours are simulated, so compare model with data.");
}

void AddPaperTableTwo(Document& page, const BushResult& result) {
  const auto format_fraction = [](const BushScores& scores) {
    return FormatWithMargin(scores.label_fraction, scores.interval.label_fraction, 3);
  };
  const auto format_cost = [](const BushScores& scores) {
    return FormatWithMargin(scores.cost, scores.interval.cost, 2);
  };
  std::vector<Document::Row> fractions;
  std::vector<Document::Row> costs;
  for (const auto& [key, title] : kBushPolicies) {
    const auto format_paper = [&](const char* source) {
      const auto& values = result.paper.table2.at(source);
      return values.contains(key) ? FormatPublished(values.at(key)) : "";
    };
    const auto& [predicted, in_logged_model, real] = result.policies.at(key);
    const std::size_t row = fractions.size();
    fractions.push_back({title, format_paper("data"), format_paper("model"),
                         row < result.logged_rates.size()
                             ? std::format("{:.3f}", result.logged_rates[row].label_fraction)
                             : "",
                         format_fraction(predicted),
                         in_logged_model.transform(format_fraction).value_or(""),
                         format_fraction(real)});
    costs.push_back({title, FormatNumber(predicted.action_rate_hz),
                     FormatNumber(real.action_rate_hz), format_cost(predicted), format_cost(real)});
  }
  page.AddHeading("Table 2: seizure fraction under stimulation");
  page.AddTable(
      {"", "paper, data", "paper, model", "our logs", "predicted", "by logged model", "on tissue"},
      std::move(fractions));
  page.AddNote(
      "Each learned policy is predicted by its own model, and fixed rates by the interictal one. "
      "Ours are means with 95% intervals: over simulations in a model, over slices on tissue.");
  page.AddHeading("Pulses and cost");
  page.AddTable({"", "predicted Hz", "Hz on tissue", "predicted cost", "cost on tissue"},
                std::move(costs));
  page.AddNote(
      std::format("The paper's policy pulsed at {:g} Hz in its model, and was not run on tissue.",
                  result.paper.sarsa_rate_hz));
}

}  // namespace

Document MakeBushPage(const BushResult& result) {
  Document page("Bush, Pineau and Avoli 2009, with a closed-loop check");
  page.AddParagraph(std::format(
      "Five simulated slices were recorded for {} in all, at four fixed rates. Policies were "
      "learned in models of those recordings, and then run on the simulated tissue of {}. Models, "
      "policies "
      "and this page are in {}.",
      FormatNumber(result.recorded_s, "s"), FormatCount(result.new_slice_count, "slice"),
      result.output_directory));
  AddCostFigures(page, result);
  if (const auto& assumption = result.models.at("interictal").assumption)
    page.AddWarning("SARSA and the interictal model: " + *assumption);
  AddPaperTableOne(page, result);
  AddPaperTableTwo(page, result);
  page.BeginDetails();
  page.AddHeading("Figure 1: the embedding of the unstimulated recordings");
  AddSpectralFigures(page, result.embedding);
  for (const auto& [name, model] : result.models) {
    page.AddHeading(std::format("Figure 2: SARSA in the {} model", name));
    page.AddParagraph(
        std::format("The model has a window of {} and {} dimensions, against the paper's {:g} s "
                    "and {}. SARSA took {} steps over {} points.",
                    FormatNumber(model.window_s, "s"), model.dimension, result.paper.window_s,
                    result.paper.dimension, FormatJson(model.sarsa.at("steps")),
                    FormatJson(model.sarsa.at("points"))));
    AddNeighborPolicyAnalysis(page, model);
  }
  return page;
}

}  // namespace kybern

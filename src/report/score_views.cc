#include "report/score_views.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/statistics.h"
#include "report/command_pages.h"

namespace kybern {
namespace {

struct DisplayedMeasure {
  std::string Format(double value) const {
    return percent ? FormatPercent(value) : FormatNumber(value);
  }
  std::string FormatMean(const Measures<double>& means) const { return Format(means.*field.mean); }
  std::string FormatRange(Bounds range) const {
    return std::isnan(range.low) ? "" : Format(range.low) + " to " + Format(range.high);
  }
  std::string FormatInterval(const ScoreEstimate& scores) const {
    return FormatRange(scores.interval.*field.interval);
  }

  MeasureField field;
  std::string name;
  bool percent = false;
};

std::string QualifyName(const ScoreSummary& scores, const std::string& name) {
  return scores.predicted ? "predicted " + name : name;
}

// The first measure is the objective.
std::vector<DisplayedMeasure> GetDisplayedMeasures(const ScoreSummary& scores) {
  // Pulse control is a continuing task with episodes of any length, so it is compared per second.
  std::vector<DisplayedMeasure> measures = {scores.pulsed
                                                ? DisplayedMeasure{kCostField, "cost per second"}
                                                : DisplayedMeasure{kReturnField, "return"}};
  if (scores.label) measures.push_back({kLabelFractionField, "time in " + *scores.label, true});
  if (scores.pulsed) measures.push_back({kActionRateField, scores.action + " rate (Hz)"});
  return measures;
}

const char* GetObjectiveName(const ScoreSummary& scores) {
  return scores.pulsed ? "cost" : "return";
}

// The objective of `scores` at `measures`, signed so that higher is better.
double GetObjective(const ScoreSummary& scores, const Measures<double>& measures) {
  return scores.pulsed ? -measures.cost : measures.total_reward;
}

const BaselineScores& FindBestBaseline(const ScoreSummary& scores,
                                       std::span<const BaselineScores> baselines) {
  return *std::ranges::max_element(baselines, {}, [&](const BaselineScores& baseline) {
    return GetObjective(scores, baseline.mean);
  });
}

// Differences are paired by individual, since individuals differ far more than policies do.
void AddBestBaselineComparison(Document& page, const EvaluationResult& scores) {
  const BaselineScores& best = FindBestBaseline(scores, scores.baselines);
  const DisplayedMeasure objective = GetDisplayedMeasures(scores).front();
  std::vector<double> gains;
  for (const auto& [policy, baseline] : std::views::zip(scores.individuals, best.individuals))
    gains.push_back(GetObjective(scores, policy) - GetObjective(scores, baseline));
  const Estimate gain = EstimateMean(gains);
  std::string comparison =
      std::format("The policy's {} is {}, against {} for the best baseline, {}.",
                  QualifyName(scores, GetObjectiveName(scores)), objective.FormatMean(scores.mean),
                  objective.FormatMean(best.mean), FormatBaselineName(best));
  if (!std::isnan(gain.low)) {
    comparison += std::format(" Paired by individual, the {} is {} (95% interval {} to {}){}.",
                              QualifyName(scores, "gain"), FormatNumber(gain.mean),
                              FormatNumber(gain.low), FormatNumber(gain.high),
                              gain.low <= 0 && gain.high >= 0 ? ", which could be chance" : "");
  }
  if (GetObjective(scores, scores.mean) > GetObjective(scores, best.mean))
    return page.AddParagraph(comparison);
  page.AddWarning("The policy does not beat every baseline. " + comparison);
}

Chart MakePulseRateChart(const EvaluationResult& scores, const DisplayedMeasure& measure,
                         const std::string& title) {
  const double scale = measure.percent ? 100 : 1;
  const auto make_mark = [&](const ScoreEstimate& entry, const std::string& label) {
    const Bounds range = entry.interval.*measure.field.interval;
    return Mark{entry.mean.action_rate_hz,
                scale * entry.mean.*measure.field.mean,
                entry.interval.action_rate_hz,
                {scale * range.low, scale * range.high},
                label};
  };
  std::vector<Mark> fixed;
  for (const BaselineScores& baseline : scores.baselines) fixed.push_back(make_mark(baseline, ""));
  std::ranges::sort(fixed, {}, &Mark::x);
  const Mark policy = make_mark(scores, "policy");
  const bool log = !measure.percent && policy.y > 0 &&
                   std::ranges::min(fixed, {}, &Mark::y).y > 0 &&
                   std::ranges::max(fixed, {}, &Mark::y).y > 5 * policy.y;
  const char* suffix = log ? " (log scale)" : measure.percent ? " (%)" : "";
  return Chart(title, {.label = scores.action + " rate (Hz)", .include = {0}},
               {.label = QualifyName(scores, measure.name) + suffix, .log = log, .include = {0}},
               Chart::Shape::kHalf)
      .AddLine(fixed, {.colour = Colour::kGrey, .width = 1, .opacity = 0.5})
      .AddPoints(fixed, {.colour = Colour::kGrey, .legend = "fixed rates", .hollow = true})
      .AddPoints({policy}, {.legend = "policy", .width = 2})
      .SetCaption("Means with 95% intervals. Lower is better.");
}

// Table 2 of Bush et al. 2009.
void AddLabelByRate(Document& page, const EvaluationResult& scores,
                    const DisplayedMeasure& measure) {
  std::vector<Document::Row> rows = {
      {"policy", measure.FormatMean(scores.mean), measure.FormatInterval(scores), "", ""}};
  for (const BaselineScores& baseline : scores.baselines) {
    rows.push_back({FormatBaselineName(baseline), measure.FormatMean(baseline.mean),
                    measure.FormatInterval(baseline), "", ""});
    const double rate_hz = baseline.mean.action_rate_hz;
    for (const LoggedRate& logged : scores.logged_rates.value_or(std::vector<LoggedRate>())) {
      if (std::abs(logged.rate_hz - rate_hz) > 0.02 * rate_hz) continue;
      rows.back()[3] = measure.Format(logged.label_fraction);
      if (!std::isnan(logged.interval.low)) rows.back()[4] = measure.FormatRange(logged.interval);
    }
  }
  page.AddTable({measure.name, "predicted", "95% interval", "logged", "95% interval"},
                std::move(rows));
}

// Lists the policy and the baselines whose mean `field` exceeds 5%, each with its percentage.
std::string ListFrequentCases(const EvaluationResult& scores,
                              std::optional<double> MeanScores::* field) {
  std::string list;
  const auto add = [&](const std::string& name, const ScoreEstimate& entry) {
    const double fraction = (entry.mean.*field).value_or(0);
    if (fraction > 0.05)
      list += std::format("{}{} ({})", list.empty() ? "" : ", ", name, FormatPercent(fraction));
  };
  add("policy", scores);
  for (const BaselineScores& baseline : scores.baselines)
    add(FormatBaselineName(baseline), baseline);
  return list;
}

}  // namespace

std::string FormatBaselineName(const BaselineScores& baseline) {
  const std::string& name = baseline.name;
  if (name.starts_with("fixed:")) return "fixed " + name.substr(6) + " Hz";
  if (name.starts_with("constant:")) return "constant " + name.substr(9);
  return name == "none" ? "untreated" : name;
}

void AddScoreFigures(Document& page, const ScoreSummary& scores) {
  std::vector<Document::Figure> figures;
  for (const DisplayedMeasure& measure : GetDisplayedMeasures(scores)) {
    const std::string range = measure.FormatInterval(scores);
    figures.push_back({QualifyName(scores, measure.name), measure.FormatMean(scores.mean),
                       range.empty() ? "" : "95% interval " + range});
  }
  page.AddFigures(std::move(figures));
}

void AddReturnPrediction(Document& page, const EvaluationResult& scores) {
  if (!scores.return_interval_90) return;
  const Index held_out_count = scores.held_out_member_count.value_or(0);
  page.AddParagraph(std::format(
      "One real episode's return is predicted to lie between {} and {} (90% interval). The scores "
      "come from {}.",
      FormatNumber(scores.return_interval_90->low), FormatNumber(scores.return_interval_90->high),
      held_out_count > 0
          ? FormatCount(held_out_count, "member") + " of the model held out from learning"
          : "the model that policies are learned in"));
  if (scores.logged && std::isfinite(scores.logged->total_reward)) {
    page.AddParagraph(std::format("The logged behaviour has a return of {} under this reward.",
                                  FormatNumber(scores.logged->total_reward)));
  }
}

void AddComparison(Document& page, const EvaluationResult& scores) {
  if (scores.baselines.empty()) return;
  const std::vector<DisplayedMeasure> measures = GetDisplayedMeasures(scores);
  page.AddHeading(scores.predicted ? "Predicted scores beside the baselines"
                                   : "Scores beside the baselines");
  AddBestBaselineComparison(page, scores);
  if (scores.pulsed) {
    const std::string prefix = scores.predicted ? "Predicted " : "Measured ";
    if (scores.label) {
      page.AddChart(
          MakePulseRateChart(scores, measures[1], prefix + measures[1].name + " against pulses"));
    }
    page.AddChart(MakePulseRateChart(scores, measures[0], prefix + "cost against pulses"));
  }
  Document::Row header = {scores.predicted ? "predicted for" : ""};
  for (const DisplayedMeasure& measure : measures) header.push_back(measure.name);
  header.insert(header.begin() + 2, "95% interval");
  std::vector<Document::Row> rows;
  const auto add = [&](const std::string& name, const ScoreEstimate& entry) {
    Document::Row& row = rows.emplace_back(1, name);
    for (const auto& measure : measures) row.push_back(measure.FormatMean(entry.mean));
    row.insert(row.begin() + 2, measures.front().FormatInterval(entry));
  };
  add("policy", scores);
  for (const BaselineScores& baseline : scores.baselines)
    add(FormatBaselineName(baseline), baseline);
  page.AddTable(std::move(header), std::move(rows));
  page.AddNote(std::format("{}Intervals are over {}.",
                           scores.pulsed ? "Cost is minus the reward, so lower is better. " : "",
                           scores.individual_count.value_or(std::ssize(scores.individuals)) > 1
                               ? "individuals"
                               : "episodes"));
  if (const std::string list = ListFrequentCases(scores, &MeanScores::out_of_range_fraction);
      !list.empty()) {
    page.AddWarning(
        "These rollouts left the range of the training data on the given fraction of steps, "
        "so the model cannot predict their scores: " +
        list + ".");
  }
  if (const std::string list = ListFrequentCases(scores, &MeanScores::limited_fraction);
      !list.empty())
    page.AddNote("The limits changed the action on the given fraction of steps: " + list + ".");
  if (scores.predicted && scores.pulsed && scores.label) {
    AddLabelByRate(page, scores, measures[1]);
  }
}

void AddIndividualScores(Document& page, const ScoreSummary& scores,
                         std::span<const BaselineScores> baselines) {
  if (scores.individuals.empty()) return;
  const std::vector<DisplayedMeasure> measures = GetDisplayedMeasures(scores);
  const BaselineScores* best = baselines.empty() ? nullptr : &FindBestBaseline(scores, baselines);
  Document::Row header = {"individual"};
  for (const DisplayedMeasure& measure : measures)
    header.push_back(QualifyName(scores, measure.name));
  if (best != nullptr)
    header.push_back(QualifyName(
        scores, std::format("{}, {}", GetObjectiveName(scores), FormatBaselineName(*best))));
  std::vector<Document::Row> rows;
  for (const auto& [index, individual] : std::views::enumerate(scores.individuals)) {
    Document::Row& row = rows.emplace_back(1, individual.name);
    for (const DisplayedMeasure& measure : measures) row.push_back(measure.FormatMean(individual));
    if (best != nullptr) row.push_back(measures.front().FormatMean(best->individuals.at(index)));
  }
  page.AddHeading("Each individual");
  page.AddTable(std::move(header), std::move(rows));
}

void AddTrajectory(Document& page, const std::string& title, const ScoreSummary& scores,
                   const TrajectoryPlot& other) {
  const TrajectoryPlot& plot = scores.plot;
  if (plot.time_s.empty()) return;
  const Axis time_axis{
      .label = "time (s)", .include = {0, std::ceil(plot.time_s.back())}, .tight = true};
  Axis signal_axis{.label = FormatWithUnit(plot.channel.name, plot.channel.unit),
                   .include = other.low};
  signal_axis.include.append_range(other.high);
  Chart::Series pulses;
  for (std::size_t i = 0; scores.pulsed && i < plot.time_s.size(); ++i) {
    if (plot.action[i] > 0) pulses.push_back(plot.time_s[i]);
  }
  page.AddChart(
      Chart(title, time_axis, signal_axis, Chart::Shape::kStrip)
          .AddSpans(FindSpans(plot.time_s, plot.label),
                    {Colour::kOrange, scores.label.value_or("")})
          .AddBand(plot.time_s, plot.low, plot.high, {Colour::kBlack, "range within each step"})
          .AddTicks(pulses, {.legend = scores.action, .width = 1}));
  if (!scores.pulsed)
    page.AddChart(Chart("", time_axis, {scores.action}, Chart::Shape::kStrip)
                      .AddLine(plot.time_s, plot.action));
}

void AddTrajectoryPair(Document& page, const EvaluationResult& scores) {
  if (scores.predicted) return;
  const std::string prefix = std::format("Individual {}, ", scores.individuals.front().name);
  const BaselineScores* baseline = scores.baselines.empty() ? nullptr : &scores.baselines.front();
  page.AddHeading("The first individual, with and without the policy");
  if (baseline != nullptr)
    AddTrajectory(page, prefix + FormatBaselineName(*baseline), *baseline, scores.plot);
  AddTrajectory(page, prefix + "treated by the policy", scores,
                baseline != nullptr ? baseline->plot : scores.plot);
}

}  // namespace kybern

#include "report/command_pages.h"
#include "report/score_views.h"

namespace kybern {
namespace {

void AddLabelWeights(Document& page, const ScoreSummary& scores,
                     const std::vector<LabelWeightScores>& points) {
  const std::string label = scores.label.value_or("label") + " fraction";
  const std::string rate = scores.action + " (Hz)";
  std::vector<Mark> marks;
  std::vector<Document::Row> rows;
  for (const LabelWeightScores& point : points) {
    marks.push_back({point.mean.action_rate_hz, point.mean.label_fraction,
                     point.interval.action_rate_hz, point.interval.label_fraction,
                     std::format("x {:g}", point.weight)});
    rows.push_back({point.reward, FormatNumber(point.mean.action_rate_hz),
                    FormatNumber(point.mean.label_fraction)});
  }
  page.AddHeading("Other weights on the label (predicted)");
  page.AddChart(
      Chart("The trade-off at each weight", {rate}, {.label = label, .include = {0}})
          .AddLine(marks)
          .AddPoints(marks)
          .SetCaption(
              "Each point is a separately learned policy. Pass its reward to `learn` to get it."));
  page.AddTable({"reward", rate, label}, std::move(rows));
}

}  // namespace

Document MakeSimulatePage(const SimulationResult& result) {
  Document page("Simulated logs: " + result.simulator);
  page.AddParagraph(std::format(
      "Wrote {} to {}: {} of {}, under the policy `{}`.", FormatCount(result.row_count, "row"),
      result.output_path.value_or(""), FormatCount(result.episode_count, "episode"),
      FormatCount(result.individuals.size(), "individual"), result.policy));
  AddScoreFigures(page, result);
  page.BeginDetails();
  AddTrajectory(page, "The start of the first episode", result, result.plot);
  AddIndividualScores(page, result);
  return page;
}

Document MakeEvaluatePage(const EvaluationResult& result) {
  Document page(result.simulator ? "Policy scores on the simulator: " + *result.simulator
                                 : "Policy scores predicted by a model");
  page.AddParagraph(
      std::format("{}, each scored on {} of {} on average.",
                  FormatCount(result.individuals.size(), "individual"),
                  FormatCount(result.episode_count, result.predicted ? "model rollout" : "episode"),
                  FormatNumber(result.mean.duration_s, "s")));
  AddScoreFigures(page, result);
  AddReturnPrediction(page, result);
  if (result.predicted)
    page.AddNote("These are predictions. No interval covers an error that all the members share.");
  if (result.assumption) page.AddNote(*result.assumption);
  if (result.first_episode) {
    page.AddParagraph(
        std::format("Each individual was first explored for one episode, with a mean return of {}, "
                    "and the policy was adapted to it.",
                    FormatNumber(result.first_episode->mean.total_reward)));
  }
  AddTrajectoryPair(page, result);
  AddComparison(page, result);
  if (result.label_weights) AddLabelWeights(page, result, *result.label_weights);
  page.BeginDetails();
  AddIndividualScores(page, result, result.baselines);
  return page;
}

}  // namespace kybern

#include "report/command_pages.h"
#include "report/score_views.h"

namespace kybern {
namespace {

void AddPredictedAgainstReal(Document& page, const EvaluationResult& real,
                             const EvaluationResult& predicted) {
  Axis predicted_axis{.label = "predicted cost per second (training slices)", .log = true};
  Axis real_axis{.label = "real cost per second (unseen slices)", .log = true};
  std::vector<Document::Row> rows;
  std::vector<Mark> marks;
  const auto add = [&](const std::string& name, const ScoreEstimate& in_model,
                       const ScoreEstimate& measured) {
    const Mark& mark = marks.emplace_back(in_model.mean.cost, measured.mean.cost,
                                          in_model.interval.cost, measured.interval.cost, name);
    const auto range = [](Bounds bar) {
      return FormatNumber(bar.low) + " to " + FormatNumber(bar.high);
    };
    rows.push_back(
        {name, FormatNumber(mark.x), range(mark.x_bar), FormatNumber(mark.y), range(mark.y_bar)});
    // With one range for both axes, the diagonal runs from corner to corner.
    for (const Bounds& bar : {mark.x_bar, mark.y_bar}) {
      real_axis.include.insert(real_axis.include.end(), {bar.low, bar.high});
    }
  };
  add("policy", predicted, real);
  for (const BaselineScores& measured : real.baselines) {
    for (const BaselineScores& in_model : predicted.baselines) {
      if (in_model.name == measured.name) add(FormatBaselineName(measured), in_model, measured);
    }
  }
  predicted_axis.include = real_axis.include;
  page.AddHeading("Prediction accuracy");
  page.AddParagraph(
      "Predicted costs come from inside the model, for the training slices (in-sample). Real costs "
      "come from the simulator, for the unseen slices. They differ through the model's errors, and "
      "also because the slices are different ones.");
  page.AddChart(
      Chart("Predicted against real cost", predicted_axis, real_axis, Chart::Shape::kHalf)
          .AddDiagonal({.colour = Colour::kGrey, .legend = "equal", .width = 1, .dashed = true})
          .AddPoints({marks.front()}, {.legend = "policy", .width = 2})
          .AddPoints({marks.begin() + 1, marks.end()},
                     {.colour = Colour::kGrey, .legend = "fixed rates", .hollow = true})
          .SetCaption("Means with 95% intervals over slices, on log axes. Above the line, the "
                      "model was too optimistic. A bar that meets an axis extends to zero."));
  page.AddTable({"", "predicted cost", "95% interval", "real cost", "95% interval"},
                std::move(rows));
}

}  // namespace

Document MakeDemoPage(const DemoResult& result) {
  Document page("Learning to suppress seizures in simulated slices");
  const EvaluationResult predicted = GetPredictedScores(result.learn).value_or({});
  page.AddParagraph(std::format(
      "A model was fitted to {} of logs from each of {}, and a policy was learned inside it with "
      "the reward `{}` per step. The scores below are from closed-loop runs on {}, {} each.",
      FormatNumber(result.logs.mean.duration_s, "s"),
      FormatCount(result.logs.individuals.size(), "simulated slice"),
      result.learn.reward.value_or(""), FormatCount(result.individuals.size(), "unseen slice"),
      FormatNumber(result.mean.duration_s, "s")));
  AddScoreFigures(page, result);
  AddTrajectoryPair(page, result);
  AddComparison(page, result);
  page.AddNote(std::format(
      "For the training slices, the model predicted a cost of {}. The logs, model, policy and "
      "charts (report.html) are in {}.",
      FormatNumber(predicted.mean.cost), result.output_directory));
  page.BeginDetails();
  AddPredictedAgainstReal(page, result, predicted);
  AddIndividualScores(page, result, result.baselines);
  return page;
}

}  // namespace kybern

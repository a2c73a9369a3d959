#include "report/command_pages.h"

namespace kybern {
namespace {

void AddTrainingCurves(Document& page, const Json& members) {
  Chart chart("Held-out loss while training", {.label = "updates", .include = {0}},
              {"held-out loss"});
  std::vector<Document::Row> rows;
  for (const Json& member : members) {
    const std::string name = std::format("network {}", rows.size() + 1);
    const Json& plot = member.at("plot");
    std::vector<Mark> curve;
    for (const Json& loss : plot.at("held_out_loss")) {
      curve.push_back(
          {(curve.size() + 1) * ToDouble(plot.at("updates_per_point")), ToDouble(loss)});
    }
    chart.AddLine(std::move(curve), {GetPaletteColour(rows.size()), name});
    rows.push_back({name, member.at("converged") == true ? "converged" : "update limit",
                    FormatJson(member.at("updates")),
                    FormatNumber(ToDouble(member.at("held_out_loss")))});
  }
  page.AddHeading("Training");
  page.AddChart(
      chart.SetCaption("Each network is evaluated on its own held-out split, so levels differ."));
  page.AddTable({"", "stopped", "updates", "held-out loss"}, std::move(rows), 2);
}

}  // namespace

Document MakeFitPage(const FitResult& result) {
  Document page("Fitted model");
  const EmbeddingSummary embedding = result.embedding.value_or({});
  const Json members = result.details.value("members", Json::array());
  std::vector<Document::Row> facts = {
      {"model", std::format("{}, latent {}, seed {}", result.model, result.latent, result.seed)},
      {"files", FormatJson(result.files.value_or({}))},
      {"data", std::format("{}, {}, {}", FormatCount(result.GetIndividualCount(), "individual"),
                           FormatCount(result.episode_count, "episode"),
                           FormatCount(result.transition_count, "transition"))},
      {"step", std::format("{:g} s, sampled at {:g} Hz", result.step_s, result.rate_hz)},
      {"features", FormatJson(embedding.features)},
      {"delays (steps)", FormatJson(embedding.delays)},
      {"averages (s)", FormatJson(embedding.averages_s)},
      {"state", FormatCount(embedding.state_size, "number")}};
  int converged = 0;
  for (const Json& member : members) converged += static_cast<int>(member.at("converged") == true);
  if (!members.empty()) {
    facts.push_back({"training", std::format("{} of {} converged before --max-updates", converged,
                                             FormatCount(members.size(), "network"))});
  }
  page.AddFacts(std::move(facts));
  for (const std::string& note : result.notes) page.AddNote(note);
  for (const auto& [action, evidence] : result.evidence) {
    if (evidence.failure_reason.empty()) {
      page.AddParagraph(std::format("The logs vary `{}` freely enough to learn from.", action));
    } else {
      page.AddWarning("`learn` will refuse this model. " + evidence.failure_reason);
    }
  }
  page.AddNote("Check the model with `kybern validate`, best on recordings left out of this fit.");
  page.BeginDetails();
  if (!members.empty()) AddTrainingCurves(page, members);
  return page;
}

Document MakeAdaptPage(const FitResult& result) {
  const AdaptResult adaptation = result.adaptation.value_or({});
  Document page("Adapted model");
  std::vector<Document::Row> facts = {
      {"individual", adaptation.individual},
      {"model", result.model},
      {"data", FormatCount(adaptation.transition_count, "transition")},
      {"fitted", adaptation.refined ? "the latent, then the model itself" : "the latent alone"}};
  if (const auto& error = adaptation.one_step_error) {
    facts.push_back(
        {"one-step error (in-sample)",
         std::format("{} before and {} after, where a linear model of the population has 1",
                     FormatJson(error->before), FormatJson(error->after))});
  }
  const auto& posterior = adaptation.posterior;
  if (posterior) {
    facts.push_back({"posterior uncertainty",
                     FormatJson(posterior->deviation_ratio) + " of the population's spread"});
    facts.push_back(
        {"distance from the population", FormatJson(posterior->distance) + " standard deviations"});
  }
  page.AddFacts(std::move(facts));
  if (posterior && posterior->is_out_of_distribution)
    page.AddWarning("This individual is unlike any seen in training.");
  if (posterior && posterior->is_uninformative)
    page.AddWarning("These data say little about the individual.");
  for (const std::string& note : adaptation.notes) page.AddNote(note);
  return page;
}

}  // namespace kybern

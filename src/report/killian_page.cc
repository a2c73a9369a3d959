#include <numeric>
#include <ranges>

#include "report/command_pages.h"

namespace kybern {
namespace {

bool IsGpMethod(const std::string& method) { return method.starts_with("gp_"); }

std::string FormatEstimate(const Estimate& estimate) {
  if (std::isnan(estimate.low)) return FormatNumber(estimate.mean);
  return std::format("{} ({} to {})", FormatNumber(estimate.mean), FormatNumber(estimate.low),
                     FormatNumber(estimate.high));
}

void AddReturnTable(Document& page, const KillianDomainResult& domain, Index episode_count) {
  Document::Row header = {"method", "episode 2", "paper", "greedy"};
  if (episode_count > 2) header.push_back(std::format("episode {}", episode_count));
  if (episode_count == 10) header.emplace_back("paper");
  std::vector<Document::Row> rows;
  for (const auto& [name, method] : domain.methods) {
    rows.push_back({name, FormatEstimate(method.returns.at(1)),
                    method.paper ? FormatNumber(method.paper->second) : "n/a",
                    FormatNumber(method.greedy_returns.at(1).mean),
                    FormatEstimate(method.returns.back()),
                    method.paper ? FormatNumber(method.paper->tenth) : "n/a"});
  }
  if (domain.heuristic) {
    rows.push_back({"simple rule", FormatEstimate(domain.heuristic->epsilon_greedy), "n/a",
                    FormatNumber(domain.heuristic->greedy.mean)});
  }
  for (Document::Row& row : rows) row.resize(header.size());
  page.AddTable(std::move(header), std::move(rows));
}

// Draws the two GP methods if `gp` is true, and otherwise all the others.
void AddReturnCurves(Document& page, const KillianResult& result, const std::string& domain,
                     bool gp) {
  Chart::Series episodes(result.episode_count);
  std::ranges::iota(episodes, 1);
  for (const bool greedy : {false, true}) {
    Chart chart(std::format("{}{}, epsilon {:g}", domain, gp ? " with GP models" : "",
                            greedy ? 0 : kKillianEpsilon),
                {.label = "episode", .tight = true}, {"return"}, Chart::Shape::kHalf);
    std::size_t curve_count = 0;
    for (const auto& [name, method] : result.domains.at(domain).methods) {
      if (IsGpMethod(name) != gp) continue;
      const auto get_series = [&](double Estimate::* field) {
        return Chart::Series(
            std::from_range,
            std::views::transform(greedy ? method.greedy_returns : method.returns, field));
      };
      const Colour colour = GetPaletteColour(curve_count++);
      chart
          .AddBand(episodes, get_series(&Estimate::low), get_series(&Estimate::high),
                   {.colour = colour, .opacity = 0.1})
          .AddLine(episodes, get_series(&Estimate::mean), {colour, name});
      if (greedy || !method.paper) continue;
      std::vector<Mark> marks = {{1, method.paper->first}, {2, method.paper->second}};
      if (episodes.size() >= 10) marks.push_back({10, method.paper->tenth});
      chart.AddPoints(std::move(marks), {.colour = colour, .hollow = true});
    }
    if (curve_count == 0) return;
    page.AddChart(chart.SetCaption(
        greedy ? "The same policies, without random actions."
        : gp   ? "Means over runs, with 95% intervals."
               : "Means over runs, with 95% intervals. Rings are the paper's values."));
  }
}

void AddLatentCharts(Document& page, const KillianResult& result) {
  constexpr std::size_t kMaxChartCount = 2;
  page.AddHeading("Learned latents against the hidden parameters");
  page.AddParagraph(
      "The embedded model fits a latent to each of some further instances, from one random "
      "episode. A linear map, fitted to the other instances, then predicts each hidden parameter "
      "from it. "
      "Zero or less explained means that the latent does not hold that parameter.");
  std::vector<Document::Row> rows;
  for (const auto& [domain, domain_result] : result.domains) {
    if (!domain_result.latents) continue;
    const auto& parameters = domain_result.latents->parameters;
    std::vector<std::pair<double, std::string>> ranked;
    for (const auto& [name, parameter] : parameters)
      ranked.emplace_back(parameter.explained_variance, name);
    std::ranges::sort(ranked, std::greater());
    for (std::size_t i = 0; i < ranked.size(); ++i) {
      const auto& [explained, name] = ranked[i];
      rows.push_back({domain, name, FormatPercent(explained)});
      if (i >= kMaxChartCount) continue;
      const ParameterPlot& plot = parameters.at(name).plot;
      std::vector<Mark> marks;
      for (const auto [actual, predicted] : std::views::zip(plot.actual, plot.predicted))
        marks.push_back({actual, predicted});
      page.AddChart(Chart(std::format("{}: {}", domain, name), {"true value"}, {"from the latent"},
                          Chart::Shape::kHalf)
                        .AddDiagonal({.colour = Colour::kGrey, .dashed = true})
                        .AddPoints(std::move(marks), {.opacity = 0.7})
                        .SetCaption(FormatPercent(explained) + " of the variance is explained."));
    }
  }
  page.AddTable({"domain", "hidden parameter", "variance explained"}, std::move(rows), 2);
}

void AddUncertaintyMaps(Document& page, const UncertaintyMaps& uncertainty) {
  page.AddHeading("Uncertainty where only one class has data");
  page.AddParagraph(
      "In nav2d one class has data in the upper left and the other in the lower right. At the same "
      "states and actions, this is the standard deviation of the predicted step between posterior "
      "draws, under each class's latent. A step is 0.3 long.");
  std::vector<Document::Row> rows;
  for (const auto& [model, regions] : uncertainty) {
    Chart chart(model, {"y - x"}, {.label = "standard deviation", .log = true},
                Chart::Shape::kHalf);
    for (const bool with_data : {true, false}) {
      std::vector<Mark> marks;
      for (const RegionUncertainty& region : regions) {
        for (const auto& point : (with_data ? region.with_data : region.without_data).plot) {
          marks.push_back({.x = point.at(1) - point.at(0), .y = point.at(2), .radius = 2.5});
        }
      }
      chart.AddPoints(std::move(marks),
                      {.colour = with_data ? Colour::kBlue : Colour::kVermilion,
                       .legend = with_data ? "the class with data" : "the class without",
                       .opacity = 0.6});
    }
    page.AddChart(chart.SetCaption(
        "The lower right region is on the left, and the upper left on the right."));
    for (const RegionUncertainty& region : regions) {
      rows.push_back({model, region.region, FormatNumber(region.with_data.mean_deviation),
                      FormatNumber(region.without_data.mean_deviation)});
    }
  }
  page.AddTable({"model", "region", "class with data", "class without"}, std::move(rows), 2);
}

void AddScalingCharts(Document& page, const ScalingComparison& scaling) {
  page.AddHeading("GP against BNN as data grow");
  const Chart::Series episodes(std::from_range, scaling.episode_counts);
  const auto make_chart = [&](const char* title, auto field, const char* label) {
    return Chart(title, {.label = "episodes", .tight = true}, {.label = label, .include = {0}},
                 Chart::Shape::kHalf)
        .AddLine(episodes, scaling.bnn.*field, {Colour::kBlue, "bnn"})
        .AddLine(episodes, scaling.gp.*field, {Colour::kVermilion, "gp"});
  };
  page.AddChart(make_chart("Time to refit", &ScalingCurve::cpu_s, "CPU seconds")
                    .SetCaption("Six nav2d instances arrive in turn, with 50 episodes each."));
  page.AddChart(
      make_chart("Error on held-out episodes", &ScalingCurve::error, "root mean square error")
          .SetCaption("In standard deviations of a step, over the instances seen so far."));
}

}  // namespace

Document MakeKillianPage(const KillianResult& result) {
  Document page("Killian et al. 2017: transfer with hidden parameters");
  if (result.HasReturns()) {
    page.AddParagraph(std::format(
        "Returns on new simulated instances, as means over {} with 95% intervals. Episode 1 is "
        "random; later ones have epsilon {:g}, or 0 where they are called greedy. The runs share "
        "one "
        "pretraining. The paper's values were read off its plots.",
        FormatCount(result.run_count, "run"), kKillianEpsilon));
  }
  for (const auto& [name, domain] : result.domains) {
    if (domain.methods.empty()) continue;
    page.AddHeading(name);
    page.AddParagraph(std::format("Training instances: {}. New: {}.",
                                  Join(domain.training_ids, ", "), Join(domain.new_ids, ", ")));
    AddReturnTable(page, domain, result.episode_count);
    for (const bool gp : {false, true}) AddReturnCurves(page, result, name, gp);
  }
  if (std::ranges::any_of(result.domains,
                          [](const auto& entry) { return entry.second.latents.has_value(); }))
    AddLatentCharts(page, result);
  if (result.uncertainty) AddUncertaintyMaps(page, *result.uncertainty);
  if (result.scaling) AddScalingCharts(page, *result.scaling);
  return page;
}

}  // namespace kybern

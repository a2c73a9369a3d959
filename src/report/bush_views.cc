#include "report/bush_views.h"

#include "report/command_pages.h"

namespace kybern {
namespace {

// Draws the singular values with index `first` and above.
Chart MakeScanChart(const EmbeddingResult& embedding, std::size_t first, const char* title) {
  const SingularValueScan& scan = embedding.scan;
  const Chart::Series& windows = scan.windows_s;
  Chart chart(title, {.label = "window (s)", .include = {0}},
              {.label = "singular value per √row", .include = {0}}, Chart::Shape::kHalf);
  for (std::size_t c = first; c < scan.singular_values.front().size(); ++c) {
    Chart::Series values;
    for (std::size_t i = 0; i < windows.size(); ++i) {
      values.push_back(scan.singular_values[i][c] / std::sqrt(scan.row_counts[i]));
    }
    chart.AddLine(windows, values,
                  c < 5 ? Pen{GetPaletteColour(c), std::to_string(c + 1)}
                        : Pen{.colour = Colour::kGrey, .width = 0.7});
  }
  if (embedding.usable_peak) {
    chart.AddVerticalLine(embedding.peaks_s.front(),
                          {.colour = Colour::kGrey, .legend = "peak", .dashed = true});
  }
  return chart.AddVerticalLine(embedding.window_s, {Colour::kBlack, "chosen", 1});
}

Chart MakeAttractorChart(const AttractorPlot& plot, std::size_t x_component,
                         std::size_t y_component) {
  const Chart::Series& x = plot.components.at(x_component);
  const Chart::Series& y = plot.components.at(y_component);
  std::vector<Mark> marks[2];
  for (std::size_t i = 0; i < x.size(); ++i) {
    marks[!plot.label_values.empty() && plot.label_values[i] > 0.5 ? 1 : 0].push_back(
        {.x = x[i], .y = y[i], .radius = 1.2});
  }
  const std::string& label = plot.label;
  return Chart("The attractor", {std::format("component {}", x_component + 1)},
               {std::format("component {}", y_component + 1)}, Chart::Shape::kHalf)
      .AddPoints(marks[0],
                 {.legend = label.empty() ? "" : "not marked", .width = 0, .opacity = 0.5})
      .AddPoints(marks[1], {.colour = Colour::kVermilion, .legend = label, .width = 0});
}

Chart MakePulseGraphChart(const PulseGraphPlot& plot) {
  constexpr std::pair<const char*, Colour> kRegions[] = {
      {"before", Colour::kBlue}, {"in", Colour::kVermilion}, {"after", Colour::kGreen}};
  std::vector<Mark> background;
  for (const auto& [x, y, region, fraction] : plot.background)
    background.push_back({.x = x, .y = y, .radius = 1});
  std::vector<Mark> nodes;
  std::vector<Mark> by_region[3];
  for (const auto& [x, y, region, fraction] : plot.nodes) {
    nodes.push_back(
        {.x = x, .y = y, .radius = 7 * std::sqrt(fraction / std::get<3>(plot.nodes.front()))});
    by_region[region].push_back(nodes.back());
  }
  Chart chart("The policy graph", {"component 1"}, {"component 2"});
  chart.AddPoints(background, {.colour = Colour::kGrey, .width = 0, .opacity = 0.4})
      .AddEdges(
          nodes, plot.edges,
          {.colour = Colour::kBlack, .legend = "under 4 s apart", .width = 0.5, .opacity = 0.4});
  for (int region = 0; region < 3; ++region) {
    chart.AddPoints(
        by_region[region],
        {.colour = kRegions[region].second, .legend = kRegions[region].first, .width = 0});
  }
  return chart.SetCaption(
      "The recorded points with the most pulses, with areas in proportion, over the others in "
      "grey. Trains show as joined points and single pulses as lone ones.");
}

}  // namespace

void AddSpectralFigures(Document& page, const EmbeddingResult& embedding) {
  page.AddChart(MakeScanChart(embedding, 0, "Singular values against the window"));
  page.AddChart(MakeScanChart(embedding, 1, "Components 2 to 15"));
  const AttractorPlot& plot = embedding.plot;
  for (std::size_t y_component = 1; y_component < plot.components.size(); ++y_component) {
    page.AddChart(MakeAttractorChart(plot, y_component - 1, y_component));
  }
}

void AddNeighborPolicyAnalysis(Document& page, const NeighborPolicyAnalysis& analysis) {
  if (const auto& shift = analysis.distribution_shift) {
    page.AddParagraph(std::format(
        "Distribution shift: on {} of steps, the policy's action differs from the one logged at "
        "the nearest point. On {}, the distance to the nearest point with that action exceeds the "
        "95% quantile of the spacing between recorded points, so the model is extrapolating.",
        FormatPercent(shift->other_action_fraction), FormatPercent(shift->far_fraction)));
  }
  if (!analysis.graph) return;
  const PulseGraph& graph = *analysis.graph;
  std::vector<Document::Row> rows;
  for (const auto& [region, counts] : graph.regions) {
    rows.push_back({region + " an event", std::to_string(counts.train_count),
                    std::to_string(counts.single_pulse_count), std::to_string(counts.pulse_count)});
  }
  page.AddTable({"in " + FormatNumber(graph.simulated_s, "s") + " of the model", "trains begun",
                 "single pulses", "all pulses"},
                std::move(rows));
  if (graph.plot) page.AddChart(MakePulseGraphChart(*graph.plot));
}

}  // namespace kybern

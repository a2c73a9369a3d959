#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "report/formatting.h"
#include "report/svg.h"

namespace kybern {

Colour GetPaletteColour(std::size_t index) {
  using enum Colour;
  constexpr Colour kOrder[] = {kBlue, kVermilion, kGreen, kOrange, kPurple, kSky, kBlack, kGrey};
  return kOrder[index % std::size(kOrder)];
}

Chart::Chart(std::string title, Axis x, Axis y, Shape shape)
    : title_(std::move(title)), x_(std::move(x)), y_(std::move(y)), shape_(shape) {}

Chart& Chart::Add(Kind kind, Pen pen, std::vector<Mark> marks) {
  if (!marks.empty()) layers_.push_back({kind, std::move(pen), std::move(marks)});
  return *this;
}

Chart& Chart::AddLine(const Series& x, const Series& y, Pen pen) {
  std::vector<Mark> marks;
  for (std::size_t i = 0; i < std::min(x.size(), y.size()); ++i) marks.push_back({x[i], y[i]});
  return AddLine(std::move(marks), std::move(pen));
}

Chart& Chart::AddLine(std::vector<Mark> marks, Pen pen) {
  return Add(Kind::kLine, std::move(pen), std::move(marks));
}

Chart& Chart::AddBand(const Series& x, const Series& low, const Series& high, Pen pen) {
  std::vector<Mark> marks;
  for (std::size_t i = 0; i < std::min({x.size(), low.size(), high.size()}); ++i) {
    marks.push_back({.x = x[i], .y_bar = {low[i], high[i]}});
  }
  return Add(Kind::kBand, std::move(pen), std::move(marks));
}

Chart& Chart::AddPoints(std::vector<Mark> marks, Pen pen) {
  return Add(Kind::kPoints, std::move(pen), std::move(marks));
}

Chart& Chart::AddEdges(const std::vector<Mark>& nodes,
                       const std::vector<std::pair<int, int>>& edges, Pen pen) {
  std::vector<Mark> ends;
  for (const auto& [from, to] : edges) ends.insert(ends.end(), {nodes.at(from), nodes.at(to)});
  return Add(Kind::kEdges, std::move(pen), std::move(ends));
}

Chart& Chart::AddSpans(const std::vector<Bounds>& spans, Pen pen) {
  std::vector<Mark> marks(spans.size());
  std::ranges::transform(spans, marks.begin(), [](Bounds span) { return Mark{.x_bar = span}; });
  return Add(Kind::kSpans, std::move(pen), std::move(marks));
}

Chart& Chart::AddTicks(const Series& x, Pen pen) {
  std::vector<Mark> marks(x.size());
  std::ranges::transform(x, marks.begin(), [](double at) { return Mark{.x = at}; });
  return Add(Kind::kTicks, std::move(pen), std::move(marks));
}

Chart& Chart::AddHorizontalLine(double y, Pen pen) {
  if (!std::isfinite(y)) return *this;
  return Add(Kind::kReference, std::move(pen), {Mark{.y = y}});
}

Chart& Chart::AddVerticalLine(double x, Pen pen) {
  if (!std::isfinite(x)) return *this;
  return Add(Kind::kReference, std::move(pen), {Mark{.x = x}});
}

Chart& Chart::AddDiagonal(Pen pen) { return Add(Kind::kReference, std::move(pen), {Mark{}}); }

Chart& Chart::SetCaption(std::string caption) {
  caption_ = std::move(caption);
  return *this;
}

std::string Chart::RenderHtml() const {
  std::string legend;
  for (const Layer& layer : layers_) {
    if (layer.pen.legend.empty()) continue;
    legend +=
        std::format("<span>{}{}</span>", DrawLegendSwatch(layer), EscapeHtml(layer.pen.legend));
  }
  return std::format(
      "<figure class=\"{}\"><h3>{}</h3><div class=\"legend\">{}</div>\n{}"
      "<figcaption>{}</figcaption></figure>\n",
      shape_ == Shape::kHalf ? "half" : "wide", EscapeHtml(title_), legend,
      DrawChart(title_, x_, y_, shape_, layers_), EscapeHtml(caption_));
}

std::vector<Bounds> FindSpans(const Chart::Series& x, const Chart::Series& flags) {
  std::vector<Bounds> spans;
  for (std::size_t i = 0; i < std::min(x.size(), flags.size()); ++i) {
    if (!(flags[i] > 0.5)) continue;
    if (i == 0 || !(flags[i - 1] > 0.5)) spans.push_back({x[i]});
    spans.back().high = x[std::min(i + 1, x.size() - 1)];
  }
  return spans;
}

}  // namespace kybern

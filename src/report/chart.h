// A chart is a list of layers over two axes, drawn in the order added. Values that are not finite,
// or not positive on a log axis, are left out, and break a line or a band.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/bounds.h"

namespace kybern {

// The Okabe-Ito palette, which is distinguishable under the common kinds of colour blindness.
enum class Colour : std::uint32_t {
  kBlue = 0x0072B2,
  kVermilion = 0xD55E00,
  kGreen = 0x009E73,
  kOrange = 0xE69F00,
  kPurple = 0xCC79A7,
  kSky = 0x56B4E9,
  kGrey = 0x6B7280,
  kBlack = 0x1F2933,
};

// Returns a palette colour for series number `index`. The palette repeats after eight.
Colour GetPaletteColour(std::size_t index);

struct Axis {
  std::string label = {};
  bool log = false;
  // Values to show even if the data do not reach them, such as zero, or another chart's range.
  std::vector<double> include = {};
  // If true, the axis ends at the data range, as for time, instead of at round numbers.
  bool tight = false;
};

struct Pen {
  Colour colour = Colour::kBlue;
  // Empty for no entry in the legend.
  std::string legend = {};
  double width = 1.5;
  bool dashed = false;
  // Points are drawn as rings.
  bool hollow = false;
  double opacity = 1;
};

struct Mark {
  double x = kMissing;
  double y = kMissing;
  Bounds x_bar = {};
  Bounds y_bar = {};
  // Drawn beside the point if there is space, and always shown as a tooltip.
  std::string label = {};
  double radius = 4;
};

class Chart {
 public:
  using Series = std::vector<double>;
  // A half chart shares its row with the next.
  enum class Shape { kWide, kStrip, kHalf };
  enum class Kind { kLine, kBand, kPoints, kEdges, kSpans, kTicks, kReference };
  struct Layer {
    Kind kind;
    Pen pen;
    std::vector<Mark> marks;
  };

  Chart(std::string title, Axis x, Axis y, Shape shape = Shape::kWide);

  Chart& AddLine(const Series& x, const Series& y, Pen pen = {});
  Chart& AddLine(std::vector<Mark> marks, Pen pen = {});
  Chart& AddBand(const Series& x, const Series& low, const Series& high, Pen pen = {});
  Chart& AddPoints(std::vector<Mark> marks, Pen pen = {});
  // Draws a segment between each pair of `nodes` indexed by `edges`.
  Chart& AddEdges(const std::vector<Mark>& nodes, const std::vector<std::pair<int, int>>& edges,
                  Pen pen = {});
  // Shades these intervals of x over the full height.
  Chart& AddSpans(const std::vector<Bounds>& spans, Pen pen = {});
  // Draws a rug plot in a strip above the data.
  Chart& AddTicks(const Series& x, Pen pen = {});
  // Reference lines across the chart. The diagonal is y = x, and needs both axes log or neither.
  Chart& AddHorizontalLine(double y, Pen pen = {});
  Chart& AddVerticalLine(double x, Pen pen = {});
  Chart& AddDiagonal(Pen pen = {});
  Chart& SetCaption(std::string caption);

  // A <figure> with its title, legend, inline SVG and caption.
  std::string RenderHtml() const;

 private:
  Chart& Add(Kind kind, Pen pen, std::vector<Mark> marks);

  std::string title_;
  std::string caption_;
  Axis x_;
  Axis y_;
  Shape shape_;
  std::vector<Layer> layers_;
};

// Returns the intervals of `x` over which `flags` exceeds 0.5.
std::vector<Bounds> FindSpans(const Chart::Series& x, const Chart::Series& flags);

}  // namespace kybern

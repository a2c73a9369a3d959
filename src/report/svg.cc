#include "report/svg.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "report/axis_scale.h"
#include "report/formatting.h"

namespace kybern {
namespace {

// Lengths are in pixels of a page at its full width.
constexpr double kCharacterWidth = 6.8;
constexpr double kLineHeight = 13;
constexpr double kRugHeight = 14;
constexpr double kSpanOpacity = 0.25;

struct PixelBox {
  bool Overlaps(const PixelBox& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }

  double left;
  double top;
  double right;
  double bottom;
};

std::string FormatHexColour(Colour colour) {
  return std::format("#{:06x}", static_cast<std::uint32_t>(colour));
}

std::string FormatPaintAttributes(const Chart::Layer& layer) {
  using enum Chart::Kind;
  const Pen& pen = layer.pen;
  const std::string colour = FormatHexColour(pen.colour);
  const bool area = layer.kind == kBand || layer.kind == kSpans;
  const bool filled = area || layer.kind == kPoints;
  const char* background = filled ? "#fff" : "none";
  return std::format(R"(stroke="{}" fill="{}" stroke-width="{:g}" opacity="{:g}"{})", colour,
                     filled && !pen.hollow ? colour : background, area ? 0.8 : pen.width,
                     pen.opacity * (layer.kind == kSpans ? kSpanOpacity : 1),
                     pen.dashed ? R"( stroke-dasharray="5 4")" : "");
}

std::vector<double> CollectAxisValues(const std::vector<Chart::Layer>& layers,
                                      double Mark::* coordinate, Bounds Mark::* bar) {
  std::vector<double> values;
  for (const Chart::Layer& layer : layers) {
    for (const Mark& mark : layer.marks) {
      values.insert(values.end(), {mark.*coordinate, (mark.*bar).low, (mark.*bar).high});
    }
  }
  return values;
}

class SvgCanvas {
 public:
  SvgCanvas(const Axis& x, const Axis& y, Chart::Shape shape,
            const std::vector<Chart::Layer>& layers)
      : width_(shape == Chart::Shape::kHalf ? 460 : 940),
        height_(shape == Chart::Shape::kHalf   ? 340
                : shape == Chart::Shape::kWide ? 260
                                               : 170),
        x_(x, CollectAxisValues(layers, &Mark::x, &Mark::x_bar),
           static_cast<int>(width_ / 100) + 1),
        y_(y, CollectAxisValues(layers, &Mark::y, &Mark::y_bar),
           static_cast<int>(height_ / 60) + 1) {
    // A minimum label width aligns stacked charts, unless one has longer tick labels.
    int label_width = 5;
    for (const auto& tick : y_.ticks())
      label_width = std::max(label_width, GetTextWidth(tick.label));
    const bool has_rug = std::ranges::count(layers, Chart::Kind::kTicks, &Chart::Layer::kind) > 0;
    frame_ = {30 + label_width * kCharacterWidth, 8 + (has_rug ? kRugHeight : 0), width_ - 24,
              height_ - 42};
    DrawAxes(x.label, y.label);
  }

  void Draw(const Chart::Layer& layer) {
    using enum Chart::Kind;
    const std::vector<Mark>& marks = layer.marks;
    if (layer.kind == kLine) AppendPolyline(marks);
    if (layer.kind == kBand) AppendBand(marks);
    for (std::size_t i = 0; i < marks.size(); ++i) {
      const Mark& mark = marks[i];
      if (layer.kind == kPoints) AppendErrorBars(mark);
      if (layer.kind == kSpans) AppendSpan(mark.x_bar);
      if (layer.kind == kTicks)
        AppendSegment(X(mark.x), frame_.top - kRugHeight, X(mark.x), frame_.top - 5);
      if (layer.kind == kReference) AppendReferenceLine(mark);
      if (layer.kind == kEdges && i % 2 == 1) AppendPolyline({marks[i - 1], mark});
    }
    body_ += std::format(R"(<g {}><path d="{}"/>)", FormatPaintAttributes(layer),
                         std::exchange(path_, ""));
    if (layer.kind == kPoints) {
      for (const Mark& mark : marks) DrawPoint(mark);
    }
    body_ += "</g>\n";
  }

  std::string Finish(const std::string& title) {
    for (const Mark* mark : labelled_) PlaceLabel(*mark);
    return std::format(R"(<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">{}</svg>)",
                       width_, height_, EscapeHtml(title), body_);
  }

 private:
  double X(double value) const {
    return frame_.left + x_.Normalize(value) * (frame_.right - frame_.left);
  }
  double Y(double value) const {
    return frame_.bottom - y_.Normalize(value) * (frame_.bottom - frame_.top);
  }

  void AppendPathCommand(char command, double x, double y) {
    path_ += std::format("{}{:.1f} {:.1f}", command, x, y);
  }

  void AppendSegment(double x0, double y0, double x1, double y1) {
    if (!std::isfinite(x0 + y0 + x1 + y1)) return;
    AppendPathCommand('M', x0, y0);
    AppendPathCommand('L', x1, y1);
    occupied_boxes_.push_back(
        {std::min(x0, x1), std::min(y0, y1), std::max(x0, x1), std::max(y0, y1)});
  }

  void DrawText(double x, double y, const char* anchor, const std::string& text,
                const char* attributes = "") {
    body_ += std::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)", x, y,
                         anchor, attributes, EscapeHtml(text));
  }

  void DrawAxes(const std::string& x_label, const std::string& y_label) {
    for (const auto& [value, label] : x_.ticks()) {
      AppendSegment(X(value), frame_.top, X(value), frame_.bottom + 4);
      DrawText(X(value), frame_.bottom + 18, "middle", label);
    }
    for (const auto& [value, label] : y_.ticks()) {
      AppendSegment(frame_.left - 4, Y(value), frame_.right, Y(value));
      DrawText(frame_.left - 8, Y(value) + 4, "end", label);
    }
    body_ += std::format(R"(<path class="grid" d="{}"/>)", std::exchange(path_, ""));
    AppendSegment(frame_.left, frame_.top, frame_.left, frame_.bottom);
    AppendSegment(frame_.left, frame_.bottom, frame_.right, frame_.bottom);
    body_ += std::format(R"(<path class="axis" d="{}"/>)", std::exchange(path_, ""));
    occupied_boxes_.clear();
    DrawText((frame_.left + frame_.right) / 2, height_ - 5, "middle",
             TruncateText(x_label, (frame_.right - frame_.left) / kCharacterWidth));
    DrawText(-(frame_.top + frame_.bottom) / 2, 13, "middle",
             TruncateText(y_label, (frame_.top + frame_.bottom) / kCharacterWidth),
             "transform=\"rotate(-90)\"");
  }

  void AppendPolyline(const std::vector<Mark>& marks) {
    bool joined = false;
    for (const Mark& mark : marks) {
      const bool shown = std::isfinite(X(mark.x) + Y(mark.y));
      if (shown) AppendPathCommand(joined ? 'L' : 'M', X(mark.x), Y(mark.y));
      joined = shown;
    }
  }

  void AppendBand(const std::vector<Mark>& marks) {
    const auto shown = [&](const Mark& mark) {
      return std::isfinite(X(mark.x) + Y(mark.y_bar.low) + Y(mark.y_bar.high));
    };
    for (auto first = std::ranges::find_if(marks, shown); first != marks.end();) {
      const auto end = std::find_if_not(first, marks.end(), shown);
      for (auto at = first; at != end; ++at) {
        AppendPathCommand(at == first ? 'M' : 'L', X(at->x), Y(at->y_bar.high));
      }
      for (auto at = end; at != first; --at)
        AppendPathCommand('L', X(at[-1].x), Y(at[-1].y_bar.low));
      path_ += 'Z';
      first = std::find_if(end, marks.end(), shown);
    }
  }

  void AppendErrorBars(const Mark& mark) {
    const double x = X(mark.x);
    const double y = Y(mark.y);
    // On a log axis, a bar that reaches zero runs to the edge.
    AppendSegment(mark.x_bar.low <= x_.low() ? frame_.left : X(mark.x_bar.low), y,
                  X(mark.x_bar.high), y);
    AppendSegment(x, mark.y_bar.low <= y_.low() ? frame_.bottom : Y(mark.y_bar.low), x,
                  Y(mark.y_bar.high));
  }

  void AppendSpan(const Bounds& span) {
    if (!std::isfinite(X(span.low) + X(span.high))) return;
    AppendPathCommand('M', X(span.low), frame_.top);
    path_ += std::format("H{:.1f}V{:.1f}H{:.1f}Z", X(span.high), frame_.bottom, X(span.low));
  }

  void AppendReferenceLine(const Mark& mark) {
    AppendSegment(X(mark.x), frame_.top, X(mark.x), frame_.bottom);
    AppendSegment(frame_.left, Y(mark.y), frame_.right, Y(mark.y));
    const double low = std::max(x_.low(), y_.low());
    const double high = std::min(x_.high(), y_.high());
    if (std::isnan(mark.x) && std::isnan(mark.y) && low < high) {
      AppendPolyline({{low, low}, {high, high}});
    }
  }

  void DrawPoint(const Mark& mark) {
    const double x = X(mark.x);
    const double y = Y(mark.y);
    if (!std::isfinite(x + y)) return;
    body_ += std::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}")", x, y, mark.radius);
    body_ += mark.label.empty()
                 ? "/>"
                 : std::format("><title>{}</title></circle>", EscapeHtml(mark.label));
    occupied_boxes_.push_back({x - mark.radius, y - mark.radius, x + mark.radius, y + mark.radius});
    if (!mark.label.empty()) labelled_.push_back(&mark);
  }

  // Draws the label at the first corner of the point where it overlaps nothing, or omits it.
  void PlaceLabel(const Mark& mark) {
    const std::string text = TruncateText(mark.label, 24);
    const double width = GetTextWidth(text) * kCharacterWidth;
    const double gap = mark.radius + 1;
    for (const double top : {Y(mark.y) - gap - kLineHeight, Y(mark.y) + gap}) {
      for (const bool right : {true, false}) {
        const double left = right ? X(mark.x) + gap : X(mark.x) - gap - width;
        const PixelBox box{left, top, left + width, top + kLineHeight};
        if (box.left < frame_.left || box.right > width_ || box.top < 0 ||
            box.bottom > frame_.bottom ||
            std::ranges::any_of(occupied_boxes_,
                                [&](const PixelBox& item) { return item.Overlaps(box); })) {
          continue;
        }
        occupied_boxes_.push_back(box);
        DrawText(right ? box.left : box.right, box.bottom - 2, right ? "start" : "end", text,
                 R"(class="tag")");
        return;
      }
    }
  }

  double width_;
  double height_;
  AxisScale x_;
  AxisScale y_;
  PixelBox frame_{};
  std::string body_;
  std::string path_;
  // The bounding boxes that a label must not overlap.
  std::vector<PixelBox> occupied_boxes_;
  std::vector<const Mark*> labelled_;
};

}  // namespace

std::string DrawChart(const std::string& title, const Axis& x, const Axis& y, Chart::Shape shape,
                      const std::vector<Chart::Layer>& layers) {
  SvgCanvas canvas(x, y, shape, layers);
  for (const Chart::Layer& layer : layers) canvas.Draw(layer);
  return canvas.Finish(title);
}

std::string DrawLegendSwatch(const Chart::Layer& layer) {
  using enum Chart::Kind;
  const char* shape = R"(path d="M0 6H20")";
  if (layer.kind == kPoints) shape = R"(circle cx="10" cy="6" r="4")";
  if (layer.kind == kBand || layer.kind == kSpans) shape = R"(path d="M1 1H19V11H1Z")";
  if (layer.kind == kTicks) shape = R"(path d="M4 1V11M10 1V11M16 1V11")";
  return std::format(R"(<svg viewBox="0 0 20 12" aria-hidden="true"><{} {}/></svg>)", shape,
                     FormatPaintAttributes(layer));
}

}  // namespace kybern

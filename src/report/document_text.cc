#include <algorithm>
#include <utility>

#include "core/text.h"
#include "kybern/output.h"
#include "report/document.h"
#include "report/formatting.h"

namespace kybern {
namespace {

constexpr int kTerminalWidth = 96;
constexpr std::size_t kMaxTerminalRowCount = 24;

std::string WrapText(const std::string& text) {
  std::string lines;
  int column = 0;
  for (const std::string& word : Split(Printable(text), ' ')) {
    if (column > 0) {
      const bool fits = column + 1 + GetTextWidth(word) <= kTerminalWidth;
      lines += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    lines += word;
    column += GetTextWidth(word);
  }
  return lines + '\n';
}

std::string RenderTextBlock(const Document::Prose& prose) {
  return WrapText((prose.style == Document::Prose::kWarning ? "Warning: " : "") + prose.text);
}

std::string RenderTextBlock(const Document::Grid& grid) {
  const std::size_t shown = std::min(grid.rows.size(), kMaxTerminalRowCount);
  std::vector<Document::Row> rows(grid.rows.begin(), grid.rows.begin() + shown);
  if (!grid.header.empty()) rows.insert(rows.begin(), grid.header);
  std::vector<int> widths;
  for (Document::Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = TruncateText(Printable(row[i]), kTerminalWidth);
      widths[i] = std::max(widths[i], GetTextWidth(row[i]));
    }
  }
  std::string text;
  for (const Document::Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - GetTextWidth(row[i]), ' ');
      text += "  " + (i < grid.text_columns ? row[i] + padding : padding + row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  if (shown == grid.rows.size()) return text;
  return text + "  and " + FormatCount(grid.rows.size() - shown, "more row") + ": see --report\n";
}

std::string RenderTextBlock(const std::vector<Document::Figure>& figures) {
  Document::Grid grid{{}, {}, 3};
  for (const auto& [name, value, detail] : figures) grid.rows.push_back({name, value, detail});
  return RenderTextBlock(grid);
}

std::string RenderTextBlock(const Chart& /*chart*/) { return ""; }

}  // namespace

std::string Document::RenderText() const {
  std::string text = WrapText(title_);
  std::string heading;
  for (std::size_t i = 0; i < blocks_before_details_; ++i) {
    const std::string form =
        std::visit([](const auto& block) { return RenderTextBlock(block); }, blocks_[i]);
    const auto* prose = std::get_if<Prose>(&blocks_[i]);
    if (prose != nullptr && prose->style == Prose::kHeading) {
      heading = form;
    } else if (!form.empty()) {
      text += '\n' + std::exchange(heading, "") + form;
    }
  }
  return text;
}

}  // namespace kybern

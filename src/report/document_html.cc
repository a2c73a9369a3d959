#include <format>

#include "report/document.h"
#include "report/formatting.h"

namespace kybern {
namespace {

constexpr const char* kPageStyle = R"(
body { margin: 0; background: #fff; color: #1f2933; overflow-wrap: anywhere;
       font: 15px/1.5 system-ui, "Helvetica Neue", Arial, "Liberation Sans", sans-serif }
main { max-width: 940px; margin: 0 auto; padding: 32px 20px; display: grid; gap: 16px 20px;
       grid-template-columns: repeat(2, minmax(0, 1fr)) }
main > * { grid-column: 1 / -1; margin: 0 }
@media (min-width: 700px) { main > .half { grid-column: auto } }
h1 { font-size: 26px; line-height: 1.25 }
h2 { font-size: 19px; margin-top: 18px; padding-bottom: 4px; border-bottom: 1px solid #d5dae0 }
h3 { font-size: 15px; margin: 0 }
.note, figcaption, footer, small { color: #52606d; font-size: 13px }
footer { margin-top: 24px }
.warning { padding: 8px 12px; background: #fdf4e3; border-left: 4px solid #e69f00 }
.figures { display: flex; flex-wrap: wrap; gap: 12px }
.figures div { flex: 1 1 170px; padding: 12px 16px; background: #f3f5f8; border-radius: 6px }
.figures b { display: block; font-size: 26px; line-height: 1.3 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 22px 4px 0; text-align: left; vertical-align: top; overflow-wrap: normal;
         border-bottom: 1px solid #e8ebef }
th { border-color: #9aa5b1; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
figure { break-inside: avoid }
figure > svg { display: block; width: 100%; stroke-linejoin: round }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; font-size: 13px }
.legend svg { width: 20px; height: 12px; margin-right: 5px; vertical-align: -1px }
text { font: 12px Arial, "Liberation Sans", sans-serif; fill: #3e4c59 }
.tag { paint-order: stroke; stroke: #fff; stroke-width: 3px }
.grid { stroke: #e8ebef }
.axis { stroke: #9aa5b1 }
)";

std::string RenderHtmlBlock(const Document::Prose& prose) {
  const std::string text = EscapeHtml(prose.text);
  switch (prose.style) {
    case Document::Prose::kHeading:
      return "<h2>" + text + "</h2>\n";
    case Document::Prose::kNote:
      return "<p class=\"note\">" + text + "</p>\n";
    case Document::Prose::kWarning:
      return "<p class=\"warning\"><b>Warning:</b> " + text + "</p>\n";
    default:
      return "<p>" + text + "</p>\n";
  }
}

std::string RenderHtmlBlock(const std::vector<Document::Figure>& figures) {
  std::string html = "<div class=\"figures\">";
  for (const auto& [name, value, detail] : figures) {
    html += std::format("<div>{}<b>{}</b><small>{}</small></div>", EscapeHtml(name),
                        EscapeHtml(value), EscapeHtml(detail));
  }
  return html + "</div>\n";
}

std::string RenderHtmlBlock(const Document::Grid& grid) {
  std::string html = "<div class=\"table\"><table>\n";
  const auto add = [&](const Document::Row& row, const char* tag) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) {
      html += std::format("<{0}{1}>{2}</{0}>", tag,
                          i < grid.text_columns ? "" : " class=\"number\"", EscapeHtml(row[i]));
    }
    html += "</tr>\n";
  };
  if (!grid.header.empty()) add(grid.header, "th");
  for (const Document::Row& row : grid.rows) add(row, "td");
  return html + "</table></div>\n";
}

std::string RenderHtmlBlock(const Chart& chart) { return chart.RenderHtml(); }

}  // namespace

std::string Document::RenderHtml() const {
  std::string body;
  for (const Block& block : blocks_) {
    body += std::visit([](const auto& item) { return RenderHtmlBlock(item); }, block);
  }
  return std::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body><main>
<h1>{0}</h1>
{2}<footer>kybern {3}. Research software, not a medical device.</footer>
</main></body>
</html>
)",
                     EscapeHtml(title_), kPageStyle, body, KYBERN_VERSION);
}

}  // namespace kybern

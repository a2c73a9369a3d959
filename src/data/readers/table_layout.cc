#include "data/readers/table_layout.h"

#include <map>

#include "core/error.h"
#include "core/text.h"
#include "data/units.h"

namespace kybern {
namespace {

constexpr Index kLayoutBytes = 1 << 20;
constexpr Index kLayoutRows = 400;

struct LayoutRow {
  std::vector<std::string> cells;
  std::vector<CellValue::Kind> kinds;
  Index line = 0;
  Index begin = 0;
  Index end = 0;
  bool comment = false;

  CellValue::Kind GetKind(Index column) const {
    return column < std::ssize(kinds) ? kinds[column] : CellValue::kEmpty;
  }
  Index Count(CellValue::Kind kind) const { return std::ranges::count(kinds, kind); }
  Index CountFilled() const { return std::ssize(kinds) - Count(CellValue::kEmpty); }
};

// Parses the first kLayoutRows non-empty rows.
std::vector<LayoutRow> ParseLayoutRows(std::string_view text, Index offset, Dialect dialect) {
  std::vector<LayoutRow> rows;
  for (Index line = 1; offset < std::ssize(text) && std::ssize(rows) < kLayoutRows; ++line) {
    const std::string_view rest = text.substr(offset);
    std::string_view content = rest.substr(0, FindRowLength(rest, dialect));
    LayoutRow row;
    row.line = line;
    row.begin = offset;
    row.end = offset += std::ssize(content) + 1;
    // NumPy writes its header as a comment.
    row.comment = content.starts_with("# ");
    if (row.comment) content.remove_prefix(2);
    row.cells = SplitCells(content, dialect.separator);
    for (const std::string& cell : row.cells) row.kinds.push_back(InterpretCell(cell).kind);
    if (row.CountFilled() > 0) rows.push_back(std::move(row));
  }
  return rows;
}

// Titles and notes come first, so the second half of `rows` represents the data.
std::span<const LayoutRow> GetLaterRows(const std::vector<LayoutRow>& rows) {
  return std::span(rows).subspan(rows.size() / 2);
}

Index FindModalWidth(const std::vector<LayoutRow>& rows) {
  std::map<Index, Index> counts;
  Index modal_width = 0;
  for (const LayoutRow& row : GetLaterRows(rows)) {
    const Index count = ++counts[std::ssize(row.cells)];
    if (count > counts[modal_width]) modal_width = std::ssize(row.cells);
  }
  return modal_width;
}

bool SeparatesCells(const std::vector<LayoutRow>& rows, char separator) {
  const Index width = FindModalWidth(rows);
  if (width < 2) return false;
  if (separator == ' ') return rows.back().Count(CellValue::kNumber) > 0;
  if (separator != ',') return true;
  // One name over rows such as 1,5 is one column with decimal commas.
  return rows.front().Count(CellValue::kText) == 0 || width > 2 ||
         std::ranges::any_of(rows, [](const LayoutRow& row) {
           return row.cells.size() > 1 && row.Count(CellValue::kText) > 0;
         });
}

std::vector<Index> FindNumericColumns(const std::vector<LayoutRow>& rows) {
  std::vector<Index> columns;
  for (Index column = 0, width = FindModalWidth(rows); column < width; ++column) {
    Index numeric_majority = 0;
    for (const LayoutRow& row : GetLaterRows(rows)) {
      numeric_majority +=
          (row.GetKind(column) == CellValue::kNumber) - (row.GetKind(column) == CellValue::kText);
    }
    if (numeric_majority > 0) columns.push_back(column);
  }
  return columns;
}

bool IsUnitRow(const LayoutRow& row) {
  return row.Count(CellValue::kNumber) == 0 && std::ranges::any_of(row.cells, LooksLikeUnit);
}

// The header is the last row before the data that has text in every numeric column.
std::optional<Index> FindHeaderRow(const std::vector<LayoutRow>& rows) {
  const std::vector<Index> numeric = FindNumericColumns(rows);
  const auto count = [&](const LayoutRow& row, CellValue::Kind kind) {
    return std::ranges::count_if(numeric,
                                 [&](Index column) { return row.GetKind(column) == kind; });
  };
  const auto names_columns = [&](const LayoutRow& row) {
    // Data frames leave their index column unnamed.
    const bool unnamed_index = numeric.size() > 1 && numeric[0] == 0 && row.cells[0].empty();
    return count(row, CellValue::kText) + unnamed_index == std::ssize(numeric);
  };
  std::optional<Index> header;
  for (Index i = 0, data_rows = 0; i < std::ssize(rows) && !numeric.empty(); ++i) {
    if (names_columns(rows[i])) {
      const bool units = header == i - 1 && IsUnitRow(rows[i]) &&
                         rows[i].CountFilled() <= rows[i - 1].CountFilled();
      if (!header || rows[*header].comment || !(rows[i].comment || units)) header = i;
    } else if (count(rows[i], CellValue::kNumber) > 0 && count(rows[i], CellValue::kText) == 0) {
      if (header || ++data_rows == 3) break;
    }
  }
  if (header) return header;
  // Columns may be unnamed or named by numbers, and a table may hold no numbers at all.
  const Index width = FindModalWidth(rows);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (2 * rows[i].CountFilled() <= width && i + 1 < std::ssize(rows)) continue;
    if (numeric.empty() || count(rows[i], CellValue::kText) > 0) return i;
    break;
  }
  return rows.front().Count(CellValue::kText) > 0 && rows.front().Count(CellValue::kNumber) == 0
             ? std::optional<Index>(0)
             : std::nullopt;
}

void NameColumns(const std::vector<LayoutRow>& rows, TableLayout& layout) {
  Recording& header = layout.header;
  std::vector<std::string> names(FindModalWidth(rows));
  std::vector<std::string> units;
  if (const auto found = FindHeaderRow(rows)) {
    const bool has_units = *found + 1 < std::ssize(rows) && IsUnitRow(rows[*found + 1]) &&
                           !FindNumericColumns(rows).empty();
    const LayoutRow& last = rows[*found + has_units];
    names = rows[*found].cells;
    while (names.back().empty()) names.pop_back();
    if (has_units) units = last.cells;
    layout.data_offset = last.end;
    header.first_line = last.line + 1;
  } else {
    header.warnings.push_back(
        std::format("{}: there is no header, so the columns are called column1, column2 and so on.",
                    header.path));
    layout.data_offset = rows.front().begin;
    header.first_line = rows.front().line;
  }
  if (std::ssize(names) > kMaxChannelCount) {
    ThrowInputError(
        "{}, header: {} columns are more than the limit of {}. Write one sample per row.",
        header.path, names.size(), kMaxChannelCount);
  }
  units.resize(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    Channel& channel = header.channels.emplace_back();
    channel.name = names[i].empty() ? std::format("column{}", i + 1) : names[i];
    const NameAndUnit unit_cell = SplitUnit(units[i]);
    channel.unit = unit_cell.name.empty() ? unit_cell.unit : units[i];
    if (channel.unit.empty() || channel.unit == "-") channel.unit = SplitUnit(channel.name).unit;
  }
}

}  // namespace

TableLayout DetectLayout(const InputFile& file) {
  const std::string top = file.Read(0, kLayoutBytes);
  if (const auto zero = top.find('\0'); zero != std::string::npos) {
    ThrowInputError(
        "{}, byte {}: this is neither UTF-8 text nor EDF. Save it as CSV (UTF-8), EDF or BDF.",
        file.path(), zero);
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const Index start = top.starts_with(kByteOrderMark) ? std::ssize(kByteOrderMark) : 0;
  TableLayout layout;
  layout.dialect.newline = top.find('\n') == std::string::npos ? '\r' : '\n';
  std::vector<LayoutRow> rows;
  for (const char separator : {'\t', ';', ',', '|', ' ', '\0'}) {
    layout.dialect.separator = separator;
    rows = ParseLayoutRows(top, start, layout.dialect);
    if (rows.empty()) {
      ThrowInputError("{}, line 1: the file is empty. Give a table with a header and rows.",
                      file.path());
    }
    if (SeparatesCells(rows, separator)) break;
  }
  layout.header.path = file.path();
  if (layout.dialect.separator == '\t') layout.header.format = "TSV";
  if (rows.front().cells.front() == "ATF") layout.header.format = "ATF";
  NameColumns(rows, layout);
  layout.data_offset = std::min(layout.data_offset, file.size());
  return layout;
}

}  // namespace kybern

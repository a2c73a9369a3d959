#include "data/readers/table_cells.h"

#include <algorithm>

#include "core/text.h"

namespace kybern {
namespace {

constexpr auto kNoPosition = std::string_view::npos;
// In bytes. The limit avoids quadratic time on a long text with many spaces.
constexpr std::size_t kMaxGroupedNumberLength = 64;

std::size_t FindClosingQuote(std::string_view text, std::size_t opening) {
  auto quote = text.find('"', opening + 1);
  while (quote != kNoPosition && text.substr(quote + 1).starts_with('"')) {
    quote = text.find('"', quote + 2);
  }
  return quote;
}

// Whether `mark` separates groups of three digits, and occurs nowhere else.
bool GroupsThousands(std::string_view whole_part, char mark) {
  if (whole_part.starts_with('-') || whole_part.starts_with('+')) whole_part.remove_prefix(1);
  if (whole_part.size() < 5 || whole_part.size() % 4 == 0 || whole_part.front() == '0')
    return false;
  for (std::size_t i = 0; i < whole_part.size(); ++i) {
    const char character = whole_part[whole_part.size() - 1 - i];
    if (i % 4 == 3 ? character != mark : character < '0' || character > '9') return false;
  }
  return true;
}

std::optional<double> ParseWithDecimalMark(std::string_view cell, char decimal) {
  const char grouping = decimal == '.' ? ',' : '.';
  std::string plain(cell);
  for (const std::string_view space : {"\u00a0", "\u202f"}) {
    for (auto cursor = plain.find(space); cursor < kMaxGroupedNumberLength;
         cursor = plain.find(space, cursor))
      plain.replace(cursor, space.size(), 1, grouping);
  }
  if (plain.find(grouping) != kNoPosition) {
    const auto whole = std::min(plain.find(decimal), plain.size());
    if (plain.rfind(grouping) > whole || !GroupsThousands(plain.substr(0, whole), grouping))
      return std::nullopt;
    std::erase(plain, grouping);
  }
  std::ranges::replace(plain, ',', '.');
  constexpr std::string_view kMinusSign = "\u2212";
  if (plain.starts_with(kMinusSign)) plain.replace(0, kMinusSign.size(), "-");
  return ParseNumber(plain);
}

}  // namespace

std::size_t FindRowLength(std::string_view text, Dialect dialect) {
  auto end = text.find(dialect.newline);
  for (auto quote = text.substr(0, end).find('"'); quote != kNoPosition;
       quote = text.substr(0, end).find('"', quote + 1)) {
    const auto before = text.substr(0, quote).find_last_not_of(' ');
    const bool opens = before == kNoPosition || text[before] == dialect.separator ||
                       text[quote - 1] == dialect.separator;
    if (!opens) continue;
    quote = FindClosingQuote(text, quote);
    if (quote == kNoPosition) return kNoPosition;
    if (quote > end) end = text.find(dialect.newline, quote);
  }
  return end;
}

CellReader::CellReader(std::string_view row, char separator)
    : rest_(separator == ' ' ? Trim(row) : row), separator_(separator) {}

std::string_view CellReader::ReadCell() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  const auto closing = rest_.starts_with('"') ? FindClosingQuote(rest_, 0) : kNoPosition;
  const auto end = rest_.find(separator_, closing == kNoPosition ? 0 : closing);
  const std::string_view cell = Trim(rest_.substr(0, end));
  done_ = end == kNoPosition;
  rest_.remove_prefix(done_ ? rest_.size() : end + 1);
  if (closing == kNoPosition || closing + 1 != cell.size()) return cell;
  unquoted_.clear();
  for (std::size_t i = 1; i < closing; i += cell[i] == '"' ? 2 : 1) unquoted_ += cell[i];
  return Trim(unquoted_);
}

std::vector<std::string> SplitCells(std::string_view row, char separator) {
  std::vector<std::string> cells;
  for (CellReader reader(row, separator); !reader.done();) cells.emplace_back(reader.ReadCell());
  return cells;
}

CellValue InterpretCell(std::string_view cell, char decimal) {
  if (cell.empty()) return {CellValue::kEmpty};
  // If a number has both marks, the last one is the decimal mark.
  const auto last_mark = cell.find_last_of(".,");
  const char mark = last_mark == kNoPosition ? '.' : cell[last_mark];
  if (const auto number = ParseWithDecimalMark(cell, decimal != '\0' ? decimal : mark)) {
    if (decimal != '\0' || last_mark == kNoPosition) return {CellValue::kNumber, *number};
    return {CellValue::kNumber, *number, mark, GroupsThousands(cell, mark)};
  }
  const std::string lower = ToLowercase(cell);
  if (lower == "true" || lower == "false") return {CellValue::kNumber, lower == "true" ? 1.0 : 0.0};
  constexpr std::string_view kNotMeasured[] = {"na", "nan", "-nan", "n/a", "#n/a", "<na>", "null"};
  return {std::ranges::contains(kNotMeasured, lower) ? CellValue::kEmpty : CellValue::kText};
}

}  // namespace kybern

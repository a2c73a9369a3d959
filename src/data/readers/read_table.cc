// Reads a table in two passes: one finds chunks of whole rows, and the other parses the chunks in
// parallel, directly into columns of the final size.
#include <cmath>
#include <memory>
#include <ranges>
#include <unordered_map>

#include "core/error.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/identifier_pool.h"
#include "data/readers/number_parser.h"
#include "data/readers/read.h"
#include "data/readers/table_layout.h"

namespace kybern {
namespace {

// Also the limit on a row's length.
constexpr Index kTableChunkBytes = 1 << 20;
// The largest count of indices that a float represents exactly.
constexpr Index kMaxCategoryCount = 1 << 24;

// Per-chunk metadata of one column: non-numeric cells and decimal marks.
struct ColumnMetadata {
  std::vector<TextCell> text;
  bool has_number = false;
  std::optional<TextCell> comma;
  bool has_decimal_comma = false;
  std::optional<TextCell> point;
  // Only for Storage::kIdentifier. Until they are merged, the chunk's cells hold its own indices.
  std::unique_ptr<IdentifierPool> identifiers;
};

struct TableChunk {
  Index offset = 0;
  Index bytes = 0;
  Index first_row = 0;
  Index end_row = 0;
  std::vector<ColumnMetadata> metadata = {};
  std::vector<Index> blank_rows = {};
  std::vector<Index> short_rows = {};
};

void StoreCell(Channel& channel, Index row, double value) {
  if (!channel.values.empty()) channel.values[row] = static_cast<float>(value);
  if (!channel.precise.empty()) channel.precise[row] = value;
}

// Byte-sized partial counts let the compiler vectorize at full width.
Index CountByte(std::string_view text, char byte) {
  constexpr std::size_t kBlockSize = 240;
  Index total = 0;
  for (; text.size() >= kBlockSize; text.remove_prefix(kBlockSize)) {
    std::uint8_t count = 0;
    for (std::size_t i = 0; i < kBlockSize; ++i)
      count += static_cast<std::uint8_t>(text[i] == byte);
    total += count;
  }
  return total + std::ranges::count(text, byte);
}

// The destination of one column's values in one chunk. Any array may be null.
struct ColumnSink {
  float* values;
  double* precise;
  double* identifier_indices;
  ColumnMetadata* metadata;
};

class TableParser {
 public:
  TableParser(const InputFile& file, const ReadOptions& options)
      : file_(file),
        layout_(DetectLayout(file)),
        table_(layout_.header),
        storage_(options.select(table_)) {
    if (options.decimal == "point") decimal_ = '.';
    if (options.decimal == "comma") decimal_ = ',';
  }

  Recording Parse() && {
    FindChunks();
    const Index skipped = std::ranges::count(storage_, Storage::kNone);
    CheckValueCount(table_.path, static_cast<double>(row_count_) * (column_count() - skipped));
    ParallelFor(column_count(), [&](Index column) {
      const Storage storage = storage_[column];
      Channel& channel = table_.channels[column];
      if (storage == Storage::kValues || storage == Storage::kBoth)
        AllocateColumn(channel.values, row_count_);
      if (storage != Storage::kNone && storage != Storage::kValues)
        AllocateColumn(channel.precise, row_count_);
    });
    ParallelFor(std::ssize(chunks_), [&](Index i) { ParseChunk(chunks_[i]); });
    const bool commas = std::ranges::any_of(chunks_, [](const TableChunk& chunk) {
      return std::ranges::any_of(chunk.metadata, &ColumnMetadata::has_decimal_comma);
    });
    for (Index column = 0; column < column_count(); ++column) {
      if (storage_[column] == Storage::kIdentifier) {
        MergeIdentifiers(column);
      } else {
        MergeMetadata(column, commas);
      }
    }
    const std::vector<Index> dropped = FindRowsToDrop();
    CheckShortRows(dropped);
    DropRows(dropped);
    table_.header_only = std::ssize(dropped) == row_count_;
    return std::move(table_);
  }

 private:
  Index column_count() const { return std::ssize(storage_); }

  void FindChunks() {
    const Dialect dialect = layout_.dialect;
    for (Index offset = layout_.data_offset; offset < file_.size();) {
      const std::string block = file_.Read(offset, kTableChunkBytes);
      TableChunk chunk{offset, 0, row_count_};
      if (block.find('"') == std::string::npos) {
        chunk.bytes = static_cast<Index>(block.rfind(dialect.newline) + 1);
        row_count_ += CountByte(block, dialect.newline);
      } else {
        for (std::size_t length = 0;
             (length = FindRowLength(std::string_view(block).substr(chunk.bytes), dialect)) !=
             std::string::npos;
             ++row_count_) {
          chunk.bytes += static_cast<Index>(length) + 1;
        }
      }
      const std::string_view rest = std::string_view(block).substr(chunk.bytes);
      const bool last = offset + std::ssize(block) == file_.size();
      if (last ? FindRowLength(std::string(rest) + dialect.newline, dialect) == std::string::npos
               : chunk.bytes == 0) {
        ThrowInputError(
            "{}: the row does not end. Close its quotation mark, or export the file again.",
            table_.FormatLocation(row_count_));
      }
      if (last && !rest.empty()) {
        chunk.bytes = std::ssize(block);
        ++row_count_;
        ends_mid_line_ = true;
      }
      offset += chunk.bytes;
      chunks_.push_back(std::move(chunk));
    }
  }

  void ParseChunk(TableChunk& chunk) {
    const std::string block = file_.Read(chunk.offset, chunk.bytes, kBareNumberPadding);
    chunk.metadata.resize(column_count());
    std::vector<ColumnSink> sinks;
    for (const auto& [channel, metadata, storage] :
         std::views::zip(table_.channels, chunk.metadata, storage_)) {
      if (storage == Storage::kIdentifier) {
        metadata.identifiers = std::make_unique<IdentifierPool>();
        sinks.push_back({nullptr, nullptr, channel.precise.data(), &metadata});
      } else {
        sinks.push_back({channel.values.empty() ? nullptr : channel.values.data(),
                         channel.precise.empty() ? nullptr : channel.precise.data(), nullptr,
                         &metadata});
      }
    }
    Index row = chunk.first_row;
    for (std::string_view rest(block.data(), chunk.bytes); !rest.empty(); ++row) {
      if (row >= row_count_)
        ThrowInputError("{}: the file changed while it was read. Try again.", table_.path);
      std::size_t length = ParsePlainRow(rest, row, sinks);
      if (length == 0) {
        length = std::min(FindRowLength(rest, layout_.dialect), rest.size());
        ParseAnyRow(rest.substr(0, length), row, chunk);
      }
      rest.remove_prefix(std::min(length + 1, rest.size()));
    }
    chunk.end_row = row;
  }

  // The fast path, for a complete row whose selected cells are unquoted numbers or empty. Returns
  // the row's length, or zero if it needs ParseAnyRow.
  std::size_t ParsePlainRow(std::string_view text, Index row,
                            std::span<const ColumnSink> sinks) const {
    const auto [separator, newline] = layout_.dialect;
    if (decimal_ == ',' || separator == ' ' || text.front() == '#') return 0;
    const char* cursor = text.data();
    const char* const end = cursor + text.size();
    bool filled = false;
    for (const ColumnSink* sink = sinks.data();; ++sink, ++cursor) {
      const char* const start = cursor;
      if (sink->values == nullptr && sink->precise == nullptr) {
        while (cursor != end && *cursor != separator && *cursor != newline && *cursor != '"')
          ++cursor;
        if (sink->identifier_indices != nullptr && cursor != start) {
          if (cursor != end && *cursor == '"') return 0;
          sink->identifier_indices[row] =
              static_cast<double>(sink->metadata->identifiers->Intern({start, cursor}));
        }
      } else if (*cursor != separator && *cursor != newline && *cursor != '\r') {
        const BareNumber number = ParseBareNumber(cursor, end);
        cursor = number.end;
        if (cursor == nullptr || (*cursor != separator && *cursor != newline && *cursor != '\r'))
          return 0;
        if (sink->values != nullptr) sink->values[row] = static_cast<float>(number.value);
        if (sink->precise != nullptr) sink->precise[row] = number.value;
        sink->metadata->has_number = filled = true;
        if (number.has_point && !sink->metadata->point) [[unlikely]]
          sink->metadata->point = {row, std::string(start, cursor)};
      }
      if (sink == &sinks.back()) break;
      if (cursor == end || *cursor != separator) return 0;
    }
    if (*cursor == '\r' && newline != '\r') ++cursor;
    return filled && *cursor == newline ? cursor - text.data() : 0;
  }

  void ParseAnyRow(std::string_view text, Index row, TableChunk& chunk) {
    Index column = 0;
    bool blank = true;
    if (text.starts_with("# ")) text = {};
    for (CellReader reader(text, layout_.dialect.separator); !reader.done(); ++column) {
      const std::string_view cell = reader.ReadCell();
      if (cell.empty()) continue;
      blank = false;
      if (column >= column_count()) {
        ThrowInputError(
            "{}: the row has more cells than the header's {}. Name every column, and quote cells "
            "that hold the separator.",
            table_.FormatLocation(row), column_count());
      }
      if (storage_[column] != Storage::kNone) ParseCell(cell, row, column, chunk.metadata[column]);
    }
    if (blank) {
      chunk.blank_rows.push_back(row);
    } else if (column < column_count()) {
      chunk.short_rows.push_back(row);
    }
  }

  void ParseCell(std::string_view cell, Index row, Index column, ColumnMetadata& metadata) {
    Channel& channel = table_.channels[column];
    if (metadata.identifiers)
      return StoreCell(channel, row, static_cast<double>(metadata.identifiers->Intern(cell)));
    const CellValue value = InterpretCell(cell, decimal_);
    if (value.kind == CellValue::kEmpty) {
      if (!channel.values.empty()) channel.values[row] = kNotMeasured;
      return;
    }
    if (value.kind == CellValue::kText || std::abs(value.number) >= 3e38) {
      metadata.text.push_back({row, std::string(cell)});
      return;
    }
    StoreCell(channel, row, value.number);
    metadata.has_number = true;
    if (value.mark == '.' && !metadata.point) metadata.point = {row, std::string(cell)};
    if (value.mark != ',') return;
    if (!metadata.comma) metadata.comma = {row, std::string(cell)};
    metadata.has_decimal_comma |= !value.could_group || layout_.dialect.separator == ';';
  }

  void MergeIdentifiers(Index column) {
    Channel& channel = table_.channels[column];
    IdentifierPool merged;
    std::vector<std::vector<double>> merged_indices;
    for (const TableChunk& chunk : chunks_) {
      std::vector<double>& indices = merged_indices.emplace_back();
      for (const std::string& text : chunk.metadata[column].identifiers->texts()) {
        const std::string_view cell = Trim(text);
        indices.push_back(InterpretCell(cell).kind == CellValue::kEmpty
                              ? kMissing
                              : static_cast<double>(merged.Intern(NormalizeIdentifier(cell))));
      }
    }
    channel.categories.assign_range(merged.texts());
    ParallelFor(std::ssize(chunks_), [&](Index i) {
      for (Index row = chunks_[i].first_row; row < chunks_[i].end_row; ++row) {
        double& cell = channel.precise[row];
        if (!std::isnan(cell)) cell = merged_indices[i][static_cast<Index>(cell)];
      }
    });
  }

  void MergeMetadata(Index column, bool commas_elsewhere) {
    Channel& channel = table_.channels[column];
    ColumnMetadata all;
    for (TableChunk& chunk : chunks_) {
      ColumnMetadata metadata = std::move(chunk.metadata[column]);
      std::ranges::move(metadata.text, std::back_inserter(all.text));
      all.has_number |= metadata.has_number;
      if (!all.point) all.point = metadata.point;
      all.has_decimal_comma |= metadata.has_decimal_comma;
      if (!all.comma) all.comma = metadata.comma;
    }
    if (all.point || !all.has_decimal_comma) channel.ambiguous = all.comma;
    if (commas_elsewhere && all.point && InterpretCell(all.point->text).could_group)
      channel.ambiguous = all.point;
    if (all.has_number) {
      channel.non_numeric_cells = std::move(all.text);
      return;
    }
    std::unordered_map<std::string_view, Index> indices;
    for (const TextCell& cell : all.text) {
      const auto [entry, is_new] = indices.try_emplace(cell.text, std::ssize(channel.categories));
      if (is_new) channel.categories.push_back(cell.text);
      if (entry->second >= kMaxCategoryCount) {
        ThrowInputError("{}: '{}' has more than {} different texts. Write it as numbers.",
                        table_.FormatLocation(cell.row), channel.name, kMaxCategoryCount);
      }
      StoreCell(channel, cell.row, static_cast<double>(entry->second));
    }
  }

  // The concatenation of the `rows` of every chunk.
  std::vector<Index> CollectRows(std::vector<Index> TableChunk::* rows) const {
    return {std::from_range, chunks_ | std::views::transform(rows) | std::views::join};
  }

  // In a single-column table, an empty line between data rows is a missing sample and is retained.
  std::vector<Index> FindRowsToDrop() const {
    std::vector<Index> blank = CollectRows(&TableChunk::blank_rows);
    if (column_count() > 1) return blank;
    std::vector<Index> outer;
    for (Index i = 0; i < std::ssize(blank); ++i) {
      if (blank[i] == i || row_count_ - blank[i] == std::ssize(blank) - i)
        outer.push_back(blank[i]);
    }
    return outer;
  }

  // Some programs omit trailing empty cells, but then the last row is not the only short one.
  void CheckShortRows(const std::vector<Index>& dropped) {
    const std::vector<Index> rows = CollectRows(&TableChunk::short_rows);
    if (rows.empty()) return;
    Index last = row_count_ - 1;
    for (auto row = dropped.rbegin(); row != dropped.rend() && *row == last; ++row) --last;
    if (rows.back() == last && (rows.size() == 1 || ends_mid_line_)) {
      ThrowInputError(
          "{}: the last row has fewer cells than the header's {}, so the file seems cut off. "
          "Copy it again, or delete that line.",
          table_.FormatLocation(last), column_count());
    }
    table_.warnings.push_back(std::format(
        "{}: {} rows have fewer cells than the header. Their last cells count as empty.",
        table_.FormatLocation(rows.front()), rows.size()));
  }

  void DropRows(const std::vector<Index>& dropped) {
    if (dropped.empty()) return;
    const auto compact = [&](auto& values) {
      if (values.empty()) return;
      Index output_row = dropped.front();
      auto next = dropped.begin();
      for (Index row = output_row; row < row_count_; ++row) {
        const bool is_dropped = next != dropped.end() && *next == row;
        next += is_dropped;
        if (!is_dropped) values[output_row++] = values[row];
      }
      values.resize(output_row);
    };
    const auto renumber = [&](TextCell& cell) {
      cell.row -= std::ranges::lower_bound(dropped, cell.row) - dropped.begin();
    };
    for (Channel& channel : table_.channels) {
      compact(channel.values);
      compact(channel.precise);
      std::ranges::for_each(channel.non_numeric_cells, renumber);
      if (channel.ambiguous) renumber(*channel.ambiguous);
    }
    for (Index i = 0; i < std::ssize(dropped); ++i) table_.skipped_before.push_back(dropped[i] - i);
  }

  const InputFile& file_;
  TableLayout layout_;
  Recording table_;
  std::vector<Storage> storage_;
  char decimal_ = '\0';
  std::vector<TableChunk> chunks_;
  Index row_count_ = 0;
  bool ends_mid_line_ = false;
};

}  // namespace

Recording ReadDelimited(const InputFile& file, const ReadOptions& options) {
  return TableParser(file, options).Parse();
}

}  // namespace kybern

// A command's output, which renders as terminal text or as HTML. Every string is plain text that
// the renderers escape, so it may contain user-supplied names.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "report/chart.h"

namespace kybern {

class Document {
 public:
  struct Prose {
    enum Style { kHeading, kParagraph, kNote, kWarning } style;
    std::string text;
  };
  struct Figure {
    std::string name;
    std::string value;
    std::string detail = {};
  };
  using Row = std::vector<std::string>;
  struct Grid {
    // Empty for a list of names and values.
    Row header;
    std::vector<Row> rows;
    // The number of leading, left-aligned columns. The others hold numbers and are right-aligned.
    std::size_t text_columns = 1;
  };
  using Block = std::variant<Prose, std::vector<Figure>, Grid, Chart>;

  explicit Document(std::string title) : title_(std::move(title)) {}

  // The terminal leaves out a heading with only charts under it.
  void AddHeading(std::string text) { Add(Prose{Prose::kHeading, std::move(text)}); }
  void AddParagraph(std::string text) { Add(Prose{Prose::kParagraph, std::move(text)}); }
  void AddNote(std::string text) { Add(Prose{Prose::kNote, std::move(text)}); }
  void AddWarning(std::string text) { Add(Prose{Prose::kWarning, std::move(text)}); }
  // Adds the headline numbers.
  void AddFigures(std::vector<Figure> figures) { Add(std::move(figures)); }
  // Adds nothing if `rows` is empty.
  void AddTable(Row header, std::vector<Row> rows, std::size_t text_columns = 1) {
    if (!rows.empty()) Add(Grid{std::move(header), std::move(rows), text_columns});
  }
  // Adds a table of (name, value) pairs.
  void AddFacts(std::vector<Row> facts) { AddTable({}, std::move(facts), 2); }
  void AddChart(Chart chart) { Add(std::move(chart)); }
  // Blocks added after this call appear only in the HTML.
  void BeginDetails() { in_details_ = true; }

  std::string RenderText() const;
  // Returns one page with no script and no external resource.
  std::string RenderHtml() const;

 private:
  void Add(Block block) {
    blocks_.push_back(std::move(block));
    if (!in_details_) blocks_before_details_ = blocks_.size();
  }

  std::string title_;
  std::vector<Block> blocks_;
  std::size_t blocks_before_details_ = 0;
  bool in_details_ = false;
};

}  // namespace kybern

#include "control/transport/csv_transport.h"

#include <sys/stat.h>
#include <unistd.h>

#include <iostream>

#include "control/session.h"
#include "control/transport/lines.h"
#include "control/transport/signal_columns.h"
#include "core/error.h"
#include "core/serial.h"
#include "core/text.h"
#include "data/assembly/clock_reading.h"
#include "data/readers/table_cells.h"

namespace kybern {
namespace {

bool IsStandardInputAFile() {
  struct stat status{};
  return fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

class CsvTransport : public Transport {
 public:
  CsvTransport(const LearnedPolicy& policy, std::istream* in, std::ostream& out, bool is_live)
      : policy_(policy), lines_(in), out_(out), is_live_(is_live) {}

  ReadStatus Read(SampleRow& row) override {
    const ReadStatus status = lines_.Read(text_);
    if (status == ReadStatus::kEnd && !columns_)
      ThrowInputError("standard input: it is empty. Send a CSV header, then a row per sample.");
    if (status != ReadStatus::kRow) return status;
    ++line_;
    if (!columns_) {
      ParseHeader(Trim(text_));
      return ReadStatus::kTimeout;
    }
    if (text_.empty()) return ReadStatus::kNewEpisode;
    CellReader reader(text_, separator_);
    // The absent cells of a short row are missing values.
    for (std::string& cell : cells_) cell = reader.done() ? std::string_view() : reader.ReadCell();
    // A surplus cell shifts the columns, and a row with no newline may be cut inside a number.
    bool is_malformed = is_live_ && lines_.is_unterminated();
    while (!reader.done()) is_malformed |= !reader.ReadCell().empty();
    if (is_malformed) std::ranges::fill(cells_, "");
    columns_->Read([this](Index column,
                          const ActionSpec* action) { return ParseCell(cells_[column], action); },
                   row);
    if (const auto index = columns_->time_index(); index && std::isnan(row.time_s)) {
      row.time_s = ParseClockSeconds(cells_[*index], policy_.load_config.description.date_order)
                       .value_or(kMissing);
    }
    return ReadStatus::kRow;
  }

  bool HasBacklog(Index rows) override { return lines_.HasBacklog(rows); }
  void Send(const std::string& line) override { SendLine(line, out_); }
  void SendBeforeExit(const std::string& line) noexcept override {
    if (&out_ == &std::cout) std::ignore = write(STDOUT_FILENO, line.data(), line.size());
  }
  bool is_live() const override { return is_live_; }
  std::string FormatLocation() const override {
    return std::format("standard input, line {}", line_);
  }
  bool reports_delivery() const override { return columns_ && columns_->reports_delivery(); }

 private:
  void ParseHeader(std::string_view header) {
    if (header.starts_with("\xEF\xBB\xBF")) header.remove_prefix(3);
    if (const auto at = header.find_first_of(",\t;"); at != std::string_view::npos)
      separator_ = header[at];
    cells_ = SplitCells(header, separator_);
    columns_.emplace(cells_, FormatLocation(), policy_.schema(), policy_.load_config.description);
  }

  const LearnedPolicy& policy_;
  LineReader lines_;
  std::ostream& out_;
  bool is_live_;
  Index line_ = 0;
  char separator_ = ',';
  std::optional<SignalColumns> columns_;
  std::string text_;
  std::vector<std::string> cells_;
};

}  // namespace

std::unique_ptr<Transport> OpenCsvTransport(const LearnedPolicy& policy, std::istream* in,
                                            std::ostream& out, bool is_batch) {
  return std::make_unique<CsvTransport>(policy, in, out, !is_batch && !IsStandardInputAFile());
}

Json RunControlStream(ControlLoop& loop, std::istream& in, std::ostream& out,
                      const Context& context) {
  ControlOptions options;
  options.pace = "batch";
  return RunSession(loop, *OpenCsvTransport(loop.policy(), &in, out), options, context);
}

}  // namespace kybern

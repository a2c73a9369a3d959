#include "reproductions/simulation_log.h"

#include <array>
#include <charconv>
#include <cmath>
#include <istream>
#include <ranges>

#include "data/write_table.h"
#include "evaluation/logs.h"

namespace kybern {
namespace {

// The columns `individual`, `episode` and `time` come first, and are doubles. The rest are floats.
constexpr Index kTimeColumnIndex = 2;

// The value of `cell` if it is the shortest representation of a `Number`, and otherwise NaN.
template <class Number>
double ParseShortestNumber(std::string_view cell) {
  Number value = 0;
  std::from_chars(cell.data(), cell.data() + cell.size(), value);
  std::array<char, 32> digits{};
  const auto written = std::to_chars(digits.data(), digits.data() + digits.size(), value);
  return cell == std::string_view(digits.data(), written.ptr) ? value : kMissing;
}

bool HasSimulatedRows(std::istream& file, Index column_count, double rate_hz) {
  Index episode_row_index = 0;
  for (std::string line; std::getline(file, line); ++episode_row_index) {
    Index column_index = 0;
    for (const auto part : std::views::split(line, ',')) {
      const std::string_view cell(part);
      const bool is_key = column_index <= kTimeColumnIndex;
      const double value =
          is_key ? ParseShortestNumber<double>(cell) : ParseShortestNumber<float>(cell);
      if (std::isnan(value) && (is_key || !cell.empty())) return false;
      if (column_index++ != kTimeColumnIndex) continue;
      if (value == 0) episode_row_index = 0;
      if (std::abs(value * rate_hz - static_cast<double>(episode_row_index)) > 1e-4) return false;
    }
    if (column_index != column_count) return false;
  }
  return !file.bad();
}

}  // namespace

bool IsSimulationLog(std::istream& file) {
  for (const SimulatorEntry& entry : ListSimulators()) {
    const auto simulator = entry.make({entry.name});
    const Recording empty_log = TabulateTrajectories(*simulator, {}, {});
    const std::string expected_header = FormatCsv(empty_log);
    std::string header(expected_header.size(), '\0');
    file.clear();
    if (file.seekg(0).read(header.data(), std::ssize(header)) && header == expected_header)
      return HasSimulatedRows(file, std::ssize(empty_log.channels), simulator->schema.rate_hz);
  }
  return false;
}

}  // namespace kybern

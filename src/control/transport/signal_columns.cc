#include "control/transport/signal_columns.h"

#include "core/error.h"
#include "core/text.h"
#include "data/recording.h"
#include "data/units.h"

namespace kybern {
namespace {

// Lab Streaming Layer's conventions spell units out.
std::string GetUnitSymbol(std::string_view unit) {
  constexpr std::pair<std::string_view, const char*> kUnitNames[] = {
      {"volt", "V"}, {"millivolt", "mV"}, {"microvolt", "uV"}, {"nanovolt", "nV"}};
  std::string word = ToLowercase(unit);
  if (word.ends_with('s')) word.pop_back();
  for (const auto& [unit_name, symbol] : kUnitNames) {
    if (word == unit_name) return symbol;
  }
  return std::string(unit);
}

double GetUnitGain(std::string_view unit, const std::string& header, const std::string& location) {
  const std::string_view declared_unit = SplitUnit(header).unit;
  if (unit.empty() || declared_unit.empty()) return 1;
  const auto gain = GetUnitFactor(GetUnitSymbol(declared_unit), GetUnitSymbol(unit));
  if (!gain) {
    ThrowInputError(
        "{}: `{}` cannot be converted to {}, which the policy reads. Send it in that unit.",
        location, header, unit);
  }
  return *gain;
}

}  // namespace

std::vector<Quantity> GetSampleColumns(const Schema& schema) {
  std::vector<Quantity> columns = schema.observations;
  columns.insert(columns.end(), schema.inputs.begin(), schema.inputs.end());
  columns.insert(columns.end(), schema.covariates.begin(), schema.covariates.end());
  return columns;
}

std::string FormatHeader(const std::string& name, const std::string& unit) {
  return unit.empty() || !SplitUnit(name).unit.empty() ? name : std::format("{} ({})", name, unit);
}

SignalColumns::SignalColumns(const std::vector<std::string>& headers, const std::string& location,
                             const Schema& schema, const Description& description)
    : schema_(schema) {
  Recording stream;
  stream.path = location;
  for (const std::string& header : headers) stream.channels.emplace_back().name = header;
  const auto find = [&](const std::string& name, std::string_view unit) {
    const Channel* channel = stream.Find(name);
    if (channel == nullptr && SplitUnit(name).unit == unit)
      channel = stream.Find(SplitUnit(name).name);
    return channel == nullptr ? Column()
                              : Column{channel - stream.channels.data(),
                                       GetUnitGain(unit, channel->name, location)};
  };
  for (const Quantity& quantity : GetSampleColumns(schema)) {
    Column& column = sample_.emplace_back(find(quantity.name, quantity.unit));
    if (column.index == kAbsent) {
      ThrowInputError(
          "{}: the header has no column `{}`, which the policy reads. It has: {}. Send it under "
          "that name.",
          location, quantity.name, FormatNameList(headers));
    }
    column.offset = quantity.offset;
    for (const std::string& entry : description.missing) {
      const auto equals = entry.rfind('=');
      if (ToLowercase(entry.substr(0, equals)) == ToLowercase(quantity.name))
        column.missing_codes.push_back(ParseNumber(entry.substr(equals + 1)).value_or(kMissing));
    }
  }
  for (const std::string& name :
       std::array<std::string, 5>{"time", description.time, "time_s", "timestamp", "time_ms"}) {
    const Channel* time = stream.Find(name);
    if (time_.index != kAbsent || time == nullptr) continue;
    time_ = {
        time - stream.channels.data(),
        name.ends_with("_ms") ? 1e-3 : GetUnitFactor(SplitUnit(time->name).unit, "s").value_or(1)};
  }
  for (const ActionSpec& action : schema.actions)
    delivered_.push_back(find("delivered_" + action.name, action.unit));
  if (delivered_.size() == 1 && !reports_delivery())
    delivered_.front() = find("delivered", schema.actions.front().unit);
}

void SignalColumns::Read(const std::function<double(Index, const ActionSpec*)>& value,
                         SampleRow& row) const {
  const auto read = [&](const Column& column, const ActionSpec* action = nullptr) -> double {
    if (column.index == kAbsent) return kMissing;
    const double number = value(column.index, action);
    if (std::ranges::contains(column.missing_codes, number)) return kMissing;
    return column.gain * number - column.offset;
  };
  row.time_s = read(time_);
  row.sample.resize(sample_.size());
  row.delivered.resize(delivered_.size());
  for (std::size_t i = 0; i < sample_.size(); ++i) row.sample[i] = read(sample_[i]);
  for (std::size_t i = 0; i < delivered_.size(); ++i)
    row.delivered[i] = read(delivered_[i], &schema_.actions[i]);
}

bool SignalColumns::reports_delivery() const {
  return std::ranges::any_of(delivered_,
                             [](const Column& column) { return column.index != kAbsent; });
}

}  // namespace kybern

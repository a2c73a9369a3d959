#pragma once

#include <optional>
#include <string_view>

namespace kybern {

struct NameAndUnit {
  std::string_view name;
  std::string_view unit;
};

// Splits "field (mV)" or "field [mV]" into name and unit. Without brackets the unit is empty.
NameAndUnit SplitUnit(std::string_view header);
bool LooksLikeUnit(std::string_view text);
// A mass, volume or count that can be given as a dose: mg, mL, U or mg/kg.
bool IsAmountUnit(std::string_view unit);
// A quantity per unit time: mL/h or ug/kg/min.
bool IsRateUnit(std::string_view unit);
// The factor that converts `from` to `to`, or nullopt if their dimensions differ.
std::optional<double> GetUnitFactor(std::string_view from, std::string_view to);

}  // namespace kybern

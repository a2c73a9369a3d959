// Formatting of values and text for reports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/json.h"

namespace kybern {

// NaN for null, which is what NaN becomes in a stored report.
double ToDouble(const Json& value);
std::vector<double> ToDoubles(const Json& values);

// Prints three significant digits, or all integer digits if there are more. NaN is "n/a".
std::string FormatNumber(double value, std::string_view unit = "");
std::string FormatPercent(double fraction);
// Prints a string unchanged, a number with six significant digits, and an array joined by commas.
std::string FormatJson(const Json& value);
// "1 episode", "2 episodes".
std::string FormatCount(long long count, std::string_view noun);
// "field (mV)", or the name alone if there is no unit.
std::string FormatWithUnit(const std::string& name, const std::string& unit);

// Escapes `text` for the content of an HTML or SVG element, or for a quoted attribute.
std::string EscapeHtml(std::string_view text);
// Returns the number of UTF-8 code points.
int GetTextWidth(std::string_view text);
// Truncates `text` to `width` code points, ending in an ellipsis if it was longer.
std::string TruncateText(std::string_view text, int width);

}  // namespace kybern

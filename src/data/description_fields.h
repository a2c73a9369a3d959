// The fields of a Description: which are stored, their syntax, and how overrides are merged.
#pragma once

#include <limits>
#include <string_view>
#include <utility>

#include "data/assembly/load.h"

namespace kybern {

inline constexpr std::pair<const char*, std::vector<std::string> Description::*>
    kDescriptionLists[] = {
        {"observe", &Description::observe}, {"action", &Description::action},
        {"input", &Description::input},     {"covariate", &Description::covariate},
        {"angle", &Description::angle},     {"label", &Description::label},
        {"events", &Description::events},   {"missing", &Description::missing}};
inline constexpr std::pair<const char*, std::string Description::*> kDescriptionTexts[] = {
    {"labelled", &Description::labelled},
    {"individual", &Description::individual},
    {"individual_from", &Description::individual_from},
    {"episode", &Description::episode},
    {"time", &Description::time},
    {"action_timing", &Description::action_timing},
    {"decimal", &Description::decimal},
    {"date_order", &Description::date_order}};
inline constexpr std::pair<const char*, std::optional<double> Description::*>
    kDescriptionNumbers[] = {{"rate_hz", &Description::rate_hz},
                             {"step_s", &Description::step_s},
                             {"max_gap_s", &Description::max_gap_s},
                             {"blank_s", &Description::blank_s}};

// The half-open interval [begin, end).
struct Interval {
  double begin = -std::numeric_limits<double>::infinity();
  double end = std::numeric_limits<double>::infinity();
};

// Parses "A:B". Either bound may be omitted, and `text` may be empty.
Interval ParseInterval(std::string_view text, std::string_view flag);

// The rule that aggregates the rows of a step into one value.
enum class Combine { kDefault, kSum, kHold, kMean };

// An entry of --action, --input or --label: NAME[=TEXT[..END]] or NAME[:sum|hold|mean].
struct Selector {
  std::string name;
  std::string text;
  std::string end_text;
  Combine combine = Combine::kDefault;
};

Selector ParseSelector(std::string_view entry);

// The number of samples that are blanked after a pulse.
Index CountBlankedSamples(const Description& description, const Schema& schema);

// Throws InputError for values that are invalid for any file.
void CheckDescription(const Description& description);

// Fills the empty fields of `given` from the model's description, for the files at `paths`. The
// time, individual and episode columns and the rate depend on the file, and are not inherited.
Description MergeStoredDescription(Description given, const ExpectedSchema& expected,
                                   const std::vector<std::string>& paths);

}  // namespace kybern

#include "data/assembly/columns.h"

#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/sentinel.h"
#include "data/assembly/value_offset.h"
#include "data/units.h"

namespace kybern {
namespace {

constexpr std::size_t kMaxNumericLevelCount = 10;
constexpr std::size_t kMaxNamedLevelCount = 64;
// The maximum distance of an analog trigger line from its integer levels, in a signal or a table.
constexpr double kSignalLevelTolerance = 0.05;
constexpr double kTableLevelTolerance = 1e-3;
constexpr double kMaxLevelTolerance = 0.2;

// Replaces each category by `get_number(category, first_row)`.
template <class GetNumber>
void EncodeCategories(Channel& channel, const GetNumber& get_number) {
  std::vector<std::optional<float>> numbers(channel.categories.size());
  channel.values.resize(channel.size());
  for (Index row = 0; row < channel.size(); ++row) {
    const double category = channel.At(row);
    if (std::isnan(category)) {
      if (!IsNotMeasured(channel.values[row])) channel.values[row] = kMissing;
      continue;
    }
    std::optional<float>& number = numbers[static_cast<Index>(category)];
    if (!number) number = get_number(channel.categories[static_cast<Index>(category)], row);
    channel.values[row] = *number;
  }
  channel.categories.clear();
  if (!channel.precise.empty()) channel.precise.assign_range(channel.values);
}

[[noreturn]] void ThrowNonNumericCell(const Recording& recording, const Channel& channel,
                                      const TextCell& cell) {
  ThrowInputError(
      "{0}: '{1:.60}' in column '{2}' is not a number. Correct or empty the cell or, if it means "
      "not measured, give --missing '{2}={1:.60}'.",
      recording.FormatLocation(cell.row), cell.text, channel.name);
}

void MaskCode(Channel& channel, const std::string& code) {
  for (const TextCell& cell : channel.non_numeric_cells) {
    if (cell.text == code && !channel.values.empty()) channel.values[cell.row] = kNotMeasured;
  }
  std::erase_if(channel.non_numeric_cells, [&](const TextCell& cell) { return cell.text == code; });
  double masked = ParseNumber(code).value_or(kMissing);
  if (!channel.categories.empty())
    masked = static_cast<double>(std::ranges::find(channel.categories, code) -
                                 channel.categories.begin());
  std::ranges::replace(channel.values, static_cast<float>(masked), kNotMeasured);
  std::ranges::replace(channel.precise, masked, kMissing);
}

// The off level comes first and the others follow alphabetically, independent of the row order.
std::vector<std::string> CollectLevelNames(const std::vector<Recording>& recordings,
                                           const std::string& name) {
  std::map<std::pair<bool, std::string>, std::string> ordered;
  for (const auto& [recording, channel] : FindChannels(recordings, name)) {
    if (channel.categories.empty()) continue;
    std::vector<bool> used(channel.categories.size());
    for (Index row = 0; row < channel.size(); ++row) {
      if (!std::isnan(channel.At(row))) used[static_cast<Index>(channel.At(row))] = true;
    }
    for (const auto& [category, is_used] : std::views::zip(channel.categories, used)) {
      if (!is_used) continue;
      const std::string lower = ToLowercase(category);
      std::string& spelling =
          ordered.try_emplace({!IsOffName(lower), lower}, category).first->second;
      spelling = std::min(spelling, category);
    }
    if (ordered.size() > kMaxNamedLevelCount) {
      ThrowInputError("{}: column '{}' names more than {} actions. Write doses as plain numbers.",
                      recording.path, name, kMaxNamedLevelCount);
    }
  }
  return {std::from_range, ordered | std::views::values};
}

void EncodeNamedLevels(const Recording& recording, Channel& channel, const ActionSpec& action) {
  EncodeCategories(channel, [&](const std::string& category, Index row) {
    const auto level = std::ranges::find(action.level_names, ToLowercase(category), ToLowercase);
    if (level == action.level_names.end()) {
      ThrowInputError(
          "{}: the model has no action '{}'. Use one of {}, or fit again with this file.",
          recording.FormatLocation(row), category, FormatNameList(action.level_names));
    }
    return action.levels[level - action.level_names.begin()];
  });
}

void CheckLevels(const Recording& recording, const Channel& channel,
                 const std::vector<float>& levels, std::string_view remedy) {
  const auto other = std::ranges::find_if(channel.values, [&](float value) {
    return !std::isnan(value) && !std::ranges::contains(levels, value);
  });
  if (other == channel.values.end()) return;
  ThrowInputError("{}: '{}' is {}, but may only be {}. {}",
                  recording.FormatLocation(other - channel.values.begin()), channel.name, *other,
                  Join(levels, " or "), remedy);
}

// Calibration moves the levels of a trigger line off integers: in an EDF signal from -5 to 5 V, 0
// is 0.00008. Rounds column `name` if all its values are that close to a few integers. Unless
// `is_known_discrete`, these must include 0 and another.
void RoundToIntegerLevels(std::vector<Recording>& recordings, const std::string& name,
                          bool is_known_discrete) {
  std::vector<float> levels;
  for (const auto& [recording, channel] : FindChannels(recordings, name)) {
    const bool is_signal = channel.rate_hz > 0;
    const double tolerance =
        is_signal ? std::clamp(1.01 * channel.resolution, kSignalLevelTolerance, kMaxLevelTolerance)
                  : kTableLevelTolerance;
    float previous = kMissing;
    for (const float value : channel.values) {
      if (std::isnan(value) || std::exchange(previous, value) == value) continue;
      const float level = std::round(value);
      // A table with an exact zero has no calibration error, so its small values are real.
      if (std::abs(value - level) > tolerance || (value == 0 && !is_signal)) return;
      if (!std::ranges::contains(levels, level)) levels.push_back(level);
      if (levels.size() > kMaxNumericLevelCount) return;
    }
  }
  if (!is_known_discrete && (levels.size() < 2 || !std::ranges::contains(levels, 0.0F))) return;
  for (const auto& [recording, channel] : FindChannels(recordings, name)) {
    for (float& value : channel.values) {
      if (!std::isnan(value)) value = std::round(value) + 0.0F;  // Never a negative zero.
    }
  }
}

// If a sampled signal is mostly within one quantization step of zero, sets that baseline to zero.
void ZeroBaseline(Channel& channel) {
  if (channel.resolution == 0) return;
  const auto is_baseline = [limit = static_cast<float>(0.75 * channel.resolution)](float value) {
    return std::abs(value) < limit;
  };
  if (2 * std::ranges::count_if(channel.values, is_baseline) > channel.size())
    std::ranges::replace_if(channel.values, is_baseline, 0.0F);
}

}  // namespace

bool IsOffName(std::string_view lower) {
  return lower == "none" || lower == "off" || lower == "no" || lower == "n" || lower == "rest";
}

void RequireNumbers(const Recording& recording, Channel& channel) {
  if (!channel.non_numeric_cells.empty())
    ThrowNonNumericCell(recording, channel, channel.non_numeric_cells.front());
  if (channel.ambiguous) {
    ThrowInputError(
        "{}: the separator in '{}' (column '{}') could mark decimals or thousands. Give --decimal "
        "comma or --decimal point.",
        recording.FormatLocation(channel.ambiguous->row), channel.ambiguous->text, channel.name);
  }
  if (channel.categories.empty()) return;
  EncodeCategories(channel, [&](const std::string& category, Index row) {
    const std::string lower = ToLowercase(category);
    if (lower == "yes" || lower == "y" || lower == "on") return 1.0F;
    if (!IsOffName(lower)) ThrowNonNumericCell(recording, channel, {row, category});
    return 0.0F;
  });
}

void MaskMissingCodes(std::vector<Recording>& recordings, const ColumnRoles& roles) {
  for (const std::string& entry : roles.description.missing) {
    const auto equals = entry.find('=');
    const std::string name = entry.substr(0, equals);
    auto matches = FindChannels(recordings, name);
    if (matches.empty() && !roles.expected)
      recordings.front().ThrowMissingChannel(name, "--missing");
    for (const auto& [recording, channel] : matches) MaskCode(channel, entry.substr(equals + 1));
  }
}

Quantity PrepareQuantity(std::vector<Recording>& recordings, const std::string& name,
                         std::string_view flag, const std::string& expected_unit) {
  Quantity quantity{name, expected_unit};
  auto matches = FindChannels(recordings, name);
  if (matches.empty()) recordings.front().ThrowMissingChannel(name, flag);
  for (const auto& [recording, channel] : matches) {
    RequireNumbers(recording, channel);
    if (channel.values.empty()) channel.values.assign_range(channel.precise);
    // A reward of -999 is a valid penalty, not a sentinel.
    if (name != "reward")
      RejectSentinelValues(recording, channel, name, flag == "--action" || flag == "--input");
    if (quantity.unit.empty()) quantity.unit = channel.unit;
    if (channel.unit.empty() || channel.unit == quantity.unit) continue;
    const auto factor = GetUnitFactor(channel.unit, quantity.unit);
    if (!factor) {
      ThrowInputError(
          "{}, header: '{}' is in {} here but in {} elsewhere. Convert the files to one unit.",
          recording.path, name, channel.unit, quantity.unit);
    }
    for (float& value : channel.values) value = static_cast<float>(value * *factor);
    for (double& value : channel.precise) value *= *factor;
    channel.resolution *= *factor;
    channel.unit = quantity.unit;
  }
  return quantity;
}

const Channel* FindSelectedColumn(const Recording& recording, const Selector& selector) {
  return selector.text.empty() ? recording.Find(selector.name) : nullptr;
}

bool ContainsZero(const std::vector<Recording>& recordings, const Selector& selector) {
  return std::ranges::any_of(recordings, [&](const Recording& recording) {
    const Channel* channel = FindSelectedColumn(recording, selector);
    return channel && std::ranges::contains(channel->values, 0.0F);
  });
}

void ResolveNotMeasuredCells(std::vector<Recording>& recordings, const Selector& selector) {
  if (!selector.text.empty()) return;
  Index value_count = 0;
  Index not_measured_count = 0;
  for (const auto& [recording, channel] : FindChannels(recordings, selector.name)) {
    for (const float value : channel.values) {
      if (value == 0 || (std::isnan(value) && !IsNotMeasured(value))) return;
      ++(std::isnan(value) ? not_measured_count : value_count);
    }
  }
  if (value_count == 0 || not_measured_count <= value_count) return;
  for (const auto& [recording, channel] : FindChannels(recordings, selector.name))
    std::ranges::replace_if(channel.values, IsNotMeasured, kMissing);
}

void PrepareBinaryColumn(std::vector<Recording>& recordings, const Selector& selector) {
  if (!selector.text.empty()) return;
  RoundToIntegerLevels(recordings, selector.name, true);
  for (const auto& [recording, channel] : FindChannels(recordings, selector.name)) {
    RequireNumbers(recording, channel);
    CheckLevels(recording, channel, {0, 1}, "Write 0 or 1, or leave the cell empty.");
  }
}

ActionSpec PrepareAction(std::vector<Recording>& recordings, const Selector& selector,
                         const ActionSpec* expected) {
  ActionSpec action = expected ? *expected : ActionSpec();
  action.name = selector.name;
  if (!expected) {
    action.level_names = CollectLevelNames(recordings, selector.name);
    for (Index i = 0; i < std::ssize(action.level_names); ++i) action.levels.push_back(i);
  }
  const bool has_names = !action.level_names.empty();
  const bool stays_on_levels =
      selector.combine == Combine::kDefault || selector.combine == Combine::kHold;
  if (has_names && !stays_on_levels) {
    ThrowInputError("'{}' holds names, which cannot be summed or averaged. Give --action {}:hold.",
                    action.name, action.name);
  }
  auto matches = FindChannels(recordings, selector.name);
  for (const auto& [recording, channel] : matches) {
    if (has_names && !channel.categories.empty()) EncodeNamedLevels(recording, channel, action);
  }
  action.unit = PrepareQuantity(recordings, selector.name, "--action", action.unit).unit;
  if (const double offset = expected ? 0 : ChooseOffset(recordings, selector.name); offset != 0) {
    ThrowInputError(
        "{}: the action '{}' changes too little around {} for float32 to resolve. Subtract that "
        "offset in the files.",
        recordings.front().path, action.name, offset);
  }
  if (!has_names && (!expected || expected->discrete()))
    RoundToIntegerLevels(recordings, selector.name, expected != nullptr);
  for (const auto& [recording, channel] : matches) ZeroBaseline(channel);
  if (!stays_on_levels) return action;
  LevelFinder finder;
  for (const auto& [recording, channel] : matches) {
    finder.Add(channel.values);
    if (!action.discrete()) continue;
    CheckLevels(
        recording, channel, action.levels,
        expected ? "Fit again with this file among the data." : "Name the action in every file.");
  }
  if (!expected && !has_names) action.levels = finder.GetLevels();
  return action;
}

void LevelFinder::Add(std::span<const float> values) {
  for (const float value : values) {
    if (continuous_) return;
    if (std::isnan(value) || std::ranges::contains(levels_, value)) continue;
    levels_.push_back(value + 0.0F);  // The sum turns a negative zero into zero.
    continuous_ = value != std::floor(value) || levels_.size() > kMaxNumericLevelCount;
  }
}

std::vector<float> LevelFinder::GetLevels() const {
  if (continuous_) return {};
  if (std::ranges::all_of(levels_, [](float value) { return value == 0 || value == 1; }))
    return {0, 1};
  std::vector<float> levels = levels_;
  std::ranges::sort(levels);
  return levels;
}

}  // namespace kybern

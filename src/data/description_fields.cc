#include "data/description_fields.h"

#include <filesystem>

#include "core/error.h"
#include "core/text.h"

namespace kybern {
namespace {

void CheckChoice(std::string_view flag, std::string_view value, std::string_view one,
                 std::string_view other) {
  if (value.empty() || value == one || value == other) return;
  ThrowInputError("{} '{}' is not known. Give '{}' or '{}'.", flag, value, one, other);
}

// A column in `given` inherits the rule, angle flag and missing codes of the one that it replaces.
void OverrideByPosition(std::string_view flag, std::vector<std::string>& given,
                        const std::vector<std::string>& stored, std::size_t count,
                        Description& inherited) {
  if (given.empty()) given = stored;
  if (given.size() != count) {
    ThrowInputError(
        "{} names {} columns, but the model was fitted with {}: {}. Give as many, in that order.",
        flag, given.size(), count, FormatNameList(stored));
  }
  for (std::size_t i = 0; i < std::min(count, stored.size()); ++i) {
    const Selector stored_selector = ParseSelector(stored[i]);
    const Selector given_selector = ParseSelector(given[i]);
    if (stored_selector.combine != Combine::kDefault && given_selector.name == given[i])
      given[i] += stored[i].substr(stored_selector.name.size());
    for (std::string& code : inherited.missing) {
      if (code.starts_with(stored_selector.name + '='))
        code.replace(0, stored_selector.name.size(), given_selector.name);
    }
  }
}

}  // namespace

Interval ParseInterval(std::string_view text, std::string_view flag) {
  Interval interval;
  if (text.empty()) return interval;
  const std::vector<std::string> ends = Split(text, ':');
  const auto read = [](const std::string& end, double open) {
    return Trim(end).empty() ? open : ParseNumber(end).value_or(kMissing);
  };
  if (ends.size() == 2) interval = {read(ends[0], interval.begin), read(ends[1], interval.end)};
  if (ends.size() != 2 || !(interval.begin < interval.end))
    ThrowInputError("{} '{}' is not an interval. Write A:B, with A below B.", flag, text);
  return interval;
}

Selector ParseSelector(std::string_view entry) {
  Selector selector;
  if (const auto equals = entry.find('='); equals != std::string_view::npos) {
    const std::string_view text = entry.substr(equals + 1);
    const auto dots = text.find("..");
    selector.name = entry.substr(0, equals);
    selector.text = text.substr(0, dots);
    if (dots != std::string_view::npos) selector.end_text = text.substr(dots + 2);
    return selector;
  }
  constexpr std::pair<std::string_view, Combine> kRules[] = {
      {":sum", Combine::kSum}, {":hold", Combine::kHold}, {":mean", Combine::kMean}};
  selector.name = entry;
  for (const auto& [suffix, combine] : kRules) {
    if (!entry.ends_with(suffix)) continue;
    selector.name.resize(entry.size() - suffix.size());
    selector.combine = combine;
  }
  return selector;
}

Index CountBlankedSamples(const Description& description, const Schema& schema) {
  return static_cast<Index>(std::ceil(description.blank_s.value_or(0) * schema.rate_hz - 1e-6));
}

void CheckDescription(const Description& description) {
  RequireWithin("--blank", description.blank_s.value_or(0), 0, 1e6);
  for (const auto& [flag, value] :
       {std::pair("--rate", description.rate_hz), std::pair("--step", description.step_s)}) {
    if (value && !(*value >= 1e-9 && *value <= 1e9)) {
      ThrowInputError("{} {} is out of range. Give a positive number, from 1e-9 to 1e9.", flag,
                      *value);
    }
  }
  if (description.max_gap_s &&
      !(*description.max_gap_s >= 0 && std::isfinite(*description.max_gap_s))) {
    ThrowInputError("--max-gap {} is out of range. Give zero or more seconds.",
                    *description.max_gap_s);
  }
  if (!(description.from_s.value_or(Interval().begin) <
        description.to_s.value_or(Interval().end))) {
    ThrowInputError("--from and --to select an empty interval. Give a --from below --to.");
  }
  CheckChoice("--action-timing", description.action_timing, "after", "before");
  CheckChoice("--decimal", description.decimal, "point", "comma");
  CheckChoice("--date-order", description.date_order, "dmy", "mdy");
  ParseInterval(description.labelled, "--labelled");
  ParseInterval(description.rows, "--rows");
  for (const std::string& code : description.missing) {
    if (ParseSelector(code).text.empty())
      ThrowInputError("--missing '{}' has no value. Write COLUMN=VALUE.", code);
  }
  if (!description.individual.empty() && !description.individual_from.empty()) {
    ThrowInputError(
        "--individual and --individual-from both identify the individual. Give only one.");
  }
}

Description MergeStoredDescription(Description given, const ExpectedSchema& expected,
                                   const std::vector<std::string>& paths) {
  Description inherited_fields = expected.load_config.description;
  const Schema& schema = expected.schema;
  OverrideByPosition("--observe", given.observe, inherited_fields.observe,
                     schema.observations.size(), inherited_fields);
  // An assumed action has no column.
  if (!given.action.empty() || !inherited_fields.action.empty())
    OverrideByPosition("--action", given.action, inherited_fields.action, schema.actions.size(),
                       inherited_fields);
  OverrideByPosition("--input", given.input, inherited_fields.input, schema.inputs.size(),
                     inherited_fields);
  OverrideByPosition("--covariate", given.covariate, inherited_fields.covariate,
                     schema.covariates.size(), inherited_fields);
  OverrideByPosition("--label", given.label, inherited_fields.label, schema.labels.size(),
                     inherited_fields);
  given.angle.clear();
  for (std::size_t i = 0; i < given.observe.size(); ++i) {
    if (schema.observations[i].angle) given.angle.push_back(given.observe[i]);
  }
  if (given.missing.empty()) given.missing = inherited_fields.missing;
  if (given.action_timing.empty()) given.action_timing = inherited_fields.action_timing;
  if (given.date_order.empty()) given.date_order = inherited_fields.date_order;
  if (given.individual.empty() && given.individual_from.empty())
    given.individual_from = inherited_fields.individual_from;
  if (!given.max_gap_s) given.max_gap_s = inherited_fields.max_gap_s;
  if (given.step_s && std::abs(*given.step_s / schema.step_s - 1) > 1e-5) {
    ThrowInputError("--step {} differs from the model's {} s. Omit it, or fit again at that step.",
                    *given.step_s, schema.step_s);
  }
  given.step_s = schema.step_s;
  if (given.blank_s &&
      CountBlankedSamples(given, schema) != CountBlankedSamples(inherited_fields, schema)) {
    ThrowInputError("--blank {} differs from the model's {} s. Omit it, or fit again with it.",
                    *given.blank_s, inherited_fields.blank_s.value_or(0));
  }
  given.blank_s = inherited_fields.blank_s;

  const std::vector<std::string>& file_names = expected.load_config.file_names;
  std::vector<std::string> events;
  bool all_known = true;
  for (const std::string& path : paths) {
    const std::size_t index =
        std::ranges::find(file_names, std::filesystem::path(path).filename().string()) -
        file_names.begin();
    all_known &= index < file_names.size();
    // Files with equal names can be matched only by index, which requires the same file list.
    const bool same_list = file_names.size() == paths.size() && index < file_names.size() &&
                           file_names[events.size()] == file_names[index];
    const std::size_t match = same_list ? events.size() : index;
    events.push_back(match < inherited_fields.events.size() ? inherited_fields.events[match] : "");
  }
  if (given.events.empty() && !inherited_fields.events.empty()) given.events = events;
  if (given.labelled.empty() && all_known) given.labelled = inherited_fields.labelled;
  if (given.decimal.empty() && all_known) given.decimal = inherited_fields.decimal;
  return given;
}

}  // namespace kybern

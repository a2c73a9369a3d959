#include "data/assembly/quantities.h"

#include <cmath>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/assembly/columns.h"
#include "data/assembly/value_offset.h"
#include "data/readers/events.h"

namespace kybern {
namespace {

bool HasColumn(const std::vector<Recording>& recordings, const std::string& name) {
  return !FindChannels(recordings, name).empty();
}

// NAME=TEXT, where NAME is a column of text, marks the rows that hold TEXT.
void ResolveTextColumn(std::vector<Recording>& recordings, Selector& selector, bool must_occur) {
  if (selector.text.empty() || !selector.end_text.empty()) return;
  const std::string search_text = ToLowercase(selector.text);
  auto matches = FindChannels(recordings, selector.name);
  std::set<std::string> texts;
  for (const auto& [recording, column] : matches) texts.insert_range(column.categories);
  if (texts.empty()) return;
  if (must_occur && std::ranges::find(texts, search_text, ToLowercase) == texts.end()) {
    ThrowInputError("{}: column '{}' never holds '{}'. Give one of: {}.", recordings.front().path,
                    selector.name, selector.text, FormatNameList({texts.begin(), texts.end()}));
  }
  for (const auto& [recording, column] : matches) {
    std::vector<float> marks(column.size());
    for (Index row = 0; row < column.size(); ++row) {
      const std::string text = ToLowercase(column.GetText(row));
      // An empty cell becomes zero only after ResolveNotMeasuredCells has interpreted NA cells.
      marks[row] = text.empty() ? column.values[row] : static_cast<float>(text == search_text);
    }
    column = {column.name, "", 0, std::move(marks), {}, {}};
  }
  selector.text.clear();
  ResolveNotMeasuredCells(recordings, selector);
  const auto is_empty = [](float mark) { return std::isnan(mark) && !IsNotMeasured(mark); };
  for (const auto& [recording, column] : matches)
    std::ranges::replace_if(column.values, is_empty, 0.0F);
}

void PrepareActions(std::vector<Recording>& recordings, ColumnRoles& roles, Schema& schema) {
  for (const auto& [i, selector] : std::views::enumerate(roles.actions)) {
    const ActionSpec* expected = roles.expected ? &roles.expected->schema.actions[i] : nullptr;
    if (selector.text.empty() && HasColumn(recordings, selector.name)) {
      schema.actions.push_back(PrepareAction(recordings, selector, expected));
      if (selector.combine == Combine::kSum || schema.actions.back().pulse())
        ResolveNotMeasuredCells(recordings, selector);
      continue;
    }
    // An event-based action of a model may be absent from a new, untreated recording.
    if (!expected || selector.text.empty()) RequireMatchingEvents(recordings, selector, "--action");
    if (expected && !expected->pulse())
      recordings.front().ThrowMissingChannel(selector.name, "--action");
    if (selector.text.empty()) {
      selector.text = selector.name;
      roles.description.action[i] = selector.name + '=' + selector.text;
    }
    schema.actions.push_back(expected ? *expected : ActionSpec{"", "", {0, 1}, {}});
    schema.actions.back().name = selector.name;
  }
}

void PrepareLabels(std::vector<Recording>& recordings, ColumnRoles& roles, const Context& context,
                   Schema& schema) {
  for (Selector& selector : roles.labels) {
    schema.labels.push_back(selector.name);
    ResolveTextColumn(recordings, selector, !roles.expected);
    PrepareBinaryColumn(recordings, selector);
    ResolveNotMeasuredCells(recordings, selector);
    if (selector.text.empty() && HasColumn(recordings, selector.name)) continue;
    const auto has_events = [](const Recording& file) { return !file.events.empty(); };
    const auto has_match = [&](const Recording& file) {
      return !FindEventIntervals(file, selector).empty();
    };
    if (!roles.expected) {
      RequireMatchingEvents(recordings, selector, "--label");
    } else if (std::ranges::any_of(recordings, has_events) &&
               std::ranges::none_of(recordings, has_match)) {
      Warn(context,
           "No event marks '{0}', so it counts as absent. If the events have "
           "another text, give --label {0}=TEXT.",
           selector.name);
    }
  }
}

void RequireUniqueNames(const Schema& schema) {
  std::set<std::string> names;
  const auto add = [&](const std::string& name) {
    if (name.empty())
      ThrowInputError("A column's name is empty. Remove the extra comma or '=' from the flags.");
    if (!names.insert(name).second)
      ThrowInputError("'{}' is named twice. Give each column one role.", name);
  };
  for (const auto* quantities : {&schema.observations, &schema.inputs, &schema.covariates}) {
    for (const Quantity& quantity : *quantities) add(quantity.name);
  }
  for (const ActionSpec& action : schema.actions) add(action.name);
  std::ranges::for_each(schema.labels, add);
}

}  // namespace

Schema PrepareQuantities(std::vector<Recording>& recordings, ColumnRoles& roles,
                         const Context& context) {
  const Description& description = roles.description;
  const ExpectedSchema* expected = roles.expected;
  Schema schema;
  MaskMissingCodes(recordings, roles);
  roles.InferAction(recordings);
  const auto uses_events = [&](const Selector& selector) {
    return !selector.text.empty() || !HasColumn(recordings, selector.name);
  };
  if (std::ranges::any_of(roles.actions, uses_events) ||
      std::ranges::any_of(roles.labels, uses_events)) {
    for (std::size_t i = 0; i < recordings.size(); ++i) AttachEvents(recordings[i], description, i);
  }
  const auto prepare = [&](const std::string& name, std::string_view flag,
                           std::vector<Quantity> Schema::* list, bool allows_offset) {
    const Quantity* fitted = expected ? &(expected->schema.*list)[(schema.*list).size()] : nullptr;
    Quantity quantity = PrepareQuantity(recordings, name, flag, fitted ? fitted->unit : "");
    quantity.offset = fitted ? fitted->offset : allows_offset ? ChooseOffset(recordings, name) : 0;
    SubtractOffset(recordings, name, quantity.offset);
    (schema.*list).push_back(std::move(quantity));
  };
  PrepareActions(recordings, roles, schema);
  PrepareLabels(recordings, roles, context, schema);
  for (const auto* selectors : {&roles.actions, &roles.labels}) {
    for (const Selector& selector : *selectors) {
      if (uses_events(selector)) WarnOnPartialMatches(recordings, selector, context);
    }
  }
  for (const Selector& input : roles.inputs) {
    const bool is_summed = input.combine == Combine::kSum;
    prepare(input.name, "--input", &Schema::inputs, !is_summed);
    if (is_summed) ResolveNotMeasuredCells(recordings, input);
  }
  for (const std::string& name : description.covariate)
    prepare(name, "--covariate", &Schema::covariates, true);
  // Runs last, so that an invalid flag is reported before a missing one.
  roles.InferObservation(recordings.front());
  for (const std::string& name : description.observe)
    prepare(name, "--observe", &Schema::observations,
            !std::ranges::contains(description.angle, name));
  for (const std::string& name : description.angle) {
    const auto angle = std::ranges::find(schema.observations, name, &Quantity::name);
    if (angle == schema.observations.end()) {
      ThrowInputError("--angle '{}' is not observed. Give one of: {}.", name,
                      FormatNameList(description.observe));
    }
    angle->angle = true;
  }
  RequireUniqueNames(schema);

  const bool logs_reward = HasColumn(recordings, "reward");
  schema.has_reward = expected ? expected->schema.has_reward : logs_reward;
  schema.has_terminal = expected && expected->schema.has_terminal;
  if (logs_reward && schema.has_reward) PrepareQuantity(recordings, "reward", "", "");
  PrepareBinaryColumn(recordings, ParseSelector("terminal"));
  return schema;
}

}  // namespace kybern

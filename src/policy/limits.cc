#include "policy/limits.h"

#include <ranges>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/columns.h"

namespace kybern {
namespace {

// Returns the index of the action that `entry` names before `separator`, and the text after it.
// With one action, the name is optional.
std::pair<Index, std::string> SplitActionPrefix(const Schema& schema, std::string_view flag,
                                                const std::string& entry, char separator) {
  std::vector<std::string> names;
  for (const ActionSpec& action : schema.actions) {
    if (entry.starts_with(action.name + separator)) {
      return {std::ssize(names), entry.substr(action.name.size() + 1)};
    }
    names.push_back(action.name);
  }
  if (names.size() != 1) {
    ThrowInputError("{} {}: begin with the action and `{}`. The actions are: {}.", flag, entry,
                    separator, Join(names, ", "));
  }
  return {0, entry};
}

Index CountSteps(const Schema& schema, double seconds) {
  return static_cast<Index>(std::ceil(std::min(seconds / schema.step_s - 1e-6, 1e15)));
}

void SetTotal(ActionConstraints& constraints, const std::string& entry, Index steps, double most) {
  if (steps < 1 || steps > ActionConstraints::kMaxWindowSteps || most < 0 ||
      constraints.totals.size() == 16) {
    ThrowInputError("--limit {}: give a total of zero or more, over 1 to {} steps.", entry,
                    ActionConstraints::kMaxWindowSteps);
  }
  std::erase_if(constraints.totals, [&](const ActionConstraints::WindowSumLimit& total) {
    return total.steps == steps;
  });
  constraints.totals.push_back({steps, most});
}

void ApplyLimit(const Schema& schema, const std::string& entry,
                std::vector<ActionConstraints>& all) {
  const auto [action, setting] = SplitActionPrefix(schema, "--limit", entry, ':');
  const bool pulse = schema.actions[action].pulse();
  ActionConstraints& constraints = all[action];
  if (setting == "none") {
    constraints = {.low = constraints.low,
                   .high = constraints.high,
                   .totals = {},
                   .is_switch = constraints.is_switch};
    return;
  }
  const auto parts = Split(setting, '=');
  const auto amounts = Split(parts.back(), '/');
  const std::string& key = parts.front();
  const double value = ParseNumber(amounts.front()).value_or(kMissing);
  const double window_s = ParseNumber(amounts.back()).value_or(0);
  const bool is_well_formed = parts.size() == 2 && amounts.size() == (key == "total" ? 2 : 1) &&
                              std::abs(value) < ActionConstraints::kUnbounded;
  if (is_well_formed && key == "min" && !pulse) {
    constraints.low = value;
  } else if (is_well_formed && key == "max") {
    constraints.high = value;
  } else if (is_well_formed && key == "first") {
    constraints.first_low = std::min<float>(constraints.first_low, value);
    constraints.first_high = value;
  } else if (is_well_formed && key == "change" && value > 0 && !pulse) {
    constraints.change = value;
  } else if (is_well_formed && key == "gap" && value >= 0 && pulse) {
    constraints.gap = std::max<Index>(1, CountSteps(schema, value));
  } else if (is_well_formed && key == "per_minute" && pulse) {
    constraints.totals.clear();
    SetTotal(constraints, entry, CountSteps(schema, 60), value);
  } else if (is_well_formed && key == "total") {
    SetTotal(constraints, entry, CountSteps(schema, window_s), value);
  } else {
    ThrowInputError(
        "--limit {}: `{}` takes {}, first=VALUE, total=AMOUNT/SECONDS or none.", entry,
        schema.actions[action].name,
        pulse ? "gap=SECONDS, per_minute=COUNT" : "min=VALUE, max=VALUE, change=PER_STEP");
  }
}

void ApplyFallback(const Schema& schema, const std::string& entry,
                   std::vector<FallbackConfig>& all) {
  const auto [action, setting] = SplitActionPrefix(schema, "--rest", entry, '=');
  const ActionSpec& spec = schema.actions[action];
  const bool hold = setting.starts_with("hold:");
  auto number = ParseNumber(hold ? setting.substr(5) : setting);
  if (const auto name = std::ranges::find(spec.level_names, setting);
      name != spec.level_names.end()) {
    number = spec.levels[name - spec.level_names.begin()];
  }
  if (!number || std::abs(*number) > ActionConstraints::kUnbounded || (hold && *number <= 0)) {
    ThrowInputError("--rest {}: give a value of `{}`, or hold:SECONDS.", entry, spec.name);
  }
  if (spec.pulse() && (hold || *number != 0)) {
    ThrowInputError(
        "--rest {}: a 0/1 action rests at 0, because any other value would pulse with no signal.",
        entry);
  }
  if (hold) {
    // Rounded down, so that a hold never outlasts its duration.
    all[action].hold_steps = static_cast<Index>(std::min(*number / schema.step_s + 1e-6, 1e15));
  } else {
    all[action] = {*number, 0};
  }
}

// Zero, if it plausibly means "off": it is no further from the logged range than half that range's
// width, which a setpoint such as 18 to 25 fails. Named levels need a name such as `off`.
std::optional<float> GetDefaultFallback(const ActionSpec& spec) {
  const bool zero_is_off = spec.level_names.empty()
                               ? std::max(spec.low, -spec.high) <= (spec.high - spec.low) / 2
                               : IsOffName(ToLowercase(spec.level_names.front()));
  return zero_is_off || spec.pulse() ? std::optional(0.0F) : std::nullopt;
}

// Rounds the range inwards to levels, and throws an InputError if the limits are infeasible.
void ValidateLimits(const ActionSpec& spec, ActionConstraints& constraints,
                    const FallbackConfig& rest) {
  if (spec.discrete()) {
    const auto first = std::ranges::lower_bound(spec.levels, constraints.low);
    const auto end = std::ranges::upper_bound(spec.levels, constraints.high);
    constraints.low = first < end ? *first : ActionConstraints::kUnbounded;
    constraints.high = first < end ? *(end - 1) : constraints.high;
  }
  if (constraints.low > constraints.high)
    ThrowInputError("--limit: no value of `{}` lies between its min and max. Widen them.",
                    spec.name);
  if (rest.value > std::max(constraints.high, 0.0F)) {
    ThrowInputError(
        "--rest {}: this is above the most allowed of `{}`, {}. Lower it, or raise --limit max.",
        *rest.value, spec.name, constraints.high);
  }
  for (const ActionConstraints::WindowSumLimit& total : constraints.totals) {
    if (static_cast<double>(total.steps) * constraints.low >
        total.max_sum + 1e-6 * std::abs(total.max_sum)) {
      ThrowInputError(
          "--limit: even at its min of {}, `{}` would pass its total of {} in {} steps. Lower the "
          "min, or raise the total.",
          constraints.low, spec.name, total.max_sum, total.steps);
    }
  }
}

}  // namespace

std::pair<float, float> Limits::GetFirstActionRange(Index action) const {
  const ActionConstraints& bounds = constraints[action];
  const float fallback = rest[action].value.value_or(bounds.first_low);
  return {std::clamp(std::min(bounds.first_low, fallback), bounds.low, bounds.high),
          std::clamp(std::max(bounds.first_high, fallback), bounds.low, bounds.high)};
}

Limits Limits::MakeDefault(const Schema& schema, std::vector<ActionConstraints> logged) {
  Limits result{std::move(logged), std::vector<FallbackConfig>(schema.actions.size())};
  for (std::size_t action = 0; action < schema.actions.size(); ++action) {
    result.rest[action].value = GetDefaultFallback(schema.actions[action]);
  }
  return result;
}

Limits Limits::Override(const Schema& schema, const std::vector<std::string>& limits,
                        const std::vector<std::string>& rests) const {
  Limits result = *this;
  for (const std::string& entry : limits) ApplyLimit(schema, entry, result.constraints);
  // A value cancels an earlier hold, so the holds given with it are applied last.
  for (const bool holds : {false, true}) {
    for (const std::string& entry : rests) {
      if (entry.contains("hold:") == holds) ApplyFallback(schema, entry, result.rest);
    }
  }
  for (std::size_t action = 0; action < schema.actions.size(); ++action) {
    ValidateLimits(schema.actions[action], result.constraints[action], result.rest[action]);
  }
  return result;
}

Json Limits::Save() const {
  Json rests = Json::array();
  for (const FallbackConfig& one : rest) {
    rests.push_back(
        {{"value", one.value ? Json(*one.value) : Json()}, {"hold_steps", one.hold_steps}});
  }
  return {{"usage", constraints}, {"rest", rests}, {"effect_signs", effect_signs}};
}

Limits Limits::Restore(const Json& json, const Encoder& encoder) {
  const Schema& schema = encoder.schema;
  Limits limits{json.at("usage"), {}};
  for (const Json& one : json.at("rest")) {
    FallbackConfig& rest =
        limits.rest.emplace_back(FallbackConfig{std::nullopt, one.at("hold_steps")});
    if (!one.at("value").is_null()) rest.value = one.at("value").get<float>();
  }
  Require(limits.constraints.size() == schema.actions.size() &&
              limits.rest.size() == schema.actions.size(),
          "an action has no limits");
  // Format 1 has no signs and no default fallback values.
  const std::size_t feature_count = encoder.extractor.features.size();
  limits.effect_signs = json.value(
      "effect_signs",
      EffectSigns(schema.actions.size(), std::vector(feature_count, EffectSign::kUnknown)));
  Require(limits.effect_signs.size() == schema.actions.size(), "an action has no effect signs");
  for (auto&& [spec, rest, signs] :
       std::views::zip(schema.actions, limits.rest, limits.effect_signs)) {
    if (!rest.value) rest.value = GetDefaultFallback(spec);
    Require(signs.size() == feature_count, "a feature has no effect sign");
  }
  return limits;
}

NamedValues<LimitSummary> Limits::Describe(const Schema& schema) const {
  NamedValues<LimitSummary> summaries;
  for (const auto& [action, bounds] : std::views::enumerate(constraints)) {
    LimitSummary& summary = summaries[schema.actions[action].name];
    summary.min = bounds.low;
    summary.max = bounds.high;
    std::tie(summary.first_min, summary.first_max) = GetFirstActionRange(action);
    if (bounds.change < ActionConstraints::kUnbounded) summary.change.emplace(bounds.change);
    if (schema.actions[action].pulse()) summary.gap_s.emplace(bounds.gap * schema.step_s);
    for (const ActionConstraints::WindowSumLimit& total : bounds.totals)
      summary.totals.push_back({total.steps * schema.step_s, total.max_sum});
    summary.rest = {rest[action].value};
    summary.rest_hold_s = rest[action].hold_steps * schema.step_s;
  }
  return summaries;
}

}  // namespace kybern

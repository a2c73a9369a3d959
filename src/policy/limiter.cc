#include "policy/limiter.h"

#include <format>

namespace kybern {
namespace {

constexpr float kNoLimit = ActionConstraints::kUnbounded;

// The largest float at most `value`. ONNX has no nextafter, and this fraction of a float is between
// 0.625 and 1.25 units in its last place.
auto RoundDown(const auto& value) {
  const auto rounded = AsDouble(AsFloat(value));
  return AsFloat(Select(rounded > value, rounded - Abs(rounded) * 0x1.4p-24, rounded));
}

// The largest e whose ramp e + (e - change) + (e - 2 change) + ... sums to at most `budget`.
auto ComputeRampStart(const auto& budget, double change) {
  const auto term_count = 0 - Floor((1 - Sqrt(1 + 8 * budget / change)) / 2);
  return Select(budget > change, budget / term_count + change * (term_count - 1) / 2, budget);
}

// For each level above the minimum that has a ramp down from level to level: the level, and the
// ramp's sum above the minimum.
std::vector<std::pair<float, double>> ListRampCosts(const ActionSpec& spec,
                                                    const ActionConstraints& bounds) {
  std::vector<std::pair<float, double>> costs;
  for (const float start : spec.levels) {
    double cost = 0;
    float level = start;
    for (float previous = kNoLimit; level > bounds.low && level < previous;) {
      cost += double{level} - bounds.low;
      previous = level;
      level = *std::ranges::lower_bound(spec.levels, double{level} - bounds.change);
    }
    if (start > bounds.low && level <= bounds.low) costs.emplace_back(start, cost);
  }
  return costs;
}

// Defines the windowed totals of one action, and sets `ceiling` from what they leave.
void DefineTotals(Program& program, LimiterProgram& limiter, Index action, const ActionSpec& spec,
                  const ActionConstraints& bounds, const Rows& excess) {
  const Rows ceiling = limiter.ceilings[action];
  if (bounds.totals.empty()) return limiter.clamp.Fill(ceiling, kNoLimit);
  const Index count = std::ssize(bounds.totals);
  // A sum covers the window that the next action completes, so its oldest entry leaves now.
  const DoubleRows sums = program.Declare<double>(std::format("sums_{}", action), count);
  const Rows oldest = program.DeclareTemporary(count);
  const auto lags =
      MakeConstants<Index>(bounds.totals, [](const auto& total) { return total.steps - 1; });
  limiter.memory_step_count = std::max(limiter.memory_step_count, std::ranges::max(lags) + 1);
  limiter.record.Delay(
      program, std::format("history_{}", action),
      spec.pulse() && bounds.low == 0 ? Variable::Kind::kPulseHistory : Variable::Kind::kHistory,
      oldest, lags, excess);
  limiter.record.Map(
      [](auto& sum, auto newest, auto leaving) { sum = sum + (AsDouble(newest) - leaving); }, sums,
      excess, oldest);

  const DoubleRows budget = program.DeclareTemporary<double>(1);
  limiter.clamp.Fill(budget, INFINITY);
  limiter.clamp.Map(
      [](auto& least, auto sum, auto allowance) { least = Min(least, Max(allowance - sum, 0)); },
      budget, sums, MakeConstants<double>(bounds.totals, [&](const auto& total) {
        return total.max_sum - static_cast<double>(total.steps) * bounds.low;
      }));
  limiter.clamp.Map(
      [low = bounds.low, change = bounds.change, is_discrete = spec.discrete(),
       costs = ListRampCosts(spec, bounds)](auto& most, auto left) {
        if (change == kNoLimit) {
          most = RoundDown(low + left);
        } else if (!is_discrete) {
          most = RoundDown(low + ComputeRampStart(left, change));
        } else {
          most = low;
          for (const auto& [level, cost] : costs) most = Select(left < cost, most, level);
        }
      },
      ceiling, budget);
}

void DefineClamp(LimiterProgram& limiter, const Rows& action, const Rows& last,
                 const Rows& has_last, const Rows& ceiling, const ActionSpec& spec,
                 const ActionConstraints& bounds, std::pair<float, float> first_range) {
  limiter.clamp.Map(
      [min = bounds.low, max = bounds.high, change = bounds.change, levels = spec.levels,
       first_range](auto& value, auto previous, auto has_previous, auto most, auto is_started) {
        decltype(previous) low = min;
        decltype(previous) high = max;
        if (change < kNoLimit) {
          // From a fallback value outside the range, the range takes precedence over the change.
          low = Select(has_previous > 0, Clip(0 - RoundDown(change - AsDouble(previous)), min, max),
                       min);
          high =
              Select(has_previous > 0, Clip(RoundDown(AsDouble(previous) + change), min, max), max);
        }
        low = Select(is_started > 0, low, Clip(low, first_range.first, first_range.second));
        high = Select(is_started > 0, high, Clip(high, first_range.first, first_range.second));
        const auto target = Max(low, value);
        high = Select(target > min, Min(high, most), high);
        value = levels.empty() ? Min(target, high) : levels.front();
        // The feasible level nearest to the target or, with none, the highest under the ceiling.
        for (const float level : levels | std::views::drop(1))
          value =
              Select(!(high < level) && (value < low || Abs(level - target) < Abs(value - target)),
                     level, value);
      },
      action, last, has_last, ceiling, limiter.is_started);
}

void DefineRangeGuard(Program& program, LimiterProgram& limiter, const Limits& limits,
                      const FeatureExtractor& extractor) {
  const auto& features = extractor.features;
  const Rows is_outside = program.DeclareTemporary(extractor.size());
  limiter.sides = program.Declare("sides", extractor.size());
  // A missing feature leaves its side as it is.
  limiter.observe.Map<2>(
      [](auto& side, auto& outside, auto x, auto low, auto high, auto inner_low, auto inner_high) {
        const auto is_released =
            IsFinite(x) && !((side < 0 && x < inner_low) || (side > 0 && x > inner_high));
        side = Select(x < low, -1, Select(x > high, 1, Select(is_released, 0, side)));
        outside = x < low || x > high;
      },
      limiter.sides, is_outside, Rows::MakeRange(1, 0, extractor.size()),
      MakeConstants(features,
                    [](const Feature& feature) { return GetGuardedRange(feature).first; }),
      MakeConstants(features,
                    [](const Feature& feature) { return GetGuardedRange(feature).second; }),
      MakeConstants(features, &Feature::inner_low), MakeConstants(features, &Feature::inner_high));
  // Per action: it may not increase, and it may not decrease.
  const Rows prohibited = program.DeclareTemporary(2 * std::ssize(limits.effect_signs));
  Rows flags = limiter.any_outside;
  flags.Append(prohibited);
  limiter.observe.Fill(flags, 0);
  limiter.observe.Map([](auto& any, auto outside) { any = Max(any, outside); }, limiter.any_outside,
                      is_outside);
  for (const auto& [a, signs] : std::views::enumerate(limits.effect_signs)) {
    limiter.observe.Map<2>(
        [](auto& no_increase, auto& no_decrease, auto side, auto outside, auto direction,
           auto is_unknown) {
          no_increase = Max(no_increase, outside * is_unknown + side * direction);
          no_decrease = Max(no_decrease, outside * is_unknown - side * direction);
        },
        prohibited[2 * a], prohibited[2 * a + 1], limiter.sides, is_outside,
        MakeConstants(signs,
                      [](EffectSign sign) {
                        return (sign == EffectSign::kPositive) - (sign == EffectSign::kNegative);
                      }),
        MakeConstants(signs, [](EffectSign sign) { return sign == EffectSign::kUnknown; }));
    // A dose above its minimum still pushes, even if it is the fallback value.
    const ActionConstraints& bounds = limits.constraints[a];
    limiter.clamp.Map(
        [min = bounds.low >= 0 ? bounds.low : kNoLimit,
         max = bounds.high <= 0 ? bounds.high : -kNoLimit](auto& value, auto no_increase,
                                                           auto no_decrease, auto fallback) {
          value = Select(no_increase > 0,
                         Select(no_decrease > 0, fallback, Min(value, Min(fallback, min))),
                         Select(no_decrease > 0, Max(value, Max(fallback, max)), value));
        },
        Rows::MakeRange(1, a, 1), prohibited[2 * a], prohibited[2 * a + 1], limiter.fallbacks[a]);
  }
}

}  // namespace

std::pair<float, float> GetGuardedRange(const Feature& feature) {
  const float margin = 1e-3F * (feature.high - feature.low);
  return {feature.low - margin, feature.high + margin};
}

LimiterProgram::LimiterProgram(Program& program, const Schema& schema, const Limits& limits,
                               const FeatureExtractor* extractor)
    : is_started(program.Declare("is_started", 1)),
      any_outside(program.DeclareTemporary(1)),
      ceilings(program.DeclareTemporary(std::ssize(schema.actions))),
      fallbacks(program.DeclareTemporary(ceilings.size())) {
  const Index count = ceilings.size();
  const Rows actions = Rows::MakeRange(1, 0, count);
  const Rows last = program.Declare("last_actions", count);
  const Rows has_last = program.Declare("has_last_action", count);
  const Rows wait_steps = program.Declare("wait_steps", count);
  const Rows excess = program.DeclareTemporary(count);
  const auto lows = MakeConstants(limits.constraints, &ActionConstraints::low);
  record.Fill(is_started, 1);
  record.Map<4>(
      [](auto& previous, auto& has_previous, auto& wait, auto& above_low, auto value, auto low,
         auto gap) {
        previous = value;
        has_previous = IsFinite(value);
        wait = Select(value > 0, gap - 1, Max(wait - 1, 0));
        above_low = Select(value > low, value - low, 0);
      },
      last, has_last, wait_steps, excess, actions, lows,
      MakeConstants(limits.constraints, &ActionConstraints::gap));
  std::vector<float> fallback_values;
  for (const auto& [a, bounds] : std::views::enumerate(limits.constraints)) {
    DefineTotals(program, *this, a, schema.actions[a], bounds, excess[a]);
    memory_step_count = std::max(memory_step_count, bounds.gap);
    fallback_values.push_back(
        limits.rest[a].value.value_or(std::clamp(0.0F, bounds.low, bounds.high)));
  }
  // The fallback value ignores the limit on change, but never exceeds a total.
  clamp.Map<2>(
      [](auto& ceiling, auto& fallback, auto wait, auto low, auto value, auto is_discrete) {
        ceiling = Select(wait > 0, low, ceiling);
        fallback = Select(ceiling < value, Select(is_discrete > 0, low, ceiling), value);
      },
      ceilings, fallbacks, wait_steps, lows, fallback_values,
      MakeConstants(schema.actions, &ActionSpec::discrete));
  for (Index a = 0; a < count; ++a)
    DefineClamp(*this, actions[a], last[a], has_last[a], ceilings[a], schema.actions[a],
                limits.constraints[a], limits.GetFirstActionRange(a));
  if (extractor != nullptr) DefineRangeGuard(program, *this, limits, *extractor);
}

}  // namespace kybern

#include "policy/baselines/baselines.h"

#include <ranges>

#include "core/error.h"
#include "core/serial.h"
#include "core/text.h"

namespace kybern {
namespace {

float DrawAction(const ActionSpec& spec, Random& random) {
  return spec.discrete() ? spec.levels[random.DrawIndex(std::ssize(spec.levels))]
                         : static_cast<float>(random.DrawUniform(spec.low, spec.high));
}

// A stateful generator of one action's values.
using Sequence = std::function<float()>;
using SequenceFactory = std::function<Sequence(Random)>;

Sequence MakeFixedRateSequence(double pulses_per_step) {
  return [=, phase = 1.0]() mutable {
    const bool pulse = phase >= 1 - 1e-9 && pulses_per_step > 0;
    phase += pulses_per_step - static_cast<double>(pulse);
    return static_cast<float>(pulse);
  };
}

// Samples a new rate every 20 to 90 s, and jitters each interval by up to 40%. Sustained rates
// excite slow dynamics, and the jitter identifies the response to a single pulse.
Sequence MakePulseExcitation(double step_s, Random random) {
  static constexpr double kRatesHz[] = {0, 0, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5};
  return [=, rate_hz = 0.0, change_in_s = 0.0, pulse_in_s = 0.0]() mutable {
    const auto draw_gap = [&] { return random.DrawUniform(0.6, 1.4) / rate_hz; };
    if (change_in_s <= 0) {
      change_in_s = random.DrawUniform(20, 90);
      rate_hz = kRatesHz[random.DrawIndex(std::ssize(kRatesHz))];
      pulse_in_s = draw_gap();
    }
    const bool pulse = pulse_in_s < step_s / 2;
    if (pulse) pulse_in_s = draw_gap();
    change_in_s -= step_s;
    pulse_in_s -= step_s;
    return static_cast<float>(pulse);
  };
}

// Random values, each held for 1 to 16 steps, to excite both fast and slow dynamics.
Sequence MakeLevelExcitation(const ActionSpec& spec, Random random) {
  return [=, value = 0.0F, remaining_steps = Index{0}]() mutable {
    if (--remaining_steps <= 0) {
      value = DrawAction(spec, random);
      remaining_steps = std::lround(std::exp2(random.DrawUniform(0, 4)));
    }
    return value;
  };
}

SequenceFactory ParseSequence(const std::string& name, const Schema& schema, Index action) {
  const ActionSpec& spec = schema.actions[action];
  const auto make_deterministic = [](const Sequence& sequence) {
    return [=](Random) { return sequence; };
  };
  if (name == "none")
    return make_deterministic([=] { return std::clamp(0.0F, spec.low, spec.high); });
  if (name == "random")
    return [=](Random random) { return [=]() mutable { return DrawAction(spec, random); }; };
  if (name == "explore") {
    if (spec.pulse() && schema.step_s <= 0.5)
      return std::bind_front(MakePulseExcitation, schema.step_s);
    return std::bind_front(MakeLevelExcitation, spec);
  }
  if (name.starts_with("fixed:")) {
    const double rate_hz = ParseNumber(name.substr(name.find(':') + 1)).value_or(-1);
    if (!spec.pulse())
      ThrowInputError("--policy {}: `{}` is not a 0/1 action. Use constant:VALUE.", name,
                      spec.name);
    if (rate_hz < 0 || rate_hz * schema.step_s > 1 + 1e-3) {
      ThrowInputError("--policy {}: give a rate from 0 to {:g} Hz.", name, 1 / schema.step_s);
    }
    // Rounds a rate such as 0.714 Hz to an integer period in steps.
    const double gap = 1 / (rate_hz * schema.step_s);
    return make_deterministic(MakeFixedRateSequence(
        1 / (std::abs(gap / std::round(gap) - 1) < 2e-3 ? std::round(gap) : gap)));
  }
  const auto numbers = Split(name.substr(name.find(':') + 1), ',');
  const auto number =
      numbers.size() == schema.actions.size() ? ParseNumber(numbers[action]) : std::nullopt;
  const auto value = static_cast<float>(number.value_or(kMissing));
  if (!(value >= spec.low && value <= spec.high) ||
      (spec.discrete() && !std::ranges::binary_search(spec.levels, value))) {
    ThrowInputError("--policy {}: give one value per action; `{}` runs from {} to {}.", name,
                    spec.name, spec.low, spec.high);
  }
  return make_deterministic([=] { return value; });
}

using ControlLaw = std::function<void(ConstView state, View actions)>;

struct LawActor : Actor {
  explicit LawActor(ControlLaw function) : law(std::move(function)) {}
  void Act(ConstView state, View actions) override { law(state, actions); }

  ControlLaw law;
};

// Each actor runs its own ControlLaw, which may have state.
class BaselinePolicy : public PolicyFunction {
 public:
  using LawFactory = std::function<ControlLaw(Index batch_size, const Random& random)>;
  BaselinePolicy(std::string name, LawFactory make_law, const Random& random)
      : name_(std::move(name)), make_law_(std::move(make_law)), random_(random) {}

  std::string kind() const override { return "script"; }
  Json Save() const override {
    ThrowInputError("--policy {}: a script cannot be saved. Run it with `control`.", name_);
  }
  std::unique_ptr<Actor> MakeActor(Index batch_size) const override {
    return MakeSeededActor(batch_size, random_);
  }
  std::unique_ptr<Actor> MakeSeededActor(Index batch_size, const Random& random) const override {
    return std::make_unique<LawActor>(make_law_(batch_size, random));
  }

 private:
  std::string name_;
  LawFactory make_law_;
  Random random_;
};

}  // namespace

bool IsScript(const std::string& name) {
  return name == "none" || name == "random" || name == "explore" || name.starts_with("fixed:") ||
         name.starts_with("constant:");
}

Baseline ParseScript(const std::string& script, const Schema& schema, const Random& random) {
  if (!IsScript(script))
    ThrowInputError("--policy {}: choose none, random, explore, fixed:HZ or constant:VALUE.",
                    script);
  std::vector<SequenceFactory> factories(schema.actions.size());
  for (const auto& [action, factory] : std::views::enumerate(factories))
    factory = ParseSequence(script, schema, action);
  const auto make_law = [factories](Index batch_size, const Random& stream) {
    std::vector<Sequence> sequences;
    for (const auto& [action, factory] : std::views::enumerate(factories)) {
      for (Index i = 0; i < batch_size; ++i)
        sequences.push_back(factory(stream.Fork(Index{action}).Fork(i)));
    }
    return [sequences](ConstView /*state*/, View actions) {
      auto sequence = sequences.begin();
      for (Index action = 0; action < actions.rows; ++action) {
        for (float& value : actions.Row(action)) value = (*sequence++)();
      }
    };
  };
  return {script, std::make_shared<BaselinePolicy>(script, make_law, random)};
}

Baseline MakeFeedbackBaseline(const std::string& name, ControlLaw law) {
  return {name, std::make_shared<BaselinePolicy>(
                    name, [law = std::move(law)](Index, const Random&) { return law; }, Random(0))};
}

std::vector<Baseline> ListBaselines(const Schema& schema, double max_rate_hz) {
  std::vector<Baseline> baselines;
  const auto add = [&](const std::string& name) {
    if (!std::ranges::contains(baselines, name, &Baseline::name))
      baselines.push_back(ParseScript(name, schema));
  };
  if (schema.actions.size() == 1 && schema.actions.front().pulse()) {
    add("none");
    const double min_gap_steps = std::max(1.0, 1 / (max_rate_hz * schema.step_s));
    for (const double factor : {7.0, 4.0, 3.0, 2.4, 2.0, 1.7, 1.4, 1.0}) {
      add(std::format("fixed:{:.3g}",
                      1 / (std::ceil(min_gap_steps * factor - 1e-6) * schema.step_s)));
    }
    // The rates of Bush et al. 2009, Table 2, if the step is short enough to represent them.
    if (schema.step_s < 1.001) {
      for (const char* name : {"fixed:0.2", "fixed:0.5", "fixed:1"}) add(name);
    }
    std::ranges::sort(baselines, {}, [](const Baseline& baseline) {
      return ParseNumber(baseline.name.substr(baseline.name.find(':') + 1)).value_or(0);
    });
    return baselines;
  }
  constexpr Index kPointCount = 5;
  for (Index point = 0; point < kPointCount; ++point) {
    std::vector<float> values;
    for (const ActionSpec& spec : schema.actions) {
      const float fraction = static_cast<float>(point) / (kPointCount - 1);
      values.push_back(spec.discrete()
                           ? spec.levels[std::lround(fraction * (std::ssize(spec.levels) - 1))]
                           : std::lerp(spec.low, spec.high, fraction));
    }
    add(std::format("constant:{}", Join(values, ",")));
  }
  add("random");
  return baselines;
}

}  // namespace kybern

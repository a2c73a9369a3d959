#include "control/scripted_policy.h"

#include "core/error.h"
#include "data/description_fields.h"
#include "data/units.h"

namespace kybern {
namespace {

Schema MakeDeclaredSchema(const Description& description, const std::vector<std::string>& limits) {
  CheckDescription(description);
  if (description.observe.empty() || description.action.empty() || !description.rate_hz) {
    ThrowInputError(
        "--policy: with no policy file to describe the rig, give --observe, --action and --rate.");
  }
  Schema schema;
  schema.rate_hz = *description.rate_hz;
  schema.step_s = description.step_s.value_or(1 / schema.rate_hz);
  if (schema.samples_per_step() < 1)
    ThrowInputError("--step {}: give at least one sample's time.", schema.step_s);
  const auto quantities = [](const std::vector<std::string>& headers) {
    std::vector<Quantity> result;
    result.reserve(headers.size());
    for (const std::string& header : headers) {
      const auto [name, unit] = SplitUnit(header);
      result.push_back({std::string(name), std::string(unit)});
    }
    return result;
  };
  schema.observations = quantities(description.observe);
  schema.inputs = quantities(description.input);
  schema.covariates = quantities(description.covariate);
  std::vector<std::string> action_headers;
  for (const std::string& entry : description.action)
    action_headers.push_back(ParseSelector(entry).name);
  for (const Quantity& action : quantities(action_headers)) {
    const bool continuous = std::ranges::any_of(limits, [&](const std::string& limit) {
      return limit.starts_with("min=") || limit.starts_with(action.name + ":min=");
    });
    schema.actions.push_back({action.name,
                              action.unit,
                              continuous ? std::vector<float>() : std::vector<float>{0, 1},
                              {},
                              0,
                              continuous ? ActionConstraints::kUnbounded : 1});
  }
  return schema;
}

}  // namespace

LearnedPolicy MakeUntrainedPolicy(const Description& description,
                                  const std::vector<std::string>& limits,
                                  const std::vector<std::string>& rest) {
  constexpr Index kUnsetGap = 0;
  Schema schema = MakeDeclaredSchema(description, limits);
  std::vector<ActionConstraints> unbounded(
      schema.actions.size(), ActionConstraints{0, 0, ActionConstraints::kUnbounded, kUnsetGap, {}});
  for (std::size_t a = 0; a < unbounded.size(); ++a) unbounded[a].high = schema.actions[a].high;
  LearnedPolicy policy;
  policy.limits = Limits::MakeDefault(schema, unbounded).Override(schema, limits, {});
  for (std::size_t a = 0; a < unbounded.size(); ++a) {
    ActionSpec& spec = schema.actions[a];
    ActionConstraints& constraints = policy.limits.constraints[a];
    if (spec.pulse() ? constraints.gap == kUnsetGap && constraints.totals.empty()
                     : constraints.high == ActionConstraints::kUnbounded) {
      ThrowInputError(
          "--policy: with no data to take limits from, state those of `{}`. Give --limit "
          "gap=SECONDS or "
          "per_minute=COUNT for a 0/1 action, and min=VALUE,max=VALUE for any other.",
          spec.name);
    }
    constraints.gap = std::max<Index>(constraints.gap, 1);
    if (spec.pulse()) continue;
    spec.low = constraints.low;
    spec.high = constraints.high;
  }

  // The default fallback values depend on the ranges, which are known only now.
  policy.limits = Limits::MakeDefault(schema, policy.limits.constraints).Override(schema, {}, rest);

  const Dataset empty_dataset{schema, {}, {}, {}};
  // The signal's scale is unknown, so no finite sample is out of range.
  constexpr Scaler kUnknownScale{0, 1e30F};
  for (Index c = 0; c < std::ssize(schema.observations); ++c)
    policy.encoder.extractor.features.push_back({c, Feature::Kind::kMean, kUnknownScale});
  policy.encoder.embedding = Embedding(empty_dataset, policy.encoder.extractor, {});
  policy.encoder.schema = std::move(schema);
  policy.load_config.description.missing = description.missing;
  policy.load_config.description.action = description.action;
  policy.load_config.description.time = description.time;
  return policy;
}

}  // namespace kybern

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/result_json.h"
#include "dynamics/action_constraints.h"
#include "dynamics/diagnostics/step_response.h"

namespace kybern {

// The fallback action, which a controller takes when it has no valid observation and when it ends.
struct FallbackConfig {
  // Unset if the logs suggest no default. A controller cannot run without it.
  std::optional<float> value;
  // The last action is held for up to this many steps before `value` is taken.
  Index hold_steps = 0;
};

struct TotalSummary {
  double window_s = kMissing;
  double max_sum = kMissing;
};
KYBERN_RESULT_FIELDS(TotalSummary, window_s, ("most", max_sum))

// One action's limits as reported, with times in seconds.
struct LimitSummary {
  double min = kMissing;
  double max = kMissing;
  // Absent from format 1.
  std::optional<double> first_min;
  std::optional<double> first_max;
  Nullable<double> change;
  Nullable<double> gap_s;
  std::vector<TotalSummary> totals;
  Nullable<double> rest;
  double rest_hold_s = 0;
};
KYBERN_RESULT_FIELDS(LimitSummary, min, max, first_min, first_max, change, gap_s, totals, rest,
                     rest_hold_s)

struct Limits {
  std::vector<ActionConstraints> constraints;
  std::vector<FallbackConfig> rest;
  // For the range guard. If empty, no action is restricted.
  EffectSigns effect_signs = {};

  // The range of an episode's first action. It includes the fallback, so it never forces a dose.
  std::pair<float, float> GetFirstActionRange(Index action) const;

  // The bounds that the logs kept to, with the default fallback values.
  static Limits MakeDefault(const Schema& schema, std::vector<ActionConstraints> logged);
  // With the --limit and --rest options applied.
  Limits Override(const Schema& schema, const std::vector<std::string>& limits,
                  const std::vector<std::string>& rests) const;
  static Limits Restore(const Json& json, const Encoder& encoder);
  Json Save() const;
  // By action name.
  NamedValues<LimitSummary> Describe(const Schema& schema) const;
};

}  // namespace kybern

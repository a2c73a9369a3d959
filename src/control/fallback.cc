#include "control/fallback.h"

#include "core/error.h"
#include "data/description_fields.h"

namespace kybern {

std::vector<FallbackAction> GetFallbackActions(const LearnedPolicy& policy) {
  const std::vector<std::string>& selectors = policy.load_config.description.action;
  std::vector<FallbackAction> fallbacks;
  for (std::size_t a = 0; a < policy.schema().actions.size(); ++a) {
    const ActionSpec& spec = policy.schema().actions[a];
    const FallbackConfig& rest = policy.limits.rest[a];
    const Combine combine =
        a < selectors.size() ? ParseSelector(selectors[a]).combine : Combine::kDefault;
    if (combine == Combine::kSum) {
      if (rest.value.value_or(0) != 0) {
        ThrowInputError(
            "--rest {0}={1}: `{0}` is a bolus (:sum), which would be repeated with no signal. "
            "Give --rest {0}=0.",
            spec.name, *rest.value);
      }
      fallbacks.push_back({.is_impulse = true});
    } else if (rest.value) {
      const bool is_switch = combine == Combine::kHold || policy.limits.constraints[a].is_switch;
      fallbacks.push_back({*rest.value, rest.hold_steps, spec.pulse() && !is_switch});
    } else {
      ThrowInputError(
          "`{0}` has no default rest value, because it is never off or near 0 in the logs or "
          "limits. Give the safe value with --rest {0}=VALUE.",
          spec.name);
    }
  }
  return fallbacks;
}

}  // namespace kybern

// Policies that are not learned, for data collection and as baselines.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/schema.h"
#include "policy/policy_function.h"

namespace kybern {

// A policy that runs without an encoder of its own. Its state is the environment's observations.
struct Baseline {
  std::string name;
  PolicyFunctionPtr function;
};

// Whether `name` is none, random, explore, fixed:HZ or constant:VALUE[,VALUE...].
bool IsScript(const std::string& name);

// Parses an open-loop script. `random` is the stream of PolicyFunction::MakeActor.
Baseline ParseScript(const std::string& script, const Schema& schema,
                     const Random& random = Random(0));

// Wraps a stateless feedback law.
Baseline MakeFeedbackBaseline(const std::string& name,
                              std::function<void(ConstView state, View actions)> law);

// Returns the baselines for a policy in a model: for a binary action, fixed rates up to
// `max_rate_hz` and 0.2, 0.5 and 1 Hz; otherwise constant values across the range.
std::vector<Baseline> ListBaselines(const Schema& schema, double max_rate_hz);

}  // namespace kybern

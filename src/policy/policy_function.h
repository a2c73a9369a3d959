#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/json.h"
#include "core/random.h"
#include "graph/procedure.h"
#include "kybern/context.h"

namespace kybern {

struct FittedModel;
struct Limits;
struct Network;
class PolicyFunction;
using PolicyFunctionPtr = std::shared_ptr<const PolicyFunction>;

// A running policy: it chooses actions for a batch and holds any state. Not thread-safe.
class Actor {
 public:
  virtual ~Actor() = default;
  // Precedes each Act, for an actor that plans or adapts: the embedding's memory, and the control
  // inputs and applied actions that led to it. `controls` has no rows unless that was one valid
  // step.
  virtual void ObserveTransition(ConstView /*memory*/, ConstView /*controls*/,
                                 ConstView /*applied_actions*/) {}
  // The actions are in the units of the logs, and not yet limited.
  virtual void Act(ConstView state, View actions) = 0;
};

// A policy as a procedure from the state in buffer 1 to the actions in buffer 2.
struct PolicyProcedure {
  Procedure act;
  // The network's outputs, which an export's self-test compares.
  Rows scores;
};

// A learned policy or a baseline. It is immutable, so any number of actors can share it.
class PolicyFunction {
 public:
  virtual ~PolicyFunction() = default;

  virtual std::string kind() const = 0;
  virtual Json Save() const = 0;
  virtual std::unique_ptr<Actor> MakeActor(Index batch_size) const = 0;

  // Optional capabilities. Each that returns a pointer returns null if the policy lacks it.

  // As MakeActor, but a stochastic policy draws from `random`.
  virtual std::unique_ptr<Actor> MakeSeededActor(Index batch_size, const Random& /*random*/) const {
    return MakeActor(batch_size);
  }
  // The model in which its actors search at each step. They then need ObserveTransition.
  virtual const FittedModel* GetPlanningModel() const { return nullptr; }
  bool plans() const { return GetPlanningModel() != nullptr; }
  // Returns a reactive imitation, and sets `agreement` to the fraction of steps with equal actions.
  virtual PolicyFunctionPtr Distill(const Limits& /*limits*/, const Random& /*random*/,
                                    const Context& /*context*/, double& /*agreement*/) const {
    return nullptr;
  }
  // The map from the state to the scores of an MlpPolicy, from which a learner can warm-start.
  virtual const Network* GetScoreNetwork() const { return nullptr; }
  // Empty for a policy that runs only natively, and so cannot be exported. This object must outlive
  // the result.
  virtual std::optional<PolicyProcedure> Define(Program& /*program*/) const { return std::nullopt; }
};

}  // namespace kybern

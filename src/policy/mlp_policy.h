#pragma once

#include "data/schema.h"
#include "nn/network.h"
#include "policy/policy_function.h"

namespace kybern {

// A reactive policy: an MLP, or with one layer a linear map, from the state to scores. A discrete
// action has a score per level and takes the highest. A continuous one has a single score, on which
// -1 and 1 are the ends of its logged range.
class MlpPolicy : public PolicyFunction {
 public:
  MlpPolicy(std::vector<ActionSpec> actions, Network network)
      : actions_(std::move(actions)), network_(std::move(network)) {}
  static std::unique_ptr<MlpPolicy> Restore(const Json& json, const Schema& schema,
                                            Index state_size);

  // The index of an action's first score. For `action` past the last, this is the score count.
  static Index GetScoreOffset(const std::vector<ActionSpec>& actions, Index action);

  const Network& network() const { return network_; }
  // For a learner that trains the network in place.
  Floats& parameters() { return network_.parameters; }
  std::string kind() const override { return "network"; }
  const Network* GetScoreNetwork() const override { return &network_; }
  Json Save() const override;
  std::unique_ptr<Actor> MakeActor(Index batch_size) const override;
  std::optional<PolicyProcedure> Define(Program& program) const override;

 private:
  std::vector<ActionSpec> actions_;
  Network network_;
};

}  // namespace kybern

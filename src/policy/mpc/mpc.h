#pragma once

#include "policy/action_grid.h"
#include "policy/mpc/value_iteration.h"
#include "policy/policy_function.h"

namespace kybern {

// Model predictive control (MPC): each step runs a beam search in every training member of the
// model, with a learned terminal value, and applies the first action of the best candidate.
class MpcPolicy : public PolicyFunction {
 public:
  struct Settings {
    Index beam_width = 8;
    Index depth = 8;
    // A candidate's score is its mean return over the members minus this many standard deviations.
    // Members disagree where data are scarce, so the penalty keeps plans in distribution.
    double uncertainty_penalty = 0.5;
    // The latent to plan with. If negative, the planner infers it online.
    Index latent_index = -1;
  };

  MpcPolicy(FittedModel model, const Limits& limits, Task task, ValueFunction value,
            Settings settings);

  const Settings& settings() const { return settings_; }
  std::string kind() const override { return "plan"; }
  Json Save() const override;
  std::unique_ptr<Actor> MakeActor(Index batch_size) const override;
  const FittedModel* GetPlanningModel() const override { return &model_; }
  // Trains a small MLP by DAgger (Ross, Gordon and Bagnell 2011) in the planner's model. The MLP
  // cannot adapt online, so it suits a model of one individual.
  PolicyFunctionPtr Distill(const Limits& limits, const Random& random, const Context& context,
                            double& agreement) const override;
  // Returns the planner that labels the states of one latent in DAgger.
  MpcPolicy MakeExpert(Index latent_index) const {
    MpcPolicy expert = *this;
    expert.settings_ = {4, 4, settings_.uncertainty_penalty, latent_index};
    return expert;
  }

 private:
  friend class Planner;

  FittedModel model_;
  ActionGrid action_grid_;
  Task task_;
  ValueFunction value_;
  Settings settings_;
};

}  // namespace kybern

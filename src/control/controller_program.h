#pragma once

#include "control/fallback.h"
#include "policy/limiter.h"

namespace kybern {

// The one definition of a controller: blanking, signal checks, features, embedding, policy and
// limits. ControlLoop runs these procedures, and the exports translate them.
struct ControllerProgram {
  static constexpr float kNewEpisode = 1;
  static constexpr float kGap = 2;

  // For the first `hold_s` seconds of each episode the controller takes the fallback action.
  // `policy` must outlive this object.
  ControllerProgram(const LearnedPolicy& policy, double hold_s);

  const Schema& schema;
  std::vector<FallbackAction> fallbacks;
  Program program;
  LimiterProgram limiter;

  // Arguments. A sample holds the observations, the inputs and the covariates. `delivered` holds,
  // per action, what the rig applied since the previous sample, or NaN. `restart_kind` is 0,
  // kNewEpisode or kGap.
  Rows sample;
  Rows delivered;
  Rows restart_kind;

  // The last decision, and its Reason. What the rig reports replaces the former.
  Rows actions;
  Rows reason;
  // The highest Reason found so far for a fallback in this step.
  Rows pending_fault;
  // The consecutive fallback steps, and whether the last action may still be held.
  DoubleRows fallback_step_count;
  Rows can_hold;
  // Per feature: the age in steps of its last accepted value, or 0 if there is none.
  Rows accepted_ages;
  // The embedding's memory, and whether it has been reset in this episode.
  Rows embedding_state;
  Rows is_embedded;

  // Set within a step. `applied` is NaN before the first action.
  Rows applied;
  Rows controls;
  Rows state;
  Rows requested;
  Rows was_embedded;
  Rows any_far;
  Rows any_outside;
  // Empty unless the policy is a procedure.
  Rows scores;

  Procedure restart;
  Procedure add_delivered;
  Procedure add_sample;
  // Discards the observations of the step under way.
  Procedure clear_window;
  // After a step's last sample these run in order. `record` counts `counted`, which `resolve` sets,
  // against the limits. `act` is empty for a native policy, whose actor must set `requested`.
  Procedure resolve;
  Rows counted;
  Procedure record;
  Procedure observe;
  std::optional<Procedure> act;
  Procedure decide;
};

}  // namespace kybern

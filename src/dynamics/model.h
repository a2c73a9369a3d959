#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dynamics/action_constraints.h"
#include "dynamics/dynamics_model.h"
#include "dynamics/fingerprint.h"
#include "dynamics/initial_states.h"
#include "dynamics/logged_steps.h"

namespace kybern {

// A fitted dynamics model with its encoder, and all the statistics retained from the training data.
struct FittedModel {
  Encoder encoder;
  LoadConfig load_config;
  std::vector<std::string> individuals;
  // The individual that each latent index represents; see Member::latents.
  std::vector<Index> latent_individuals;
  std::shared_ptr<const DynamicsModel> dynamics;
  InitialStateDistribution initial_states;
  LoggedSteps logged;
  std::vector<ActionConstraints> constraints;
  std::vector<IdentifiabilityResult> identifiability;
  // One per label.
  std::vector<EventPostprocessor> event_postprocessors;
  Fingerprint fingerprint;
  FitResult result;

  const Schema& schema() const { return encoder.schema; }
  // The number of members used for policy learning. The last quarter is held out for evaluation.
  Index training_member_count() const {
    return dynamics->member_count() - dynamics->member_count() / 4;
  }
  // Returns the latent indices of individual `name`, or all indices if `name` is unknown.
  std::vector<Index> GetLatentIndices(const std::string& name) const;
  // Returns `batch_size` (member, latent) samples from the training members. Each latent is
  // extrapolated away from a random latent by a factor in [0, 0.5), for domain randomization.
  std::vector<ModelSample> DrawRandomizedModelSamples(Index batch_size, Index assignment_offset,
                                                      Random random) const;
  // Divides the batch evenly between the members, and cycles through `latent_indices`, continuing
  // after `assignment_offset` earlier batches.
  std::vector<ModelSample> AssignModelSamples(Index batch_size,
                                              const std::vector<Index>& latent_indices,
                                              Index assignment_offset = 0) const;
};

FittedModel FitModel(const Dataset& dataset, const FitOptions& options, const Context& context);

// Returns `model` adapted to the single individual in `dataset`.
FittedModel AdaptModel(const FittedModel& model, const Dataset& dataset,
                       const AdaptOptions& options, const Context& context);

// Whether both encoders have the same schema and compute the same state.
bool IsSameEncoder(const Encoder& first, const Encoder& second);

void to_json(Json& json, const FittedModel& model);
void from_json(const Json& json, FittedModel& model);

}  // namespace kybern

// The registry of model families: the values of `--model`.
#pragma once

#include <array>

#include "core/error.h"
#include "core/registry.h"
#include "dynamics/model.h"
#include "dynamics/train.h"

namespace kybern {

struct FitJob {
  const Dataset& dataset;
  const std::vector<EncodedEpisode>& encoded_episodes;
  const Transitions& transitions;
  const FitOptions& options;
  // For the ensemble's networks, and any model's outcome networks. It includes the checkpoints.
  TrainOptions train;
  Random random;
  const Context& context;
  FitResult& result;

  Index individual_count() const { return std::ssize(dataset.individuals); }
};

TrainOptions MakeTrainOptions(const FitOptions& options);

using RestoredDynamics = std::shared_ptr<const DynamicsModel>;

struct ModelFamily {
  // Equal to the DynamicsModel::kind of its models.
  const char* name;
  // Sets `model.dynamics`. The other fields of `model` are already set.
  void (*fit)(const FitJob& job, FittedModel& model);
  RestoredDynamics (*restore)(const Json& json, const Encoder& encoder, Index latent_count);
  bool supports_linear_latent = false;
  // The model looks up states and predicts no feature from them, so its default embedding is
  // spectral, and omits uninformative features.
  bool is_instance_based = false;
};

// Each is defined in its own directory.
#define KYBERN_MODEL_FAMILIES kEnsembleFamily, kBnnFamily, kGpFamily, kNeighborsFamily
extern const ModelFamily KYBERN_MODEL_FAMILIES;
inline auto ListModelFamilies() { return std::array{KYBERN_MODEL_FAMILIES}; }

inline ModelFamily FindModelFamily(const std::string& name) {
  if (const auto family = FindEntry(ListModelFamilies(), name)) return *family;
  ThrowInputError("--model {}: choose {}.", name, FormatEntryNames(ListModelFamilies()));
}

}  // namespace kybern

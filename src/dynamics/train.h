#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/checkpoint.h"
#include "dynamics/likelihood.h"
#include "kybern/context.h"

namespace kybern {

struct TrainOptions {
  std::vector<Index> hidden = {64, 64};
  Index members = 6;
  Index latent_size = 4;
  Index max_updates = 30'000;
  Index batch_size = 128;
  float learning_rate = 3e-3F;
  // The precision of a Gaussian prior on the weights. Unlike fixed weight decay, its effect shrinks
  // where the likelihood is sharp.
  float prior_precision = 10;
  CheckpointConfig checkpoints = {};
};

// The result of training one member.
struct TrainReport {
  Index updates = 0;
  // False if training reached `max_updates` while still improving.
  bool converged = false;
  // The held-out loss per example at each validation, and its minimum, whose parameters are
  // returned.
  std::vector<double> curve;
  double held_out_loss = 0;
  double first_loss = 0;
};

void to_json(Json& json, const TrainReport& report);

struct TrainedMlpEnsemble {
  MlpEnsemble mlp_ensemble;
  std::vector<TrainReport> reports;
};

// Returns the minimum (row 0) and maximum (row 1) of each column of `inputs`.
Matrix ComputeInputBounds(ConstView inputs);
void ExpandInputBounds(ConstView inputs, View bounds);

// Whether `origin` is in the validation fold of `member`, which is used only for early stopping.
bool IsHeldOut(const Transitions::Origin& origin, Index member, Index members);

// Trains each member and its latents by maximum likelihood. Each member holds out a different fold,
// so that the ensemble uses all the data. Throws if training diverges.
TrainedMlpEnsemble TrainMlpEnsemble(const Examples& examples, const MixtureDensityHead& head,
                                    const TrainOptions& options, const Random& random,
                                    const Context& context, const std::string& task);

// Fine-tunes `member`, which is member `index` of `population` with one individual's latent, under
// a prior centered on its current weights. Returns the decrease in held-out loss per example.
double FineTuneMember(const MlpEnsemble& population, const Examples& examples, Index index,
                      Random random, Member& member);

// An auxiliary loss on the scale of one example's loss. `parameters` are laid out as by Flatten.
struct ExtraLoss {
  std::function<void(const Floats& parameters, float scale, Random&, Floats& gradient)>
      add_gradient;
  std::function<double(const Floats& parameters)> held_out;
};

// Fine-tunes `member`, which is member `index` of `mlp_ensemble`, on the likelihood plus `extra`,
// with the prior centered on `prior_mean`. `member` is unchanged unless the held-out loss
// decreases.
void FineTuneWithExtraLoss(const MlpEnsemble& mlp_ensemble, const Examples& examples,
                           const ExtraLoss& extra, const TrainOptions& options, Floats prior_mean,
                           Index index, Random random, Member& member);

}  // namespace kybern

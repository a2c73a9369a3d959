// The experiments of Killian et al. 2017 on the dynamics models. Their results are cached in files,
// so their plot series are serialized too.
#pragma once

#include "reproductions/killian_domain.h"

namespace kybern {

// The true values of a hidden parameter, and their leave-one-out predictions from the latents.
struct ParameterPlot {
  std::vector<double> actual, predicted;
};
KYBERN_RESULT_FIELDS(ParameterPlot, ("true", actual), ("from_latent", predicted))

struct ParameterRecovery {
  double explained_variance = kMissing;
  ParameterPlot plot;
};
KYBERN_RESULT_FIELDS(ParameterRecovery, ("explained", explained_variance), plot)

struct LatentComparison {
  Index instance_count = 0;
  NamedValues<ParameterRecovery> parameters;
};
KYBERN_RESULT_FIELDS(LatentComparison, ("instances", instance_count), parameters)

// The standard deviation of the predicted step across posterior samples.
struct PredictiveUncertainty {
  double mean_deviation = kMissing;
  // Per transition: x, y and the standard deviation.
  std::vector<std::vector<double>> plot;
};
KYBERN_RESULT_FIELDS(PredictiveUncertainty, ("deviation", mean_deviation), plot)

// The uncertainty in a region under the latent of the class that has data there, and of the other.
struct RegionUncertainty {
  std::string region;
  PredictiveUncertainty with_data;
  PredictiveUncertainty without_data;
};
KYBERN_RESULT_FIELDS(RegionUncertainty, region, with_data, without_data)

// By model name.
using UncertaintyMaps = NamedValues<std::vector<RegionUncertainty>>;

// The fitting time and held-out RMSE of one model at each size of the training set.
struct ScalingCurve {
  std::vector<double> cpu_s, error;
};
KYBERN_RESULT_FIELDS(ScalingCurve, cpu_s, error)

struct ScalingComparison {
  std::vector<Index> episode_counts, transition_counts;
  ScalingCurve bnn, gp;
};
KYBERN_RESULT_FIELDS(ScalingComparison, ("episodes", episode_counts),
                     ("transitions", transition_counts), bnn, gp)

// Fits a latent to each of 40 further instances from one random episode, and measures how well a
// linear map of the latents predicts the hidden parameters.
LatentComparison CompareLatents(const KillianDomain& domain, const FittedModel& model,
                                const Context& context);

// Measures predictive uncertainty in two regions of nav2d. In each, only one class of instance has
// data.
UncertaintyMaps MapUncertainty(KillianDomain& nav2d, const Context& context);

// Measures the fitting time and error of the GP and the BNN as nav2d episodes accumulate.
ScalingComparison CompareScaling(const KillianDomain& nav2d, const Context& context);

}  // namespace kybern

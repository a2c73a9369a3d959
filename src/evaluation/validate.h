#pragma once

#include "evaluation/free_run.h"
#include "evaluation/model_diagnostics.h"
#include "evaluation/score.h"

namespace kybern {

// One value for each statistic of a label's events.
template <class Value>
struct EventMeasures {
  Value fraction{kMissing};
  Value mean_length_s{kMissing};
  Value mean_interval_s{kMissing};
};
template <class Value>
KYBERN_RESULT_FIELDS(EventMeasures<Value>, fraction, mean_length_s, mean_interval_s)

struct EventSummary : EventMeasures<double> {
  Index event_count = 0;
};
KYBERN_RESULT_FIELDS(EventSummary, KYBERN_BASE(EventMeasures<double>), ("events", event_count))

// Event statistics pooled over long stochastic simulations under the logged actions.
struct SimulatedEventSummary : EventSummary {
  EventMeasures<Bounds> interval = {};
  Index simulation_count = 0;
  // Per simulation.
  double duration_s = kMissing;
  // Whether the EventPostprocessor merges or drops events.
  bool postprocessed = false;
  // The mean time spent on consecutive recorded points. NaN unless the model is `neighbors`.
  double mean_follow_s = kMissing;
};
KYBERN_RESULT_FIELDS(SimulatedEventSummary, KYBERN_BASE(EventSummary), interval,
                     ("simulations", simulation_count), duration_s, ("cleaned", postprocessed),
                     mean_follow_s)

// A label and its predicted probability in the first episode. Each point is the maximum of a bin.
struct ProbabilityPlot {
  std::vector<double> time_s, probability, label;
};

struct LabelValidation {
  double auc = kMissing;
  EventSummary recorded;
  SimulatedEventSummary simulated;
  ProbabilityPlot plot;
};
KYBERN_RESULT_FIELDS(LabelValidation, auc, ("data", recorded), ("model", simulated))

struct ValidatedIndividual {
  std::string name;
  // Whether the model has a latent for this individual.
  bool is_known = false;
};
KYBERN_RESULT_FIELDS(ValidatedIndividual, name, ("known", is_known))

struct ValidationResult : ForecastResult, ModelDiagnostics, ModelAssumption {
  std::string model_kind;
  bool in_sample = false;
  double in_sample_fraction = 0;
  std::vector<ValidatedIndividual> individuals;
  Index warmup_samples = 0;
  Nullable<double> horizon_s;
  NamedValues<LabelValidation> labels;
};
KYBERN_RESULT_FIELDS(ValidationResult, ("model", model_kind), in_sample,
                     ("share_in_sample", in_sample_fraction), individuals, warmup_samples,
                     horizon_s, KYBERN_BASE(ForecastResult), labels, KYBERN_BASE(ModelAssumption),
                     KYBERN_BASE(ModelDiagnostics))

// Compares the forecasts, events and prediction intervals of `model` with `dataset`.
ValidationResult ValidateModel(const FittedModel& model, const Dataset& dataset,
                               const ValidateOptions& options, const Context& context);

// The `labels` of ValidateModel. `encoded_episodes` is `dataset` encoded by the model's encoder.
NamedValues<LabelValidation> ValidateLabels(const FittedModel& model, const Dataset& dataset,
                                            const std::vector<EncodedEpisode>& encoded_episodes,
                                            const ValidateOptions& options, const Context& context);

}  // namespace kybern

#include "dynamics/probe.h"

#include "dynamics/train.h"

namespace kybern {

Probe RunProbe(const Examples& examples, const MixtureDensityHead& head, const Random& random) {
  const ConstView targets = examples.targets;

  const TrainOptions options{.hidden = {32, 32}, .members = 1, .max_updates = 3000};
  const TrainedMlpEnsemble trained = TrainMlpEnsemble(examples, head, options, random, {}, "");
  std::vector<Index> held_out;
  std::vector<ModelSample> model_samples;
  for (Index i = 0; i < targets.rows; ++i) {
    if (!IsHeldOut(examples.origins[i], 0, 1)) continue;
    held_out.push_back(i);
    model_samples.push_back(
        {0, examples.individual_count > 1 ? examples.origins[i].individual : 0});
  }
  Matrix inputs(examples.inputs.cols, std::ssize(held_out));
  Matrix predicted(targets.cols, inputs.cols());
  GatherColumns(examples.inputs, held_out, inputs);
  Matrix actual = predicted;
  GatherColumns(targets, held_out, actual);
  MlpEnsembleEvaluator(trained.mlp_ensemble, model_samples).PredictMean(inputs, predicted);
  double error = 0;
  double variance = 0;
  for (Index t = 0; t < targets.cols; ++t) {
    Moments moments;
    Moments squares;
    for (Index i = 0; i < targets.rows; ++i) moments.Add(targets[i][t]);
    for (Index i = 0; i < inputs.cols(); ++i)
      squares.Add(std::pow(predicted[t][i] - actual[t][i], 2));
    variance += moments.standard_deviation() * moments.standard_deviation();
    error += squares.mean();
  }
  return {predicted, actual, variance > 0 ? error / variance : 1,
          trained.reports.front().held_out_loss};
}

}  // namespace kybern

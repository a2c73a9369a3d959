#include "dynamics/gp/gp_training.h"

#include "core/parallel.h"
#include "core/progress.h"
#include "nn/adam.h"

namespace kybern {
namespace {

// Hyperparameters and latents maximize the exact marginal likelihood of random minibatches (Chen et
// al. 2020).
constexpr Index kGpUpdateCount = 200;
constexpr Index kGpBatchSize = 128;
constexpr float kGpRate = 0.06F;
constexpr Index kGpCandidateCount = 3000;
// These bounds keep the kernel matrix well conditioned on noise-free data.
constexpr float kMinLogHyperparameter = -5;
constexpr float kMaxLogHyperparameter = 3;

// Samples up to `count` of `rows` without replacement, by a partial Fisher-Yates shuffle.
std::span<const Index> SampleRows(std::vector<Index>& rows, Index count, Random& random) {
  count = std::min(count, std::ssize(rows));
  for (Index i = 0; i < count; ++i)
    std::swap(rows[i], rows[i + random.DrawIndex(std::ssize(rows) - i)]);
  return std::span(rows).first(count);
}

// Returns one column per transition in `rows`: its individual's latent, then its model inputs.
Eigen::MatrixXd GatherPoints(const Transitions& transitions, const Latents& latents,
                             std::span<const Index> rows) {
  Eigen::MatrixXd points(latents.size() + transitions.model_input_size(), rows.size());
  for (Index i = 0; i < points.cols(); ++i) {
    for (Index l = 0; l < latents.size(); ++l) {
      points(l, i) = latents.values[l][transitions.origins[rows[i]].individual];
    }
    std::copy_n(transitions.table[rows[i]], transitions.model_input_size(),
                &points(latents.size(), i));
  }
  return points;
}

std::vector<Index> FindObservedRows(ConstView targets, Index column) {
  std::vector<Index> rows;
  for (Index row = 0; row < targets.rows; ++row) {
    if (!std::isnan(targets[row][column])) rows.push_back(row);
  }
  return rows;
}

Eigen::VectorXd GatherTargets(ConstView targets, Index column, std::span<const Index> rows) {
  Eigen::VectorXd values(rows.size());
  for (Index i = 0; i < values.size(); ++i) values[i] = targets[rows[i]][column];
  return values;
}

std::vector<GpKernel> FitGpKernels(const Transitions& transitions, ConstView targets,
                                   std::vector<std::vector<Index>>& observed_rows, Random random,
                                   Progress& progress, Latents& latents) {
  const Index kernel_size = 2 + latents.size() + transitions.model_input_size();
  const Index latent_offset = targets.cols * kernel_size;
  const Index individual_count = latents.values.cols();
  Floats parameters(latent_offset + latents.size() * individual_count, -1);
  const View values{parameters.data() + latent_offset, latents.size(), individual_count,
                    individual_count};
  Copy(latents.values, values);
  for (Index f = 0; f < targets.cols; ++f) {
    Moments squares;
    for (const Index row : observed_rows[f]) squares.Add(targets[row][f] * targets[row][f]);
    float* logs = &parameters[f * kernel_size];
    logs[0] = std::max<float>(std::log(squares.mean()) / 2, kMinLogHyperparameter);
    logs[1] = std::max(logs[0] - 1, kMinLogHyperparameter);
    std::fill_n(logs + 2, latents.size(), 0);
  }
  const auto make_kernel = [&](Index f) {
    return GpKernel{
        Eigen::Map<Eigen::VectorXf>(&parameters[f * kernel_size], kernel_size).cast<double>(),
        latents.linear ? latents.size() : 0};
  };
  Adam adam(std::ssize(parameters), {});
  Floats gradient(parameters.size());
  for (Index update = 0; update < kGpUpdateCount; ++update) {
    // The latents have a standard normal prior.
    std::copy(parameters.begin() + latent_offset, parameters.end(),
              gradient.begin() + latent_offset);
    for (Index f = 0; f < targets.cols; ++f) {
      const auto rows = SampleRows(observed_rows[f], kGpBatchSize, random);
      const GpMarginalLikelihood likelihood(make_kernel(f),
                                            GatherPoints(transitions, latents, rows),
                                            GatherTargets(targets, f, rows));
      std::copy_n(likelihood.hyperparameter_gradient.data(), kernel_size,
                  &gradient[f * kernel_size]);
      for (Index i = 0; i < std::ssize(rows); ++i) {
        for (Index l = 0; l < latents.size(); ++l) {
          gradient[latent_offset + l * individual_count +
                   transitions.origins[rows[i]].individual] += likelihood.point_gradient(l, i);
        }
      }
    }
    adam.set_rate(kGpRate * (1 - static_cast<float>(update) / kGpUpdateCount));
    adam.Step(gradient, 1, parameters);
    for (float& log : std::span(parameters).first(latent_offset))
      log = std::clamp(log, kMinLogHyperparameter, kMaxLogHyperparameter);
    Copy(values, latents.values);
    progress.Advance();
  }
  std::vector<GpKernel> kernels(targets.cols);
  for (Index f = 0; f < targets.cols; ++f) kernels[f] = make_kernel(f);
  return kernels;
}

}  // namespace

std::vector<GpTerm> TrainGp(const Transitions& transitions, ConstView targets,
                            const GpTraining& training, const Random& random,
                            const Context& context, const std::string& task, Latents& latents) {
  std::vector<std::vector<Index>> observed_rows(targets.cols);
  for (Index f = 0; f < targets.cols; ++f) observed_rows[f] = FindObservedRows(targets, f);
  Progress progress(context, task, kGpUpdateCount * (1 + targets.cols));
  const std::vector<GpKernel> kernels =
      FitGpKernels(transitions, targets, observed_rows, random.Fork("kernels"), progress, latents);
  std::vector<GpTerm> terms(targets.cols);
  ParallelFor(targets.cols, [&](Index f) {
    GpTerm& term = terms[f] = {f, kernels[f], {}, {}};
    if (observed_rows[f].empty()) return;
    Random term_random = random.Fork(f);
    const auto candidates = SampleRows(
        observed_rows[f], std::max(kGpCandidateCount, training.pseudo_inputs), term_random);
    term.pseudo_inputs = SelectPseudoInputs(
        term.kernel, GatherPoints(transitions, latents, candidates), training.pseudo_inputs);
    const SparseGp posterior(term.kernel, term.pseudo_inputs,
                             GatherPoints(transitions, latents, observed_rows[f]),
                             GatherTargets(targets, f, observed_rows[f]));
    term.weights.resize(term.pseudo_inputs.cols(), training.members);
    for (Index m = 0; m < training.members; ++m)
      term.weights.col(m) = posterior.DrawWeights(term_random);
    progress.Advance(kGpUpdateCount);
  });
  std::erase_if(terms, [](const GpTerm& term) { return term.weights.size() == 0; });
  return terms;
}

}  // namespace kybern

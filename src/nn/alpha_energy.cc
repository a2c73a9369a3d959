#include "nn/alpha_energy.h"

#include <numeric>

#include "core/parallel.h"
#include "nn/array_kernels.h"
#include "nn/posterior_kernels.h"

namespace kybern {
namespace {

void AddRows(ConstView from, View to) {
  for (Index row = 0; row < from.rows; ++row)
    std::ranges::transform(to.Row(row), from.Row(row), to[row], std::plus());
}

}  // namespace

Network WeightPosterior::Draw(Random& random) const {
  Network network{shape, Floats(weight_count())};
  const std::span<const float> weight_means = means();
  const std::span<const float> logs = log_scales();
  for (std::size_t i = 0; i < weight_means.size(); ++i)
    network.parameters[i] = weight_means[i] + std::exp(logs[i]) * random.DrawNormal();
  return network;
}

void MixBases(ConstView bases, ConstView latents, View to) {
  Fill(to, 0);
  for (Index row = 0; row < bases.rows; ++row) {
    const float* basis = bases[row];
    const float* weight = latents[row / to.rows];
    float* sum = to[row % to.rows];
    for (Index i = 0; i < to.cols; ++i) sum[i] += weight[i] * basis[i];
  }
}

AlphaEnergy::AlphaEnergy(const WeightPosterior& posterior, WeightPrior prior,
                         const Options& options)
    : options_(options),
      prior_(std::move(prior)),
      forward_workspaces_(options.draws, MlpWorkspace(posterior.shape, options.batch_size,
                                                      MlpWorkspace::Use::kRecord)),
      outputs_(options.draws),
      scales_(posterior.weight_count()),
      inverse_noises_(posterior.noise_count()),
      weights_(options.draws, Floats(posterior.weight_count())),
      importances_(options.draws, options.batch_size),
      residuals_(options.draws * posterior.noise_count(), options.batch_size),
      per_example_(2, options.batch_size) {
  for (const float precision : prior_.precisions) prior_log_scale_sum_ -= std::log(precision) / 2;
  // With fewer multiplications per update, the threading overhead exceeds the gain.
  constexpr Index kMinParallelProductCount = 2'000'000;
  const bool large =
      options.draws * options.batch_size * posterior.weight_count() >= kMinParallelProductCount;
  const Matrix zero_gradient(options.latent_size, options.batch_size);
  workspaces_.assign(large ? 2 : 1,
                     {MlpWorkspace(posterior.shape, options.batch_size, MlpWorkspace::Use::kTrain),
                      per_example_, Floats(posterior.weight_count()), zero_gradient,
                      Floats(posterior.parameters.size()), zero_gradient});
}

void AlphaEnergy::ForEachDraw(const auto& visit) {
  const Index count = std::ssize(workspaces_);
  ParallelFor(count, [&](Index c) {
    for (Index draw = c * options_.draws / count; draw < (c + 1) * options_.draws / count; ++draw)
      visit(draw, workspaces_[c]);
  });
}

double AlphaEnergy::Evaluate(const WeightPosterior& posterior, ConstView inputs, ConstView targets,
                             std::uint64_t key) {
  const Index count = posterior.weight_count();
  const ConstView latents = inputs.Rows(0, options_.latent_size);
  if (options_.linear) inputs = inputs.Rows(latents.rows, inputs.rows - latents.rows);
  const std::span<const float> log_scales = posterior.log_scales();
  const std::span<const float> log_noises = posterior.log_noises();
  Exponentiate(log_scales, scales_);
  std::ranges::transform(log_noises, inverse_noises_.begin(), [](float x) { return std::exp(-x); });
  const WeightDistributions distributions{posterior.parameters.data(), scales_.data(),
                                          prior_.means.data(), prior_.precisions.data()};
  ForEachDraw([&](Index draw, ThreadWorkspace& /*workspace*/) {
    const float log_ratio = DrawWeights(key + draw * kKeyStride, distributions, weights_[draw]);
    outputs_[draw] = forward_workspaces_[draw].Forward(weights_[draw].data(), inputs);
    ScoreDraw(draw, log_ratio, latents, targets);
  });

  // Terms common to all draws are factored out, which keeps the exponents small.
  const double scale = options_.examples / options_.batch_size;
  double energy = prior_log_scale_sum_ - std::reduce(log_scales.begin(), log_scales.end(), 0.0) -
                  scale / options_.alpha * NormalizeImportances();
  for (ThreadWorkspace& workspace : workspaces_) {
    std::ranges::fill(workspace.gradient, 0.0F);
    Fill(workspace.latent_gradient, 0);
  }
  ThreadWorkspace& all = workspaces_.front();
  std::fill_n(&all.gradient[count], count, -1);
  for (Index f = 0; f < targets.rows; ++f) {
    const auto known =
        std::ranges::count_if(targets.Row(f), [](float y) { return !std::isnan(y); });
    all.gradient[2 * count + f] = scale * known;
    energy += scale * known * (log_noises[f] + std::log(2 * std::numbers::pi) / 2);
  }
  ForEachDraw([&](Index draw, ThreadWorkspace& workspace) {
    Backpropagate(draw, latents, workspace);
    const float importance =
        std::reduce(importances_[draw], importances_[draw] + options_.batch_size);
    AddDrawGradient(distributions, weights_[draw], workspace.draw_gradient.data(),
                    importance / options_.batch_size, workspace.gradient.data(),
                    &workspace.gradient[count]);
  });
  for (const ThreadWorkspace& workspace : std::span(workspaces_).subspan(1)) {
    std::ranges::transform(all.gradient, workspace.gradient, all.gradient.begin(), std::plus());
    AddRows(workspace.latent_gradient, all.latent_gradient);
  }
  return energy;
}

void AlphaEnergy::ScoreDraw(Index draw, float log_ratio, ConstView latents, ConstView targets) {
  const View residuals = residuals_.Rows(draw * targets.rows, targets.rows);
  if (options_.linear) MixBases(outputs_[draw], latents, residuals);
  const ConstView predicted = options_.linear ? residuals : outputs_[draw];
  const float half_alpha = options_.alpha / 2;
  float* exponents = importances_[draw];
  std::fill_n(exponents, targets.cols, -options_.alpha * log_ratio / options_.examples);
  for (Index f = 0; f < targets.rows; ++f) {
    const float inverse_noise = inverse_noises_[f];
    const float* mean = predicted[f];
    const float* target = targets[f];
    float* residual = residuals[f];
    for (Index i = 0; i < targets.cols; ++i) {
      const float scaled = (mean[i] - target[i]) * inverse_noise;
      residual[i] = std::isnan(target[i]) ? 0 : scaled;
    }
    for (Index i = 0; i < targets.cols; ++i) exponents[i] -= half_alpha * residual[i] * residual[i];
  }
}

double AlphaEnergy::NormalizeImportances() {
  const Index count = options_.batch_size;
  float* maxima = per_example_[0];
  float* sums = per_example_[1];
  std::copy_n(importances_[0], count, maxima);
  std::fill_n(sums, count, 0);
  for (Index draw = 1; draw < options_.draws; ++draw) {
    const float* row = importances_[draw];
    for (Index i = 0; i < count; ++i) maxima[i] = row[i] > maxima[i] ? row[i] : maxima[i];
  }
  for (Index draw = 0; draw < options_.draws; ++draw) {
    float* row = importances_[draw];
    for (Index i = 0; i < count; ++i) row[i] -= maxima[i];
    Exponentiate(importances_.Row(draw), importances_.Row(draw));
    for (Index i = 0; i < count; ++i) sums[i] += row[i];
  }
  // A negligible importance weight would otherwise propagate subnormals through the network.
  constexpr float kMinImportance = 1e-12F;
  for (Index draw = 0; draw < options_.draws; ++draw) {
    float* row = importances_[draw];
    for (Index i = 0; i < count; ++i) row[i] = row[i] < kMinImportance ? 0 : row[i] / sums[i];
  }
  double total = 0;
  for (Index i = 0; i < count; ++i) total += double{maxima[i]} + std::log(sums[i] / options_.draws);
  return total;
}

void AlphaEnergy::Backpropagate(Index draw, ConstView latents, ThreadWorkspace& workspace) {
  float* log_noise_gradient = &workspace.gradient[2 * scales_.size()];
  const Index targets = std::ssize(inverse_noises_);
  const Index count = options_.batch_size;
  const float scale = options_.examples / count;
  const float* importances = importances_[draw];
  const View output_gradient = workspace.backward.GetOutputGradient(forward_workspaces_[draw]);
  float* slope = workspace.per_example[0];
  float* squares = workspace.per_example[1];
  for (Index f = 0; f < targets; ++f) {
    const float* residual = residuals_[draw * targets + f];
    const float gain = scale * inverse_noises_[f];
    if (!options_.linear) slope = output_gradient[f];
    for (Index i = 0; i < count; ++i) slope[i] = gain * importances[i] * residual[i];
    for (Index i = 0; i < count; ++i) squares[i] = slope[i] * residual[i];
    log_noise_gradient[f] -= std::reduce(squares, squares + count) / inverse_noises_[f];
    for (Index l = 0; options_.linear && l < latents.rows; ++l) {
      const float* weight = latents[l];
      const float* basis = outputs_[draw][l * targets + f];
      float* basis_gradient = output_gradient[l * targets + f];
      float* weight_gradient = workspace.latent_gradient[l];
      for (Index i = 0; i < count; ++i) basis_gradient[i] = slope[i] * weight[i];
      for (Index i = 0; i < count; ++i) weight_gradient[i] += slope[i] * basis[i];
    }
  }
  const View input_gradient = options_.linear ? View{} : workspace.draw_latent_gradient.view();
  workspace.backward.BackwardThrough(forward_workspaces_[draw], weights_[draw].data(),
                                     workspace.draw_gradient.data(), input_gradient);
  AddRows(input_gradient, workspace.latent_gradient);
}

}  // namespace kybern

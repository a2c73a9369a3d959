// Bayesian neural networks by black-box alpha-divergence (Hernandez-Lobato et al. 2016).
#pragma once

#include <vector>

#include "nn/network.h"

namespace kybern {

// A factorised Gaussian over a network's weights, with Gaussian noise on each predicted quantity.
struct WeightPosterior {
  Architecture shape;
  // The weight means, the weight log standard deviations, and the noise log standard deviations.
  Floats parameters;

  Index weight_count() const { return shape.parameter_count(); }
  Index noise_count() const { return std::ssize(parameters) - 2 * weight_count(); }
  std::span<const float> means() const { return std::span(parameters).first(weight_count()); }
  std::span<const float> log_scales() const {
    return std::span(parameters).subspan(weight_count(), weight_count());
  }
  std::span<const float> log_noises() const { return std::span(parameters).last(noise_count()); }
  Network Draw(Random& random) const;
};

struct WeightPrior {
  Floats means;
  Floats precisions;

  static WeightPrior MakeStandardNormal(Index count) {
    return {Floats(count, 0), Floats(count, 1)};
  }
};

// to[f] = sum over l of latents[l] * bases[l * to.rows + f], column by column.
void MixBases(ConstView bases, ConstView latents, View to);

// For N examples, a batch of B and K draws W_k of the weights, the energy is
//   -N / (alpha B) sum_n log mean_k exp(alpha (log p(y_n | W_k) - (log q(W_k) - log p(W_k)) / N)).
// The object holds the buffers to compute it with no allocation.
class AlphaEnergy {
 public:
  struct Options {
    float alpha = 0.5F;
    Index draws = 1;
    Index batch_size = 1;
    // N, the size of the dataset.
    double examples = 1;
    Index latent_size = 0;
    // If true, the latent mixes the outputs as in MixBases. Otherwise it is the leading inputs.
    bool linear = false;
  };

  AlphaEnergy(const WeightPosterior& posterior, WeightPrior prior, const Options& options);

  // `inputs` holds each example's latent and then its other inputs. Targets that are kMissing are
  // skipped. Draw k uses the key `key + k * kKeyStride`.
  double Evaluate(const WeightPosterior& posterior, ConstView inputs, ConstView targets,
                  std::uint64_t key);
  // The last energy's gradient with respect to the posterior's parameters and the latents.
  std::span<float> gradient() { return workspaces_.front().gradient; }
  ConstView latent_gradient() const { return workspaces_.front().latent_gradient; }

  static constexpr std::uint64_t kKeyStride = 0x9e3779b97f4a7c15;

 private:
  // One thread's buffers, and its gradient sums over its draws.
  struct ThreadWorkspace {
    MlpWorkspace backward;
    Matrix per_example;
    Floats draw_gradient;
    Matrix draw_latent_gradient;
    Floats gradient;
    Matrix latent_gradient;
  };

  void ForEachDraw(const auto& visit);
  // Computes a draw's standardized residuals, and its exponents without the noise normalization.
  void ScoreDraw(Index draw, float log_ratio, ConstView latents, ConstView targets);
  // Converts the exponents to importance weights by softmax. Returns the summed log-mean-exp.
  double NormalizeImportances();
  void Backpropagate(Index draw, ConstView latents, ThreadWorkspace& workspace);

  Options options_;
  WeightPrior prior_;
  double prior_log_scale_sum_ = 0;
  std::vector<MlpWorkspace> forward_workspaces_;
  std::vector<ConstView> outputs_;
  Floats scales_;
  Floats inverse_noises_;
  // One array per draw: a kernel reads past the end of one while another thread writes the next.
  std::vector<Floats> weights_;
  Matrix importances_;
  // One row per (draw, target), in draw-major order.
  Matrix residuals_;
  Matrix per_example_;
  std::vector<ThreadWorkspace> workspaces_;
};

}  // namespace kybern

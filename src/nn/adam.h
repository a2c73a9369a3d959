#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "core/json.h"
#include "nn/array_kernels.h"

namespace kybern {

// Adam (Kingma and Ba 2015) with decoupled weight decay and gradient norm clipping.
class Adam {
 public:
  struct Options {
    float rate = 1e-3F;
    float weight_decay = 0;
    float max_norm = std::numeric_limits<float>::infinity();
  };

  Adam(Index size, const Options& options) : options_(options), mean_(size), square_(size) {}

  void set_rate(float rate) { options_.rate = rate; }

  // Steps along `scale * gradient`. If that is not finite, returns false and changes nothing.
  bool Step(std::span<const float> gradient, float scale, std::span<float> parameters) {
    const float norm = scale * std::sqrt(ComputeSquaredNorm(gradient));
    if (!std::isfinite(norm)) return false;
    if (norm > options_.max_norm) scale *= options_.max_norm / norm;
    beta1_power_ *= kAdamBeta1;
    beta2_power_ *= kAdamBeta2;
    const float rate = options_.rate * std::sqrt(1 - beta2_power_) / (1 - beta1_power_);
    AdamUpdate({rate, scale, options_.rate * options_.weight_decay}, gradient.data(), mean_.data(),
               square_.data(), parameters);
    return true;
  }

  // Serializes the state, without the options.
  Json Save() const;
  void Restore(const Json& json);

 private:
  Options options_;
  Floats mean_;
  Floats square_;
  double beta1_power_ = 1;
  double beta2_power_ = 1;
};

}  // namespace kybern

// Element-wise SIMD kernels. Every span must lie in a Matrix or Floats, whose padding may be read.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix.h"

namespace kybern {

// Counter-based random numbers, determined by `key`.
void FillNormal(std::uint64_t key, std::span<float> to);
void FillUniform(std::uint64_t key, std::span<float> to);

void ComputeLog(std::span<const float> from, std::span<float> to);
void Logistic(std::span<const float> from, std::span<float> to);
float ComputeSquaredNorm(std::span<const float> values);

// Clamps row r to [bounds[0][r], bounds[1][r]].
void ClampRows(ConstView from, ConstView bounds, View to);

// average += rate (values - average)
void UpdateMovingAverage(std::span<const float> values, float rate, std::span<float> average);

// gradient += strength (parameters - anchor), for the leading parameters that `anchor` covers.
void AddPriorGradient(std::span<const float> parameters, std::span<const float> anchor,
                      float strength, std::span<float> gradient);

struct AdamStep {
  // The learning rate, including the bias corrections.
  float rate;
  float gradient_scale;
  // The fraction of each parameter that decoupled weight decay removes.
  float decay;
};

inline constexpr float kAdamBeta1 = 0.9F;
inline constexpr float kAdamBeta2 = 0.999F;

void AdamUpdate(const AdamStep& step, const float* gradient, float* mean, float* square,
                std::span<float> parameters);

}  // namespace kybern

#include "nn/posterior_kernels.h"

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/posterior_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {

float DrawWeights(std::uint64_t key, const WeightDistributions& distributions,
                  std::span<float> weights) {
  const Index size = std::ssize(weights);
  const WeightDistributions local = distributions;
  Vec sum = Splat(0);
  for (Index first = 0; first < size; first += 2 * kWidth) {
    Vec normals[2];
    NormalPair(hn::Iota(BitsTag(), first), SplatBits(key), SplatBits(key >> 32), normals[0],
               normals[1]);
    for (Index half = 0, i = first; half < 2 && i < size; ++half, i += kWidth) {
      const Vec normal = normals[half];
      const Vec weight = hn::MulAdd(Read(local.scales + i), normal, Read(local.means + i));
      const Vec offset = weight - Read(local.prior_means + i);
      Write(weight, weights.data() + i, size - i);
      sum = sum + KeepFirst(Read(local.prior_precisions + i) * offset * offset - normal * normal,
                            size - i);
    }
  }
  return SumLanes(sum) / 2;
}

void AddDrawGradient(const WeightDistributions& distributions, std::span<const float> weights,
                     const float* gradient, float importance, float* mean_gradient,
                     float* log_scale_gradient) {
  const Index size = std::ssize(weights);
  const WeightDistributions local = distributions;
  ForEachVector(size, [=](Index i, Index count) {
    const Vec weight = Read(&weights[i]);
    const Vec prior_gradient =
        Read(local.prior_precisions + i) * (weight - Read(local.prior_means + i));
    const Vec slope = hn::MulAdd(Splat(importance), prior_gradient, Read(gradient + i));
    Write(Read(mean_gradient + i) + slope, mean_gradient + i, count);
    Write(hn::MulAdd(slope, weight - Read(local.means + i), Read(log_scale_gradient + i)),
          log_scale_gradient + i, count);
  });
}

void DrawUnits(std::uint64_t key, Activation activation, std::span<float> means, float* variances) {
  const Index size = std::ssize(means);
  for (Index first = 0; first < size; first += 2 * kWidth) {
    Vec normals[2];
    NormalPair(hn::Iota(BitsTag(), first), SplatBits(key), SplatBits(key >> 32), normals[0],
               normals[1]);
    for (Index half = 0, i = first; half < 2 && i < size; ++half, i += kWidth) {
      const Vec unit = ApplyActivation(
          activation, hn::MulAdd(hn::Sqrt(Read(variances + i)), normals[half], Read(&means[i])));
      Write(unit, &means[i], size - i);
      Write(unit * unit, variances + i, size - i);
    }
  }
}

void Exponentiate(std::span<const float> from, std::span<float> to) {
  const Index size = std::ssize(from);
  for (Index i = 0; i < size; i += kWidth) Write(Exp(Read(&from[i])), &to[i], size - i);
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

KYBERN_DISPATCH(float, DrawWeights,
                (std::uint64_t key, const WeightDistributions& distributions,
                 std::span<float> weights),
                (key, distributions, weights))
KYBERN_DISPATCH(void, AddDrawGradient,
                (const WeightDistributions& distributions, std::span<const float> weights,
                 const float* gradient, float importance, float* mean_gradient,
                 float* log_scale_gradient),
                (distributions, weights, gradient, importance, mean_gradient, log_scale_gradient))
KYBERN_DISPATCH(void, DrawUnits,
                (std::uint64_t key, Activation activation, std::span<float> means,
                 float* variances),
                (key, activation, means, variances))
KYBERN_DISPATCH(void, Exponentiate, (std::span<const float> from, std::span<float> to), (from, to))

}  // namespace kybern
#endif

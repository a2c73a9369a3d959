#include "nn/array_kernels.h"

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/array_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {

void FillNormal(std::uint64_t key, std::span<float> to) {
  const Index size = std::ssize(to);
  for (Index i = 0; i < size; i += 2 * kWidth) {
    Vec first;
    Vec second;
    NormalPair(hn::Iota(BitsTag(), i), SplatBits(key), SplatBits(key >> 32), first, second);
    Write(first, to.data() + i, size - i);
    if (i + kWidth < size) Write(second, to.data() + i + kWidth, size - i - kWidth);
  }
}

void FillUniform(std::uint64_t key, std::span<float> to) {
  const Index size = std::ssize(to);
  for (Index i = 0; i < size; i += kWidth) {
    const Bits bits = RandomBits(hn::Iota(BitsTag(), i), SplatBits(key), SplatBits(key >> 32));
    Write(ToUniform(bits), to.data() + i, size - i);
  }
}

void ComputeLog(std::span<const float> from, std::span<float> to) {
  const Index size = std::ssize(from);
  for (Index i = 0; i < size; i += kWidth) Write(Log(Read(&from[i])), &to[i], size - i);
}

void Logistic(std::span<const float> from, std::span<float> to) {
  const Index size = std::ssize(from);
  for (Index i = 0; i < size; i += kWidth) Write(Sigmoid(Read(&from[i])), &to[i], size - i);
}

float ComputeSquaredNorm(std::span<const float> values) {
  return Dot(values.data(), values.data(), std::ssize(values));
}

void ClampRows(ConstView from, ConstView bounds, View to) {
  for (Index row = 0; row < from.rows; ++row) {
    const float low = bounds[0][row];
    const float high = bounds[1][row];
    ForEachVector(from.cols, [=](Index i, Index count) {
      Write(Clamp(Read(from[row] + i), low, high), to[row] + i, count);
    });
  }
}

void UpdateMovingAverage(std::span<const float> values, float rate, std::span<float> average) {
  const Index size = std::ssize(values);
  for (Index i = 0; i < size; i += kWidth) {
    const Vec old = Read(&average[i]);
    Write(hn::MulAdd(Splat(rate), Read(&values[i]) - old, old), &average[i], size - i);
  }
}

void AddPriorGradient(std::span<const float> parameters, std::span<const float> anchor,
                      float strength, std::span<float> gradient) {
  ForEachVector(std::ssize(anchor), [=](Index i, Index count) {
    const Vec distance = Read(&parameters[i]) - Read(&anchor[i]);
    Write(hn::MulAdd(Splat(strength), distance, Read(&gradient[i])), &gradient[i], count);
  });
}

void AdamUpdate(const AdamStep& step, const float* gradient, float* mean, float* square,
                std::span<float> parameters) {
  const Vec scale = Splat(step.gradient_scale);
  const Vec rate = Splat(step.rate);
  const Vec retention = Splat(1 - step.decay);
  ForEachVector(std::ssize(parameters), [=](Index i, Index count) {
    const Vec g = Read(gradient + i) * scale;
    const Vec m = hn::MulAdd(Splat(kAdamBeta1), Read(mean + i) - g, g);
    const Vec v = hn::MulAdd(Splat(kAdamBeta2), Read(square + i) - g * g, g * g);
    Write(m, mean + i, count);
    Write(v, square + i, count);
    const Vec direction = m * hn::ApproximateReciprocalSqrt(v + Splat(1e-16F));
    Write(hn::NegMulAdd(rate, direction, retention * Read(&parameters[i])), &parameters[i], count);
  });
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

KYBERN_DISPATCH(void, FillNormal, (std::uint64_t key, std::span<float> to), (key, to))
KYBERN_DISPATCH(void, FillUniform, (std::uint64_t key, std::span<float> to), (key, to))
KYBERN_DISPATCH(void, ComputeLog, (std::span<const float> from, std::span<float> to), (from, to))
KYBERN_DISPATCH(void, Logistic, (std::span<const float> from, std::span<float> to), (from, to))
KYBERN_DISPATCH(float, ComputeSquaredNorm, (std::span<const float> values), (values))
KYBERN_DISPATCH(void, ClampRows, (ConstView from, ConstView bounds, View to), (from, bounds, to))
KYBERN_DISPATCH(void, UpdateMovingAverage,
                (std::span<const float> values, float rate, std::span<float> average),
                (values, rate, average))
KYBERN_DISPATCH(void, AddPriorGradient,
                (std::span<const float> parameters, std::span<const float> anchor, float strength,
                 std::span<float> gradient),
                (parameters, anchor, strength, gradient))
KYBERN_DISPATCH(void, AdamUpdate,
                (const AdamStep& step, const float* gradient, float* mean, float* square,
                 std::span<float> parameters),
                (step, gradient, mean, square, parameters))

}  // namespace kybern
#endif

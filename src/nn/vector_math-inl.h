// Vector helpers for kernel files. Highway includes this once per instruction set.
#if defined(KYBERN_NN_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KYBERN_NN_VECTOR_MATH_INL_H_
#undef KYBERN_NN_VECTOR_MATH_INL_H_
#else
#define KYBERN_NN_VECTOR_MATH_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cstdint>
#include <numbers>

#include "core/matrix.h"
#include "nn/dense_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using BitsTag = hn::RebindToUnsigned<FloatTag>;
using Vec = hn::Vec<FloatTag>;
using Bits = hn::Vec<BitsTag>;

inline constexpr Index kWidth = hn::MaxLanes(FloatTag());

HWY_INLINE Vec Splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Bits SplatBits(std::uint32_t value) { return hn::Set(BitsTag(), value); }
HWY_INLINE Vec Read(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void Write(Vec value, float* to) { hn::StoreU(value, FloatTag(), to); }

// Writes no more than `count` lanes.
HWY_INLINE void Write(Vec value, float* to, Index count) {
  if (count >= kWidth) {
    Write(value, to);
  } else {
    hn::BlendedStore(value, hn::FirstN(FloatTag(), count), FloatTag(), to);
  }
}

// Calls `visit(first, count)` along `size` floats. Only the last call can need a masked store.
template <class Visit>
HWY_INLINE void ForEachVector(Index size, const Visit& visit) {
  Index first = 0;
  for (; first + kWidth <= size; first += kWidth) visit(first, kWidth);
  if (first < size) visit(first, size - first);
}

// Zero in the lanes from `count` on.
HWY_INLINE Vec KeepFirst(Vec value, Index count) {
  return count >= kWidth ? value : hn::IfThenElseZero(hn::FirstN(FloatTag(), count), value);
}

HWY_INLINE float SumLanes(Vec value) { return hn::GetLane(hn::SumOfLanes(FloatTag(), value)); }

HWY_INLINE float Dot(const float* left, const float* right, Index size) {
  // Four independent accumulators hide the latency of the multiply-add.
  Vec sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  Index i = 0;
  for (; i + 4 * kWidth <= size; i += 4 * kWidth) {
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k)
      sums[k] = hn::MulAdd(Read(left + i + k * kWidth), Read(right + i + k * kWidth), sums[k]);
  }
  for (; i < size; i += kWidth)
    sums[0] = sums[0] + KeepFirst(Read(left + i) * Read(right + i), size - i);
  return SumLanes(sums[0] + sums[1] + sums[2] + sums[3]);
}

HWY_INLINE Vec Clamp(Vec x, float low, float high) {
  return hn::Min(hn::Max(x, Splat(low)), Splat(high));
}
HWY_INLINE Vec Exp(Vec x) { return hn::Exp(FloatTag(), Clamp(x, -80, 80)); }
HWY_INLINE Vec Log(Vec x) { return hn::Log(FloatTag(), x); }
HWY_INLINE Vec Sigmoid(Vec x) { return Splat(1) / (Splat(1) + Exp(hn::Neg(x))); }

// From 0 at -2 to 1 at 2, for x between them.
HWY_INLINE Vec Smoothstep(Vec x) {
  return hn::MulAdd(x, hn::MulAdd(x * x, Splat(-1.0F / 32), Splat(3.0F / 8)), Splat(0.5F));
}
HWY_INLINE Vec ApplyActivation(Activation activation, Vec x) {
  if (activation == Activation::kNone) return x;
  return activation == Activation::kRelu ? hn::Max(x, Splat(0)) : x * Smoothstep(Clamp(x, -2, 2));
}

// Random bits as a keyed hash of a counter, so that no generator state is carried between lanes.
HWY_INLINE Bits RandomBits(Bits counter, Bits key_low, Bits key_high) {
  Bits x = counter * SplatBits(0x9e3779b9) + key_low;
  x = hn::Xor(x, hn::ShiftRight<16>(x)) * SplatBits(0x7feb352d) + key_high;
  x = hn::Xor(x, hn::ShiftRight<15>(x)) * SplatBits(0x846ca68b);
  return hn::Xor(x, hn::ShiftRight<16>(x));
}

// In (0, 1), from the top 23 bits.
HWY_INLINE Vec ToUniform(Bits bits) {
  const auto whole = hn::BitCast(hn::RebindToSigned<FloatTag>(), hn::ShiftRight<9>(bits));
  return hn::MulAdd(hn::ConvertTo(FloatTag(), whole), Splat(0x1p-23F), Splat(0x1p-24F));
}

// For normal numbers only, to 1e-6, and with no division: x = m 2^e with m near 1, and a Chebyshev
// fit of log(m) / (m - 1).
HWY_INLINE Vec ApproximateLog(Vec x) {
  const hn::RebindToSigned<FloatTag> whole;
  const auto bits = hn::BitCast(whole, x);
  const auto exponent = hn::ShiftRight<23>(bits - hn::Set(whole, 0x3f3504f3));
  const Vec offset = hn::BitCast(FloatTag(), bits - hn::ShiftLeft<23>(exponent)) - Splat(1);
  Vec ratio = Splat(0.11657806F);
  for (const float term :
       {-0.1857384F, 0.20525444F, -0.24920336F, 0.33313563F, -0.50000877F, 1.000001F})
    ratio = hn::MulAdd(ratio, offset, Splat(term));
  return hn::MulAdd(hn::ConvertTo(FloatTag(), exponent), Splat(std::numbers::ln2_v<float>),
                    ratio * offset);
}

// Two independent standard normals (Box and Muller 1958), from counters 2c and 2c + 1. The angle
// spans pi radians, where short Taylor series suffice, and a spare bit mirrors it.
HWY_INLINE void NormalPair(Bits counter, Bits key_low, Bits key_high, Vec& first, Vec& second) {
  const Bits radial = RandomBits(counter + counter, key_low, key_high);
  const Bits angular = RandomBits(counter + counter + SplatBits(1), key_low, key_high);
  const Vec radius = hn::Sqrt(Splat(-2) * ApproximateLog(ToUniform(radial)));
  const Vec angle = (ToUniform(angular) - Splat(0.5F)) * Splat(std::numbers::pi_v<float>);
  const Vec square = angle * angle;
  Vec sine = Splat(1.0F / 362880);
  for (const float term : {-1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F}) {
    sine = hn::MulAdd(sine, square, Splat(term));
  }
  Vec cosine = Splat(1.0F / 40320);
  for (const float term : {-1.0F / 720, 1.0F / 24, -0.5F, 1.0F}) {
    cosine = hn::MulAdd(cosine, square, Splat(term));
  }
  first = radius * angle * sine;
  second = hn::Xor(radius * cosine, hn::BitCast(FloatTag(), hn::ShiftLeft<31>(angular)));
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "simulators/slice_kernels.h"

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulators/slice_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {

// Units are s, mV and mM. The equations are in docs/simulators.md.
void IntegrateSlices(View slices, const std::uint32_t* keys_low, const std::uint32_t* keys_high,
                     View potentials, View fields) {
  constexpr float kDt = 0.001F;
  constexpr int kSubstepsPerSample = 20;
  // The slow drive has a standard deviation of 0.3 and a time constant of 30 s.
  const Vec slow_noise_scale = Splat(0.3F * std::sqrt(2 * kDt / 30));
  const Vec one = Splat(1);
  for (Index col = 0; col < slices.cols; col += kWidth) {
    const Index count = slices.cols - col;
    const Bits key_low = hn::LoadU(BitsTag(), keys_low + col);
    const Bits key_high = hn::LoadU(BitsTag(), keys_high + col);
    Vec rows[kSliceRows];
    for (Index row = 0; row < kSliceRows; ++row) rows[row] = Read(slices[row] + col);
    auto& [v, x, k, na, w, baseline, k_bath, g_exc] = rows;
    std::uint32_t counter = 0;
    Vec first;
    Vec second;
    for (Index sample = 0; sample < kSliceSamplesPerStep; ++sample) {
      Vec sum = Splat(0);
      for (int substep = 0; substep < kSubstepsPerSample; ++substep) {
        NormalPair(SplatBits(counter++), key_low, key_high, first, second);
        const Vec rate = Splat(70) * Sigmoid(v - Splat(10));
        const Vec pump = Splat(0.2F / 1.75F) / ((one + Exp(Splat(3.5F) - k)) *
                                                (one + Exp((Splat(25) - na) * Splat(1.0F / 3))));
        const Vec input = Splat(13.3F) * Log(k * Splat(1.0F / 3)) + w +
                          Splat(0.05F) * (Splat(-15) - v) - v + g_exc * x * rate;
        v = v + Splat(0.5F) * first + Splat(kDt / 0.002F) * input;
        x = x + Splat(kDt) * ((one - x) * Splat(0.5F) - Splat(0.01F) * x * rate);
        k = k +
            Splat(kDt) * ((k_bath - k) * Splat(1 / 17.5F) - Splat(20) * pump + Splat(0.02F) * rate);
        na = na + Splat(kDt) *
                      ((Splat(10) - na) * Splat(1.0F / 35) - Splat(3) * pump + Splat(0.03F) * rate);
        w = w + (slow_noise_scale * second - Splat(kDt / 30) * w);
        sum = sum + v;
      }
      const Vec mean = sum * Splat(1.0F / kSubstepsPerSample);
      baseline = baseline + (mean - baseline) * Splat(0.02F / 5);
      NormalPair(SplatBits(counter++), key_low, key_high, first, second);
      Write(mean, potentials[sample] + col, count);
      Write(mean - baseline + Splat(0.5F) * first, fields[sample] + col, count);
    }
    for (Index row = 0; row < kSliceRows; ++row) Write(rows[row], slices[row] + col, count);
  }
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

HWY_EXPORT(IntegrateSlices);

void IntegrateSlices(View slices, const std::uint32_t* keys_low, const std::uint32_t* keys_high,
                     View potentials, View fields) {
  HWY_DYNAMIC_DISPATCH(IntegrateSlices)(slices, keys_low, keys_high, potentials, fields);
}

}  // namespace kybern
#endif

#include "nn/head_kernels.h"

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/head_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {
namespace {

using ComponentVectors = Vec[MixtureDensityHead::kMaxComponentCount];

// The log scale is raw / sqrt(1 + (raw / 7)^2), so that no component can collapse to a point.
HWY_INLINE Vec ComputeSquashFactor(Vec raw) {
  const Vec square = hn::MulAdd(raw * raw, Splat(1.0F / 49), Splat(1));
  // One Newton iteration is much faster than a square root and a division.
  const Vec estimate = hn::ApproximateReciprocalSqrt(square);
  return estimate * hn::MulAdd(square * estimate, estimate * Splat(-0.5F), Splat(1.5F));
}

HWY_INLINE Vec ComputeScale(Vec raw) { return Exp(raw * ComputeSquashFactor(raw)); }

// Converts `logits` to probabilities in place, and returns the log of the normalizer.
HWY_INLINE Vec Softmax(ComponentVectors& logits, Index count) {
  Vec top = logits[0];
  for (Index k = 1; k < count; ++k) top = hn::Max(top, logits[k]);
  Vec sum = Splat(0);
  for (Index k = 0; k < count; ++k) {
    logits[k] = Exp(logits[k] - top);
    sum = sum + logits[k];
  }
  const Vec inverse = Splat(1) / sum;
  for (Index k = 0; k < count; ++k) logits[k] = logits[k] * inverse;
  return top + Log(sum);
}

HWY_INLINE Vec ComputeMixtureWeights(const MixtureDensityHead& head, ConstView outputs, Index col,
                                     ComponentVectors& weights) {
  weights[0] = Read(outputs[0] + col);
  for (Index k = 1; k < head.component_count; ++k) weights[k] = Read(outputs[k] + col);
  return Softmax(weights, head.component_count);
}

HWY_INLINE Vec ComputeMixtureLoss(const MixtureDensityHead& head, ConstView outputs,
                                  ConstView targets, Index col, View gradient) {
  const Index count = outputs.cols - col;
  ComponentVectors prior;
  ComponentVectors posterior;
  const Vec normalizer = ComputeMixtureWeights(head, outputs, col, prior);
  posterior[0] = Splat(0);
  for (Index k = 0; k < head.component_count; ++k) {
    posterior[k] = Read(outputs[k] + col);
    if (head.marked_component_count > 0) {
      const Vec mark = Read(targets[head.target_count() - 1] + col);
      const auto is_excluded =
          mark == Splat(k < head.component_count - head.marked_component_count ? 1 : 0);
      posterior[k] = hn::IfThenElse(is_excluded, Splat(-1e30F), posterior[k]);
    }
    for (Index v = 0; v < head.value_count; ++v) {
      const Vec target = Read(targets[v] + col);
      const auto missing = hn::IsNaN(target);
      const Vec raw = Read(outputs[head.scale(k, v)] + col);
      const Vec squash = ComputeSquashFactor(raw);
      const Vec precision = Exp(hn::Neg(raw * squash));
      const Vec z = (target - Read(outputs[head.mean(k, v)] + col)) * precision;
      posterior[k] =
          posterior[k] - hn::IfThenZeroElse(missing, hn::MulAdd(Splat(0.5F) * z, z, raw * squash));
      if (gradient.data == nullptr) continue;
      const Vec scale_gradient = hn::NegMulAdd(z, z, Splat(1)) * squash * squash * squash;
      Write(hn::IfThenZeroElse(missing, hn::Neg(z * precision)), gradient[head.mean(k, v)] + col,
            count);
      Write(hn::IfThenZeroElse(missing, scale_gradient), gradient[head.scale(k, v)] + col, count);
    }
  }
  const Vec log_evidence = Softmax(posterior, head.component_count);
  for (Index k = 0; gradient.data != nullptr && k < head.component_count; ++k) {
    Write(prior[k] - posterior[k], gradient[k] + col, count);
    for (Index row = head.mean(k, 0); row < head.mean(k + 1, 0); ++row) {
      Write(Read(gradient[row] + col) * posterior[k], gradient[row] + col, count);
    }
  }
  return normalizer - log_evidence;
}

}  // namespace

void ComputeHeadLoss(const MixtureDensityHead& head, ConstView outputs, ConstView targets,
                     float* losses, View gradient) {
  for (Index col = 0; col < outputs.cols; col += kWidth) {
    const Index count = outputs.cols - col;
    Vec loss = head.component_count > 0 ? ComputeMixtureLoss(head, outputs, targets, col, gradient)
                                        : Splat(0);
    for (Index f = 0; f < head.binary_output_count; ++f) {
      const Vec logit = Read(outputs[head.first_binary_output() + f] + col);
      const Vec target = Read(targets[head.value_count + f] + col);
      const auto missing = hn::IsNaN(target);
      const Vec softplus = hn::Max(logit, Splat(0)) + Log(Splat(1) + Exp(hn::Neg(hn::Abs(logit))));
      loss = loss + hn::IfThenZeroElse(missing, hn::NegMulAdd(target, logit, softplus));
      if (gradient.data == nullptr) continue;
      Write(hn::IfThenZeroElse(missing, Sigmoid(logit) - target),
            gradient[head.first_binary_output() + f] + col, count);
    }
    Write(loss, losses + col, count);
  }
}

void ApplyBetaNllWeights(const MixtureDensityHead& head, ConstView outputs, View gradient) {
  for (Index v = 0; v < head.value_count; ++v) {
    const float* raw = outputs[head.scale(0, v)];
    Vec sum = Splat(0);
    for (Index col = 0; col < outputs.cols; col += kWidth)
      sum = sum + KeepFirst(ComputeScale(Read(raw + col)), outputs.cols - col);
    const Vec per_mean = Splat(static_cast<float>(outputs.cols) / SumLanes(sum));
    for (Index col = 0; col < outputs.cols; col += kWidth) {
      const Vec weight = ComputeScale(Read(raw + col)) * per_mean;
      for (float* row : {gradient[head.mean(0, v)], gradient[head.scale(0, v)]})
        Write(Read(row + col) * weight, row + col, outputs.cols - col);
    }
  }
}

void SampleHead(const MixtureDensityHead& head, ConstView outputs, const float* uniforms,
                ConstView normals, View values) {
  for (Index col = 0; col < outputs.cols; col += kWidth) {
    ComponentVectors cumulative;
    ComputeMixtureWeights(head, outputs, col, cumulative);
    for (Index k = 1; k < head.component_count; ++k)
      cumulative[k] = cumulative[k] + cumulative[k - 1];
    const Vec uniform = Read(uniforms + col);
    for (Index v = 0; v < head.value_count; ++v) {
      Vec mean = Read(outputs[head.mean(0, v)] + col);
      Vec raw = Read(outputs[head.scale(0, v)] + col);
      for (Index k = 1; k < head.component_count; ++k) {
        const auto later = uniform > cumulative[k - 1];
        mean = hn::IfThenElse(later, Read(outputs[head.mean(k, v)] + col), mean);
        raw = hn::IfThenElse(later, Read(outputs[head.scale(k, v)] + col), raw);
      }
      Write(hn::MulAdd(ComputeScale(raw), Read(normals[v] + col), mean), values[v] + col,
            outputs.cols - col);
    }
  }
}

void ComputeHeadMean(const MixtureDensityHead& head, ConstView outputs, View expected) {
  for (Index col = 0; col < outputs.cols; col += kWidth) {
    const Index count = outputs.cols - col;
    if (head.component_count > 0) {
      ComponentVectors weights;
      ComputeMixtureWeights(head, outputs, col, weights);
      for (Index v = 0; v < head.value_count; ++v) {
        Vec mean = Splat(0);
        for (Index k = 0; k < head.component_count; ++k) {
          mean = hn::MulAdd(weights[k], Read(outputs[head.mean(k, v)] + col), mean);
        }
        Write(mean, expected[v] + col, count);
      }
    }
    for (Index row = head.value_count; row < expected.rows; ++row) {
      const Vec logit = Read(outputs[head.first_binary_output() + row - head.value_count] + col);
      Write(Sigmoid(logit), expected[row] + col, count);
    }
  }
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

KYBERN_DISPATCH(void, ComputeHeadLoss,
                (const MixtureDensityHead& head, ConstView outputs, ConstView targets,
                 float* losses, View gradient),
                (head, outputs, targets, losses, gradient))
KYBERN_DISPATCH(void, ApplyBetaNllWeights,
                (const MixtureDensityHead& head, ConstView outputs, View gradient),
                (head, outputs, gradient))
KYBERN_DISPATCH(void, SampleHead,
                (const MixtureDensityHead& head, ConstView outputs, const float* uniforms,
                 ConstView normals, View values),
                (head, outputs, uniforms, normals, values))
KYBERN_DISPATCH(void, ComputeHeadMean,
                (const MixtureDensityHead& head, ConstView outputs, View expected),
                (head, outputs, expected))

}  // namespace kybern
#endif

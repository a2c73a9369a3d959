#include "nn/dense_kernels.h"

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/dense_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {
namespace {

// c = a b. Entries of `a` are broadcast one at a time, so any strides are equally fast.
struct Product {
  const float* a;
  Index a_row_stride;
  Index a_depth_stride;
  ConstView b;
  View c;
};

// An epilogue defines the initial value of each sum, and the transform applied before storing it.
struct IdentityEpilogue {
  // If true, the rows of `a` have unit stride, which frees the registers that would address them.
  static constexpr bool kHasUnitRowStride = false;

  HWY_INLINE Vec Start(Index /*row*/, Index /*col*/) const { return Splat(0); }
  HWY_INLINE Vec End(Vec sum, Index /*row*/, Index /*col*/) const { return sum; }
};

template <Activation kActivation>
struct Activate {
  static constexpr bool kHasUnitRowStride = true;

  const float* bias;
  View preactivations;

  HWY_INLINE Vec Start(Index row, Index /*col*/) const { return Splat(bias[row]); }
  HWY_INLINE Vec End(Vec sum, Index row, Index col) const {
    if (kActivation == Activation::kSmooth && preactivations.data != nullptr)
      Write(sum, preactivations[row] + col, preactivations.cols - col);
    return ApplyActivation(kActivation, sum);
  }
};

struct BiasPerColumn : IdentityEpilogue {
  const float* bias;

  HWY_INLINE Vec Start(Index /*row*/, Index col) const { return Read(bias + col); }
};

template <Activation kActivation>
struct Differentiate : IdentityEpilogue {
  ConstView preactivations;

  HWY_INLINE Vec End(Vec sum, Index row, Index col) const {
    const Vec x = Read(preactivations[row] + col);
    if constexpr (kActivation == Activation::kRelu) return hn::IfThenElseZero(x > Splat(0), sum);
    // The derivative of x Smoothstep(x), which is 0 and 1 at the ends.
    const Vec inner = Clamp(x, -2, 2);
    const Vec slope = hn::MulAdd(inner * inner, Splat(-1.0F / 8), Splat(3.0F / 4));
    return sum * hn::MulAdd(inner, slope, Splat(0.5F));
  }
};

// A block of c small enough to stay in registers for the whole sum.
template <int kRows, int kVectors, class Epilogue>
HWY_INLINE void MultiplyTile(const Product& p, const Epilogue& epilogue, Index row, Index col) {
  Vec sums[kRows][kVectors];
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = epilogue.Start(row + r, col + v * kWidth);
  }
  const float* a = p.a + row * p.a_row_stride;
  const float* b = p.b.data + col;
  for (Index k = p.b.rows; k > 0; --k, a += p.a_depth_stride, b += p.b.stride) {
    Vec right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = Read(b + v * kWidth);
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) {
      const Vec left = Splat(a[Epilogue::kHasUnitRowStride ? r : r * p.a_row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  }
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Index at = col + v * kWidth;
      Write(epilogue.End(sums[r][v], row + r, at), p.c[row + r] + at,
            v + 1 < kVectors ? kWidth : p.c.cols - at);
    }
  }
}

constexpr int kRegisters = kWidth == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;

// The arguments are copies so that the compiler knows that stores to c cannot change them.
template <int kVectors, class Epilogue>
HWY_NOINLINE void MultiplyPanel(const Product p, const Epilogue epilogue, Index col) {
  constexpr int kRows = 8 * kVectors <= kRegisters - 4 ? 8 : 6;
  Index row = 0;
  if constexpr (kVectors == 1 && kRegisters == 32 && Epilogue::kHasUnitRowStride) {
    for (; row + 16 <= p.c.rows; row += 16) MultiplyTile<16, 1>(p, epilogue, row, col);
  }
  for (; row + kRows <= p.c.rows; row += kRows)
    MultiplyTile<kRows, kVectors>(p, epilogue, row, col);
  // A tile with few rows is latency-bound, so one overlapping tile is faster than two small ones.
  if (p.c.rows - row > 4 && p.c.rows >= 6) {
    row = std::min(row, p.c.rows - 6) + 6;
    MultiplyTile<6, kVectors>(p, epilogue, row - 6, col);
  }
  if (p.c.rows - row > 2 && p.c.rows >= 4) {
    row = std::min(row, p.c.rows - 4) + 4;
    MultiplyTile<4, kVectors>(p, epilogue, row - 4, col);
  }
  for (; row + 2 <= p.c.rows; row += 2) MultiplyTile<2, kVectors>(p, epilogue, row, col);
  if (row < p.c.rows) MultiplyTile<1, kVectors>(p, epilogue, row, col);
}

template <class Epilogue>
void Multiply(const Product& p, const Epilogue& epilogue) {
  Index col = 0;
  if constexpr (kRegisters == 32) {
    // Five or six vectors are faster as panels of three.
    for (Index left = p.c.cols; left > 2 * kWidth; left = p.c.cols - col) {
      const bool four = left > 6 * kWidth || (left > 3 * kWidth && left <= 4 * kWidth);
      four ? MultiplyPanel<4>(p, epilogue, col) : MultiplyPanel<3>(p, epilogue, col);
      col += (four ? 4 : 3) * kWidth;
    }
  }
  for (; p.c.cols - col > kWidth; col += 2 * kWidth) MultiplyPanel<2>(p, epilogue, col);
  if (col < p.c.cols) MultiplyPanel<1>(p, epilogue, col);
}

// Splitting even from odd lanes, log2(width) times over, transposes a square of vectors.
HWY_INLINE void TransposeSquare(Vec (&square)[kWidth]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (Index span = 1; span < kWidth; span *= 2) {
    Vec split[kWidth];
#pragma GCC unroll 8
    for (Index i = 0; i < kWidth / 2; ++i) {
      split[i] = hn::ConcatEven(FloatTag(), square[2 * i + 1], square[2 * i]);
      split[i + kWidth / 2] = hn::ConcatOdd(FloatTag(), square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (Index i = 0; i < kWidth; ++i) square[i] = split[i];
  }
#else
  (void)square;
#endif
}

// Column j of `to` is read from `source(j)`.
template <class Source>
HWY_INLINE void Transpose(const Source& source, View to) {
  for (Index col = 0; col < to.cols; col += kWidth) {
    const float* from[kWidth];
    for (Index i = 0; i < kWidth; ++i) from[i] = source(std::min(col + i, to.cols - 1));
    for (Index row = 0; row < to.rows; row += kWidth) {
      Vec square[kWidth];
#pragma GCC unroll 16
      for (Index i = 0; i < kWidth; ++i) square[i] = Read(from[i] + row);
      TransposeSquare(square);
#pragma GCC unroll 16
      for (Index i = 0; i < kWidth; ++i) {
        if (row + i < to.rows) Write(square[i], to[row + i] + col, to.cols - col);
      }
    }
  }
}

constexpr Index kMaxNarrowColumnCount = kWidth / 4;

// For too few examples to fill a vector, the vectors run along the outputs instead. Each sum keeps
// its order, so an example's result does not depend on its index in the batch.
void ForwardNarrow(ConstView weights, ConstView x, Activation activation, View y,
                   View preactivations) {
  constexpr Index kChunk = 128;
  HWY_ALIGN float sums[std::max<Index>(kMaxNarrowColumnCount, 1) * kChunk];
  for (Index first = 0; first < y.rows; first += kChunk) {
    const Index count = std::min(kChunk, y.rows - first);
    const View transposed{sums, x.cols, PadToLanes(count), kChunk};
    Multiply({x.data, 1, x.stride, weights.Rows(0, x.rows).Cols(first, count), transposed},
             BiasPerColumn{{}, weights[x.rows] + first});
    const auto scatter = [&](View to) {
      for (Index col = 0; col < x.cols; ++col) {
#pragma GCC unroll 4
        for (Index i = 0; i < count; ++i) to[i][col] = transposed[col][i];
      }
    };
    if (preactivations.data != nullptr) scatter(preactivations.Rows(first, count));
    for (Index col = 0; col < x.cols; ++col) {
      for (Index i = 0; i < count; i += kWidth)
        Write(ApplyActivation(activation, Read(transposed[col] + i)), transposed[col] + i);
    }
    scatter(y.Rows(first, count));
  }
}

// With fewer outputs, the horizontal sum of a vector costs more than the unused lanes would.
constexpr Index kMinDotProductLength = 128;

// As ForwardNarrow: each derivative is a dot product along the outputs.
template <class Epilogue>
void BackwardNarrow(ConstView weights, ConstView dy, const Epilogue& epilogue, Index first,
                    View dx) {
  constexpr Index kChunk = 1024;
  HWY_ALIGN float column[kChunk];
  for (Index col = first; col < dx.cols; ++col) {
    Fill(dx.Cols(col, 1), 0);
    for (Index from = 0; from < dy.rows; from += kChunk) {
      const Index count = std::min(kChunk, dy.rows - from);
      Copy(dy.Rows(from, count).Cols(col, 1), {column, count, 1, 1});
      for (Index row = 0; row < dx.rows; ++row)
        dx[row][col] += Dot(weights[row] + from, column, count);
    }
  }
  for (Index row = 0; row < dx.rows; ++row)
    Write(epilogue.End(Read(dx[row] + first), row, first), dx[row] + first, dx.cols - first);
}

template <class Epilogue>
void MultiplyBackward(ConstView weights, ConstView dy, const Epilogue& epilogue, View dx) {
  const Index remainder = dx.cols % kWidth;
  const Index full =
      dx.cols -
      (dy.rows >= kMinDotProductLength && 2 * remainder <= kMaxNarrowColumnCount ? remainder : 0);
  Multiply({weights.data, weights.stride, 1, dy, dx.Cols(0, full)}, epilogue);
  if (full < dx.cols) BackwardNarrow(weights, dy, epilogue, full, dx);
}

}  // namespace

void DenseForward(ConstView weights, ConstView x, Activation activation, View y,
                  View preactivations) {
  if (const Index remainder = x.cols % kWidth;
      remainder > 0 && remainder <= kMaxNarrowColumnCount) {
    const Index full = x.cols - remainder;
    ForwardNarrow(
        weights, x.Cols(full, remainder), activation, y.Cols(full, remainder),
        preactivations.data != nullptr ? preactivations.Cols(full, remainder) : preactivations);
    x.cols = y.cols = full;
  }
  const Product product{weights.data, 1, weights.stride, x, y};
  const float* bias = weights[x.rows];
  switch (activation) {
    case Activation::kNone:
      return Multiply(product, Activate<Activation::kNone>{bias, preactivations});
    case Activation::kRelu:
      return Multiply(product, Activate<Activation::kRelu>{bias, preactivations});
    case Activation::kSmooth:
      return Multiply(product, Activate<Activation::kSmooth>{bias, preactivations});
  }
}

void DenseBackward(ConstView weights, ConstView dy, Activation activation, ConstView preactivations,
                   View dx) {
  switch (activation) {
    case Activation::kNone:
      return MultiplyBackward(weights, dy, IdentityEpilogue{}, dx);
    case Activation::kRelu:
      return MultiplyBackward(weights, dy, Differentiate<Activation::kRelu>{{}, preactivations},
                              dx);
    case Activation::kSmooth:
      return MultiplyBackward(weights, dy, Differentiate<Activation::kSmooth>{{}, preactivations},
                              dx);
  }
}

void DenseGradient(ConstView x, ConstView dy, View gradient, float* scratch) {
  const Index padded = PadToLanes(dy.rows);
  Transpose([&](Index row) { return dy[std::min(row, dy.rows - 1)]; },
            View{scratch, dy.cols, padded, padded});
  const ConstView transposed{scratch, dy.cols, dy.rows, padded};
  Multiply({x.data, x.stride, 1, transposed, gradient.Rows(0, x.rows)}, IdentityEpilogue{});
  for (Index col = 0; col < dy.rows; col += kWidth) {
    Vec even = Splat(0);
    Vec odd = dy.cols % 2 == 1 ? Read(transposed[dy.cols - 1] + col) : Splat(0);
    for (Index i = 0; i + 1 < dy.cols; i += 2) {
      even = even + Read(transposed[i] + col);
      odd = odd + Read(transposed[i + 1] + col);
    }
    Write(even + odd, gradient[x.rows] + col, dy.rows - col);
  }
}

void GatherColumns(ConstView table, std::span<const Index> rows, View to) {
  for (const Index row : rows) {
    for (Index i = 0; i < to.rows; i += kLanes) __builtin_prefetch(table[row] + i, 0, 2);
  }
  Transpose([&](Index j) { return table[rows[j]]; }, to);
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

KYBERN_DISPATCH(void, DenseForward,
                (ConstView weights, ConstView x, Activation activation, View y,
                 View preactivations),
                (weights, x, activation, y, preactivations))
KYBERN_DISPATCH(void, DenseBackward,
                (ConstView weights, ConstView dy, Activation activation, ConstView preactivations,
                 View dx),
                (weights, dy, activation, preactivations, dx))
KYBERN_DISPATCH(void, DenseGradient, (ConstView x, ConstView dy, View gradient, float* scratch),
                (x, dy, gradient, scratch))
KYBERN_DISPATCH(void, GatherColumns, (ConstView table, std::span<const Index> rows, View to),
                (table, rows, to))

}  // namespace kybern
#endif

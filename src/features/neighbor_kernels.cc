#include "features/neighbor_kernels.h"

#include <bit>

#include "nn/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "features/neighbor_kernels.cc"
#include <hwy/foreach_target.h>

#include "nn/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kybern::HWY_NAMESPACE {
namespace {

constexpr Index kVectorsPerBlock = kLanes / kWidth;

class BoxSearch {
 public:
  BoxSearch(const BoxTree& tree, const float* query, PointMatch best, Index first, Index last)
      : tree_(tree), query_(query), best_(best), first_(first), last_(last) {}

  PointMatch Run() {
    const Index top = std::ssize(tree_.levels) - 1;
    if (best_.point < 0) DescendGreedily(top, 0);
    const std::int32_t root = 0;
    SearchLevel(top, &root, 1);
    return best_;
  }

 private:
  // The squared distances to one vector of a block's entries.
  HWY_INLINE Vec ComputePointDistances(Index block, Index lane) const {
    const float* at = &tree_.levels[0][block * tree_.axes * kLanes + lane];
    Vec sum = Splat(0);
    for (Index axis = 0; axis < tree_.axes; ++axis, at += kLanes) {
      const Vec difference = Read(at) - Splat(query_[axis]);
      sum = hn::MulAdd(difference, difference, sum);
    }
    return sum;
  }

  HWY_INLINE Vec ComputeBoxDistances(Index level, Index block, Index lane) const {
    const float* at = &tree_.levels[level][block * tree_.axes * 2 * kLanes + lane];
    Vec sum = Splat(0);
    for (Index axis = 0; axis < tree_.axes; ++axis, at += 2 * kLanes) {
      const Vec x = Splat(query_[axis]);
      const Vec difference = hn::Max(Read(at), hn::Min(Read(at + kLanes), x)) - x;
      sum = hn::MulAdd(difference, difference, sum);
    }
    return sum;
  }

  HWY_INLINE void SearchLeaf(Index block) {
    for (Index lane = 0; lane < kLanes; lane += kWidth) {
      const Vec distances = ComputePointDistances(block, lane);
      std::uint8_t nearer[8] = {};
      hn::StoreMaskBits(FloatTag(), distances < Splat(best_.squared_distance), nearer);
      for (unsigned bits = nearer[0] | nearer[1] << 8; bits != 0; bits &= bits - 1) {
        const int i = std::countr_zero(bits);
        const Index point = tree_.point_indices[block * kLanes + lane + i];
        const float distance = hn::ExtractLane(distances, i);
        if (distance < best_.squared_distance && (point < first_ || point > last_))
          best_ = {point, distance};
      }
    }
  }

  // Descends through the nearest boxes to a first match, which bounds SearchLevel.
  void DescendGreedily(Index level, Index block) {
    if (level == 0) return SearchLeaf(block);
    float distances[kLanes];
    for (Index lane = 0; lane < kLanes; lane += kWidth)
      Write(ComputeBoxDistances(level, block, lane), distances + lane);
    while (best_.point < 0) {
      float* nearest = std::min_element(distances, distances + kLanes);
      if (!(*nearest < best_.squared_distance)) return;
      *nearest = best_.squared_distance;
      DescendGreedily(level - 1, block * kLanes + (nearest - distances));
    }
  }

  // Breadth-first in batches, so that no load or branch depends on the previous block.
  void SearchLevel(Index level, const std::int32_t* blocks, Index count) {
    if (level == 0) {
      for (Index i = 0; i < count; ++i) SearchLeaf(blocks[i]);
      return;
    }
    constexpr Index kBatch = 48;
    const hn::RebindToSigned<FloatTag> index_tag;
    std::int32_t children[kBatch + (kVectorsPerBlock + 1) * kWidth];
    Index child_count = 0;
    for (Index i = 0; i < count; ++i) {
      for (Index lane = 0; lane < kLanes; lane += kWidth) {
        const auto near =
            ComputeBoxDistances(level, blocks[i], lane) < Splat(best_.squared_distance);
        const auto entries = hn::Iota(index_tag, 0) + hn::Set(index_tag, blocks[i] * kLanes + lane);
        hn::StoreU(hn::Compress(entries, hn::RebindMask(index_tag, near)), index_tag,
                   children + child_count);
        child_count += hn::CountTrue(FloatTag(), near);
      }
      if (child_count < kBatch && i + 1 < count) continue;
      SearchLevel(level - 1, children, child_count);
      child_count = 0;
    }
  }

  const BoxTree& tree_;
  const float* query_;
  PointMatch best_;
  Index first_;
  Index last_;
};

}  // namespace

PointMatch SearchBoxes(const BoxTree& tree, const float* query, PointMatch best, Index first,
                       Index last) {
  return BoxSearch(tree, query, best, first, last).Run();
}

}  // namespace kybern::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kybern {

HWY_EXPORT(SearchBoxes);

PointMatch SearchBoxes(const BoxTree& tree, const float* query, PointMatch best, Index first,
                       Index last) {
  return HWY_DYNAMIC_DISPATCH(SearchBoxes)(tree, query, best, first, last);
}

}  // namespace kybern
#endif

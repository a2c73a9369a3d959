#include "policy/ddqn/prioritized_replay.h"

#include <array>
#include <bit>

namespace kybern {

PrioritizedReplayBuffer::PrioritizedReplayBuffer(Index width, const Options& options)
    : options_(options), table_(options.capacity, width) {}

std::span<float> PrioritizedReplayBuffer::Add() {
  const Index row = added_count_++ % options_.capacity;
  if (row == size()) errors_.emplace_back();
  SetError(row, std::numeric_limits<float>::max());
  return table_.Row(row);
}

void PrioritizedReplayBuffer::SetError(Index row, float error) {
  errors_[row] = std::abs(error);
  ++change_count_;
}

void PrioritizedReplayBuffer::Draw(Random& random, std::span<Index> rows,
                                   std::span<float> weights) {
  // Sorting only after changes to half the rows gives a constant amortized cost.
  if (2 * change_count_ > std::ssize(order_)) SortByPriority();
  const Index sorted_count = std::ssize(order_);
  const auto inverse_exponent = static_cast<float>(1 / (1 - options_.priority_exponent));
  const auto correction =
      static_cast<float>(options_.priority_exponent * options_.importance_exponent);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    // Inverse transform sampling of the power law gives the rank as a fraction of the row count.
    const float log_quantile =
        inverse_exponent *
        std::log(static_cast<float>((i + 1 - random.DrawUniform()) / std::ssize(rows)));
    rows[i] = order_[std::min(static_cast<Index>(std::exp(log_quantile) * sorted_count),
                              sorted_count - 1)];
    weights[i] = std::exp(correction * log_quantile);
  }
}

// A counting sort on the leading bits of each error, so errors within 6% of each other may tie.
void PrioritizedReplayBuffer::SortByPriority() {
  constexpr int kDroppedBits = 19;
  constexpr std::uint32_t kBuckets = 1U << (31 - kDroppedBits);
  const auto bucket = [](float error) {
    return kBuckets - 1 - (std::bit_cast<std::uint32_t>(error) >> kDroppedBits);
  };
  std::array<std::int32_t, kBuckets> offsets{};
  for (const float error : errors_) ++offsets[bucket(error)];
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0);
  order_.resize(errors_.size());
  for (std::int32_t row = 0; row < size(); ++row) order_[offsets[bucket(errors_[row])]++] = row;
  change_count_ = 0;
}

}  // namespace kybern

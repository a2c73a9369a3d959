// Prints one core's float32 peak in GFLOP/s, from independent multiply-add chains.
#include <chrono>
#include <iostream>

int main() {
#ifdef __AVX512F__
  using Vector = float __attribute__((vector_size(64)));
#else
  using Vector = float __attribute__((vector_size(32)));
#endif
  constexpr int kChainCount = 12;
  constexpr long kRoundCount = 400'000'000;
  const volatile float seed = 0.5F;
  Vector sums[kChainCount];
  for (Vector& sum : sums) sum = Vector{} + seed;
  const Vector factor = Vector{} + seed;
  const auto start = std::chrono::steady_clock::now();
  for (long round = 0; round < kRoundCount; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  constexpr int kFlopsPerRound = 2 * kChainCount * sizeof(Vector) / sizeof(float);
  std::cout << kRoundCount * 1e-9 * kFlopsPerRound / elapsed.count() << '\n';
  return total[0] > 0 ? 0 : 1;
}

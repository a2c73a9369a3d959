// The inner loop of reading a table.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/text.h"

namespace kybern {

struct BareNumber {
  // Null if the text does not begin with a number within the range of a float.
  const char* end;
  double value;
  bool has_point;
};

// This many bytes past the text must be readable, and the first of them zero.
inline constexpr int kBareNumberPadding = 16;

// The value of eight decimal digits, one per byte, with the most significant in the lowest byte.
inline std::uint64_t CombineDigits(std::uint64_t digits) {
  constexpr std::uint64_t kMask = 0x000000ff000000ff;
  const std::uint64_t pairs = digits * 10 + (digits >> 8);
  return ((pairs & kMask) * (100 + (1'000'000ULL << 32)) +
          (pairs >> 16 & kMask) * (1 + (10'000ULL << 32))) >>
         32;
}

// Fast path for fixed-point decimals, eight digits at a time: up to 15 digits give the correctly
// rounded value in one division (Clinger 1990). Other forms use from_chars, at half the speed.
[[gnu::always_inline]] inline BareNumber ParseBareNumber(const char* start, const char* end) {
  static constexpr std::uint64_t kPowersOfTen[] = {1,      10,      100,      1000,     10000,
                                                   100000, 1000000, 10000000, 100000000};
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  const bool negative = *start == '-';
  const char* const first = start + static_cast<int>(negative);
  const char* cursor = first;
  std::uint64_t digits = 0;
  for (; static_cast<unsigned char>(*cursor - '0') < 10; ++cursor)
    digits = 10 * digits + (*cursor - '0');
  const bool whole_part = cursor != first;
  const bool has_point = *cursor == '.';
  std::uint64_t scale = 1;
  if (has_point) {
    ++cursor;
    for (int round = 0; round < 2; ++round) {
      std::uint64_t word = 0;
      std::memcpy(&word, cursor, sizeof word);
      word ^= '0' * kEachByte;
      const int count = std::countr_zero(((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte) / 8;
      word = word << (32 - 4 * count) << (32 - 4 * count);
      digits = digits * kPowersOfTen[count] + CombineDigits(word);
      scale *= kPowersOfTen[count];
      cursor += count;
      if (static_cast<unsigned char>(*cursor - '0') >= 10) break;
    }
  }
  if (whole_part && cursor - first <= 15 && (*cursor | 0x20) != 'e') [[likely]] {
    auto value = static_cast<double>(static_cast<std::int64_t>(digits));
    if (has_point) value /= static_cast<double>(static_cast<std::int64_t>(scale));
    return {cursor, std::copysign(value, 0.5 - static_cast<int>(negative)), has_point};
  }
  double value = 0;
  cursor = ParseNumberPrefix(start, end, value);
  return {std::abs(value) < 3e38 ? cursor : nullptr, value, has_point};
}

}  // namespace kybern

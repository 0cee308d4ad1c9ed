// NEON's product of small matrices of bytes.
#pragma once

#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {

/// Each operand is two vectors of eight bytes. Lane 2i + j gains the dot product of a's i and b's
/// j.
SKIFF_INLINE Ints add_two_by_two(Ints sums, Bytes a, Bytes b) {
  return as<Ints>(vmmlaq_s32(as<int32x4_t>(sums), as<int8x16_t>(a), as<int8x16_t>(b)));
}

/// Turns two rows of four sums into two such squares, or back.
SKIFF_INLINE void swap_inner_halves(Ints& a, Ints& b) {
  const auto x = as<int64x2_t>(a);
  const auto y = as<int64x2_t>(b);
  a = as<Ints>(vzip1q_s64(x, y));
  b = as<Ints>(vzip2q_s64(x, y));
}

}  // namespace skiff::cpu::SKIFF_ISA

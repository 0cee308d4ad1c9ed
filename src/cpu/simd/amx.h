// The eight tile registers of AMX. They are in assembly, because GCC 12's intrinsics do not tell
// the compiler which memory they read.
#pragma once

#include "cpu/simd/simd.h"

namespace skiff::cpu::SKIFF_ISA {

/// Tiles 0 to 3 are sums, 4 and 5 rows of the left operand, and 6 and 7 k-groups of the right.
struct AmxTiles {
  static constexpr int kRows = 16;
  static constexpr int kRowBytes = 64;

  /// For steps that take `depth_bytes` of each left row: whole k-groups, and at most kRowBytes.
  SKIFF_INLINE static void configure(int64_t depth_bytes) {
    struct alignas(64) {
      uint8_t palette = 1;
      uint8_t reserved[15] = {};
      uint16_t row_bytes[16] = {};
      uint8_t rows[16] = {};
    } shapes;
    SKIFF_UNROLL for (int tile = 0; tile < 8; ++tile) {
      shapes.row_bytes[tile] = static_cast<uint16_t>(tile / 2 == 2 ? depth_bytes : kRowBytes);
      shapes.rows[tile] = static_cast<uint8_t>(tile / 2 == 3 ? depth_bytes / 4 : kRows);
    }
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  /// Until then the system saves the tiles at each switch of threads.
  SKIFF_INLINE static void release() { asm volatile("tilerelease"); }

  template <int kTile>
  SKIFF_INLINE static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }
  /// Strides are in bytes.
  template <int kTile>
  SKIFF_INLINE static void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  /// The same, for memory that is not worth keeping in L1.
  template <int kTile>
  SKIFF_INLINE static void stream(const void* from, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  SKIFF_INLINE static void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }

  /// Adds the product of two tiles of bytes, the left of which are signed. Sums wrap around.
  template <int kSums, int kLeft, int kRight, bool kRightIsUnsigned>
  SKIFF_INLINE static void dot() {
    if constexpr (kRightIsUnsigned) {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    } else {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
    }
  }
  template <int kSums, int kLeft, int kRight>
  SKIFF_INLINE static void dot_bf16() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
  }
};

}  // namespace skiff::cpu::SKIFF_ISA

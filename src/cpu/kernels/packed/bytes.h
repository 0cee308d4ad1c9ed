// What the rounding of rows and the products with them must agree on.
//
// Without a dot product of bytes, a set multiplies twice as fast into words as into 32 bits. Codes
// of 2 and 4 bits leave room for a run of 32 products in words. Codes of 8 bits leave room only for
// small values, so a run with larger ones is split into two digits, 16 * high + low, each from -15
// to 15, and is multiplied twice. Nothing ever saturates.
#pragma once

#include "cpu/kernels/packed/common.h"

namespace skiff::cpu::SKIFF_ISA::packed {

inline constexpr int kByteRows = kByteTile[0];
inline constexpr int kByteVectors = kByteTile[1];
inline constexpr int kDigitBits = 4;

/// A row that is rounded by blocks uses all of a byte, so it is always split if it ever must be.
template <int kBits>
inline constexpr int kBlockDigits = kBits == 8 && !ByteSums::kIsWide ? 2 : 1;

/// The height of the tile that starts at `row`.
SKIFF_INLINE int64_t tile_height(int64_t row, int64_t rows) {
  return rows - row >= kByteRows ? kByteRows : 1;
}

SKIFF_INLINE int run_length(const PanelLayout& layout) {
  return layout.padded_block < ByteRun::kLength ? ByteRun::kLength / 2 : ByteRun::kLength;
}

// round_rows.cpp
void round_blocks(const GemmLhs& a, int64_t rows, const PanelLayout& layout, const ByteLhs& to);
void find_range(const float* values, int64_t count, FloatRange& range);
int32_t find_square_limit(const PackedRhs& b);
void round_tensor(const GemmLhs& a, int64_t rows, const DynamicQuantization& how,
                  int32_t square_limit, const ByteLhs& to);

}  // namespace skiff::cpu::SKIFF_ISA::packed

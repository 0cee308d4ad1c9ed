#include "ir/packed_matrix.h"

#include <cmath>

#include "base/math.h"
#include "base/memory.h"

namespace skiff {

PanelLayout::PanelLayout(const PackedMatrix& matrix) : PackedMatrix(matrix) {
  require(depth > 0 && depth <= INT32_MAX && columns > 0 && columns <= INT32_MAX,
          "a packed matrix cannot be {} x {}", depth, columns);
  require(block <= depth && block >= (has_codes() ? 1 : depth),
          "a packed matrix of depth {} cannot have blocks of {}", depth, block);
  require(zero >= 0 && zero <= UINT8_MAX, "the zero point {} is not a byte", zero);
  constexpr int kBits[] = {32, 16, 16, 8, 4, 2};
  constexpr int64_t kZeroBytes[] = {0, 1, 4};
  bits = kBits[static_cast<size_t>(element)];
  blocks = ceil_div(depth, block);
  padded_block = block <= 16 ? 16 : round_up(block, 32);
  padded_depth = blocks * padded_block;
  if (has_codes()) {
    const int64_t count = blocks * kPanelColumns;
    zeros_at = count * (half_scales ? 2 : 4);
    elements_at = round_up(zeros_at + count * kZeroBytes[static_cast<size_t>(zeros)], kAlignment);
  }
  panel_bytes = elements_at + padded_depth * kPanelColumns * bits / 8;
  bytes = checked_mul(ceil_div(columns, kPanelColumns), panel_bytes);
}

DynamicQuantization DynamicQuantization::of(float least, float most) {
  const float scale = least == most ? 1 : (most - least) / 255;
  const float zero = -least / scale;  // NaN where the range is infinite
  return {scale, std::nearbyint(zero < 255 ? zero : 255)};
}

}  // namespace skiff

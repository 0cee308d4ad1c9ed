// What the float and the integer kernels for packed weights share.
#pragma once

#include "cpu/kernels/f32/common.h"
#include "cpu/kernels/packed/kernels.h"
#include "cpu/simd/packed.h"

namespace skiff::cpu::SKIFF_ISA::packed {

SKIFF_INLINE int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }

/// A line of a panel: one word of each column.
SKIFF_INLINE Bits load_words(const uint8_t* from) {
  return load_as<Bits>(__builtin_assume_aligned(from, 4));
}

/// To the nearest, with ties to even.
SKIFF_INLINE Ints rounded(Vec x) {
  return as<Ints>(bits_of(x + kRounder) - as<uint32_t>(kRounder));
}

/// Quantised values, less the zero point.
SKIFF_INLINE Ints centred_levels(Vec x, const DynamicQuantization& how) {
  return rounded(saturate(x / how.scale, splat(-how.zero), splat(UINT8_MAX - how.zero)));
}

/// Where a tile's vectors of columns lie. It is a part of one panel, or several whole ones.
template <int kVectors>
struct TileColumns {
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kPanels = (kWidth + kPanelColumns - 1) / kPanelColumns;
  static_assert(kPackedColumnUnit % kWidth == 0);

  /// Panels past the last of the `columns` repeat it, and their sums go nowhere.
  SKIFF_INLINE TileColumns(const PackedRhs& b, int64_t column, int64_t columns)
      : first(kWidth < kPanelColumns ? Index(column % kPanelColumns) : 0) {
    SKIFF_UNROLL for (int p = 0; p < kPanels; ++p) {
      const int64_t panel = lesser(column + p * kPanelColumns, columns - 1) / kPanelColumns;
      panels[p] = b.panels + panel * b.layout->panel_bytes;
    }
  }

  /// Vector `v` of a row of the panel that starts `offset` bytes in, with elements of this size.
  SKIFF_INLINE const uint8_t* at(int v, Index offset, int element_bytes) const {
    const Index column = first + v * kLanes % kPanelColumns;
    return panels[v * kLanes / kPanelColumns] + column * element_bytes + offset;
  }

  SKIFF_INLINE Vec scales(const PanelLayout& layout, Index block, int v) const {
    const Index row = block * kPanelColumns;
    return layout.half_scales ? load_halves(at(v, 2 * row, 2))
                              : from_bits(load_words(at(v, 4 * row, 4)));
  }

  SKIFF_INLINE Vec zeros(const PanelLayout& layout, Index block, int v) const {
    using enum PackedMatrix::Zeros;
    if (layout.zeros == kShared)
      return splat(static_cast<float>(static_cast<int32_t>(layout.zero)));
    const Index row = block * kPanelColumns;
    const auto start = Index(layout.zeros_at);
    if (layout.zeros == kFloats) return from_bits(load_words(at(v, start + 4 * row, 4)));
    return to_floats(widen(reinterpret_cast<const int8_t*>(at(v, start + row, 1))) & 0xff);
  }

  const uint8_t* panels[kPanels];
  Index first;
};

/// The lines that so many rows of a panel take, with one for their scales.
template <int kRows, int kBits>
inline constexpr int kRunLines = kRows* kPanelColumns* kBits / 8 / kLineBytes +
                                 (kBits <= 8 ? 1 : 0);

/// Brings the same part of kPanels neighbouring panels into L2, some bytes at each step of the
/// arithmetic. They may lie past the matrix, where the next layer's mostly follows.
template <int kPanels>
class Prefetcher {
 public:
  SKIFF_INLINE Prefetcher(const PackedRhs& b, int64_t column, int64_t offset, int64_t step_bytes)
      : at_(reinterpret_cast<uintptr_t>(b.panels) +
            static_cast<uintptr_t>(parts_of(column, kPanelColumns) * b.layout->panel_bytes +
                                   offset)),
        stride_(static_cast<uintptr_t>(b.layout->panel_bytes)),
        step_(static_cast<uintptr_t>(step_bytes)) {}

  /// Steps of more than kLines leave gaps, for the hardware to fill.
  template <int kLines>
  SKIFF_INLINE void step() {
    SKIFF_UNROLL for (int i = 0; i < kPanels * kLines; ++i) {
      const uintptr_t line = at_ + i / kLines * stride_ + i % kLines * kLineBytes;
      __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(*-int-to-ptr)
    }
    at_ += step_;
  }

 private:
  uintptr_t at_;
  uintptr_t stride_;
  uintptr_t step_;
};

/// Finishes the first `columns` of some rows of sums, which lie `vectors` apart.
[[gnu::noinline]] inline void finish_rows(const Vec* sums, int64_t rows, int64_t vectors,
                                          const Destination& c, int64_t row, int64_t columns) {
  for (const int64_t end = row + rows; row < end; ++row, sums += vectors) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      Vec x[] = {sums[j / kLanes]};
      if (c.bias != nullptr) x[0] += load(c.bias + j, columns - j);
      if (c.residual != nullptr)
        x[0] += load(c.residual + row * c.residual_stride + j, columns - j);
      activate(x, c, j, columns - j);
      store(c.out + row * c.stride + j, x[0], columns - j);
    }
  }
}

/// `columns` are those that are left from the tile's first on.
template <int kRows, int kVectors>
SKIFF_INLINE void finish_tile(Vec (&sums)[kRows * kVectors], const Destination& c, int64_t row,
                              int64_t columns) {
  if (columns < kVectors * kLanes) {
    Vec copy[kRows * kVectors];  // so that the sums themselves need no address
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) copy[i] = sums[i];
    return finish_rows(copy, kRows, kVectors, c, row, columns);
  }
  const auto add = [&](const float* from, int64_t stride) SKIFF_LAMBDA {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r, from += stride) {
      SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] +=
          load(from + v * kLanes);
    }
  };
  if (c.bias != nullptr) add(c.bias, 0);
  if (c.residual != nullptr) add(c.residual + row * c.residual_stride, c.residual_stride);
  activate<kVectors>(sums, c, 0);
  const int64_t stride = c.stride;
  float* out = c.out + row * stride;
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r, out += stride) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) store(out + v * kLanes, sums[r * kVectors + v]);
  }
}

}  // namespace skiff::cpu::SKIFF_ISA::packed

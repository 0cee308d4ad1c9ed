// Dynamic int8 on tile registers. A packed matrix of 8 bits is already in the form that they load.
//
// A row holds its levels less 128, and the matrix its codes as they are. The sum of
// (level - zero) * (code - its zero) is their product, plus (128 - zero) times the column's sum of
// codes, less the column's zero times the row's sum of (level - zero).
#pragma once

#include "cpu/kernels/matrix/squares.h"
#include "cpu/kernels/packed/common.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {

inline void sum_panel_codes(const PackedRhs& b, int32_t* sums) {
  const uint8_t* codes = b.panels + b.layout->elements_at;
  for (int64_t column = 0; column < kPanelColumns; column += kLanes) {
    Bits sum{};
    for (int64_t k = 0; k < b.layout->padded_depth; k += kKGroupBytes) {
      const Bits words = packed::load_words(codes + k * kPanelColumns + column * kKGroupBytes);
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) sum += words >> 8 * i & 0xff;
    }
    store_as(sums + column, sum);
  }
}

inline void round_to_levels(const GemmLhs& a, int64_t rows, const DynamicQuantization& given,
                            const LevelRows& to) {
  const DynamicQuantization how = given;
  const Ints shift = to_ints(splat(how.zero - 128));
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = a.data + row * a.stride;
    Ints sums{};
    const auto level = [&](int64_t k, int64_t /*count*/) SKIFF_LAMBDA {
      const Ints centred = packed::centred_levels(load(from + k), how);
      sums += centred;
      return centred + shift;
    };
    store_narrowed(to.levels + row * a.depth, a.depth, level,
                   [](Bytes x) SKIFF_LAMBDA { return x; });
    int32_t sum = 0;
    SKIFF_UNROLL for (int i = 0; i < kLanes; ++i) sum += sums[i];
    to.sums[row] = sum;
  }
}

/// For a block of columns.
struct DynamicFinisher {
  template <int kVectors>
  SKIFF_INLINE void take(Square& square, int64_t turns) const {
    const Destination part = destination_of_part(c, 0, square.column, true, true);
    for (int64_t rows = turns * (4 / kVectors); rows > 0 && square.used != 0; --rows) {
      const int32_t* from = square.first_of(square.used);
      Vec results[kVectors];
      SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto at = static_cast<uint64_t>(square.column) / kLanes + v;
        const Bits sums = load_as<Bits>(from + v * kLanes) + starts[at] -
                          zeros[at] * static_cast<uint32_t>(row_sums[square.row]);
        results[v] = to_floats(as<Ints>(sums)) * scales[at];
      }
      packed::finish_tile<1, kVectors>(results, part, square.row, columns - square.column);
      square.drop_row();
    }
  }

  Bits starts[kBlockColumns / kLanes];
  Bits zeros[kBlockColumns / kLanes];
  Vec scales[kBlockColumns / kLanes];
  const int32_t* row_sums;
  Destination c;
  int64_t columns;
};

template <class Tiles>
void multiply_levels(const LevelRows& a, const DynamicQuantization& how, const PackedRhs& b,
                     const int32_t* code_sums, const Destination& c, int64_t rows,
                     int64_t columns) {
  const PanelLayout& layout = *b.layout;
  const int64_t depth = layout.padded_depth;
  const int64_t block_bytes = kBlockColumns / kPanelColumns * layout.panel_bytes;
  const Int8GemmLhs lhs{
      reinterpret_cast<const std::byte*>(a.levels), a.offsets, a.offsets, 1, depth, depth};
  const auto* block = reinterpret_cast<const std::byte*>(b.panels);
  DynamicFinisher finisher;
  finisher.row_sums = a.sums;
  for (int64_t first = 0; first < columns; first += kBlockColumns) {
    finisher.c = destination_of_part(c, 0, first, true, true);
    finisher.columns = lesser(kBlockColumns, columns - first);
    for (int64_t v = 0, column = first; v * kLanes < finisher.columns; ++v, column += kLanes) {
      const packed::TileColumns<1> own(b, column, columns);
      finisher.starts[v] =
          load_as<Bits>(code_sums + column) * as<Bits>(to_ints(splat(128 - how.zero)));
      finisher.zeros[v] = as<Bits>(to_ints(own.zeros(layout, 0, 0)));
      finisher.scales[v] = own.scales(layout, 0, 0) * how.scale;
    }
    const int64_t next_columns = lesser(kBlockColumns, columns - first - finisher.columns);
    const std::byte* next = next_columns > 0 ? block + block_bytes : block;
    const TilePanels<kPanelColumns, true> panels{block + layout.elements_at, layout.panel_bytes,
                                                 finisher.columns, next,
                                                 next_columns / kPanelColumns * layout.panel_bytes};
    multiply_squares<Tiles>(lhs, rows, panels, finisher);
    block = next;
  }
}

template <class Tiles>
inline constexpr DynamicTileKernels kDynamicTiles{kTileHeight, sum_panel_codes, round_to_levels,
                                                  multiply_levels<Tiles>};

}  // namespace skiff::cpu::SKIFF_ISA

// The int8 GEMM on tile registers, which gives sums or requantizes them itself.
#pragma once

#include "cpu/kernels/int8/common.h"
#include "cpu/kernels/matrix/tile_dynamic.h"
#include "cpu/simd/int8_functions.h"

namespace skiff::cpu::SKIFF_ISA {

struct SumFinisher {
  template <int kVectors>
  SKIFF_INLINE void take(Square& square, int64_t turns) const {
    for (int64_t rows = turns * (4 / kVectors); rows > 0 && square.used != 0; --rows) {
      const int32_t* from = square.first_of(square.used);
      int32_t* to = block.data + square.row * block.stride + square.column;
      SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
        store_as(to + v * kLanes, load_as<Bits>(from + v * kLanes) +
                                      load_as<Bits>(starts + square.column + v * kLanes));
      }
      square.drop_row();
    }
  }

  const int32_t* starts;
  SumBlock block;
};

/// The last step of the rule. Both kinds give what Requantizer::unbounded() does.
struct PlainRounding {
  SKIFF_INLINE Ints operator()(Ints sums, Vec scales, int64_t /*row*/, int64_t /*column*/) const {
    return requantizer.unbounded(sums, scales);
  }

  Requantizer requantizer;
};

/// Rounds, and adds another tensor as elementwise.cpp does, without going through bytes.
struct AddingRounding {
  SKIFF_INLINE AddingRounding(const QuantizedBounds& own, const BinaryParams& how,
                              Int8Source values)
      : requantizer(how.bounds),
        low(splat(kRounder + static_cast<float>(own.min - own.zero))),
        high(splat(kRounder + static_cast<float>(own.max - own.zero))),
        own_weight(splat(how.weights[0])),
        weight(splat(how.weights[1])),
        offset(splat(static_cast<float>((own.zero - how.zeros[0]) * how.weights[0] -
                                        how.zeros[1] * how.weights[1]))),
        scale(splat(how.scale.value)),
        addend(values) {}

  SKIFF_INLINE Ints operator()(Ints sums, Vec scales, int64_t row, int64_t column) const {
    const Vec centred = clamp(round_product(to_floats(sums), scales), low, high) - kRounder;
    const Vec other = to_floats(widen(addend.data + row * addend.stride + column));
    return requantizer.unbounded(fma(centred, own_weight, fma(other, weight, offset)), scale);
  }

  Requantizer requantizer;
  Vec low, high, own_weight, weight, offset, scale;
  Int8Source addend;
};

template <class Rounding>
struct Int8Finisher {
  template <int kVectors>
  SKIFF_INLINE void take(Square& square, int64_t turns) const {
    Bits start[kVectors];
    Vec scale[kVectors];
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      start[v] = load_as<Bits>(starts + square.column + v * kLanes);
      scale[v] = load(scales + square.column + v * kLanes);
    }
    const int64_t count = lesser(kVectors * kLanes, patch.columns - square.column);
    int8_t* to = patch.out + square.row * patch.stride + square.column;
    for (; turns > 0 && square.used != 0; --turns) {
      Ints x[4];
      uint32_t rows = square.used;
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        const int v = i % kVectors;
        x[i] = as<Ints>(load_as<Bits>(square.first_of(rows) + v * kLanes) + start[v]);
        if (v == kVectors - 1) rows &= rows - 1;
      }
      const auto column_of = [&](int i)
                                 SKIFF_LAMBDA { return square.column + i % kVectors * kLanes; };
      if (__builtin_expect(early_shifts != nullptr, 0)) {
        SKIFF_UNROLL for (int i = 0; i < 4; ++i) x[i] >>=
            load_as<Ints>(early_shifts + column_of(i));
      }
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        const int64_t row =
            i < kVectors ? square.row : lesser(square.row + i / kVectors, patch.rows - 1);
        x[i] = rounding(x[i], scale[i % kVectors], row, column_of(i));
      }
      store_rows<4 / kVectors>(square, rounding.requantizer.pack(x), to, count);
    }
  }

  template <int kRows, int kRow = 0>
  SKIFF_INLINE void store_rows(Square& square, Bytes rows, int8_t*& to, int64_t count) const {
    store_piece<kRow, kRows>(to, rows, count);
    to += patch.stride;
    square.drop_row();
    if constexpr (kRow + 1 < kRows) {
      if (square.used != 0) store_rows<kRows, kRow + 1>(square, rows, to, count);
    }
  }

  Rounding rounding;
  const int32_t* starts;
  const float* scales;
  const int32_t* early_shifts;
  Int8Patch patch;
};

SKIFF_INLINE TilePanels<kLanes, false> tile_panels(const Int8GemmLhs& a, const Int8GemmRhs& b,
                                                   int64_t columns) {
  return {b.data, a.run_count * a.run_bytes * kLanes, columns, b.next, b.next_bytes};
}

template <class Tiles>
void multiply_tiles(const Int8GemmLhs& a, const Int8GemmRhs& b, const SumBlock& c) {
  const BlockStarts starts(b.starts, c.columns);
  multiply_squares<Tiles>(a, c.rows, tile_panels(a, b, c.columns), SumFinisher{starts.values, c});
}

template <class Tiles>
void multiply_tiles_to_int8(const Int8GemmLhs& a, const Int8GemmRhs& b, const ColumnScales& how,
                            const Int8Addend& addend, const Int8Patch& c) {
  const BlockStarts starts(b.starts, c.columns);
  const auto multiply = [&]<class Rounding>(const Rounding& rounding) SKIFF_LAMBDA {
    multiply_squares<Tiles>(
        a, c.rows, tile_panels(a, b, c.columns),
        Int8Finisher<Rounding>{rounding, starts.values, how.scales, how.early_shifts, c});
  };
  if (addend.how == nullptr) return multiply(PlainRounding{Requantizer(how.bounds)});
  assert(c.columns % kLanes == 0 && !addend.how->multiplies && addend.how->scale.early_shift == 0);
  multiply(AddingRounding(how.bounds, *addend.how, addend.values));
}

inline constexpr int kTileGemmRows[] = {kTileHeight};

template <class Tiles>
constexpr Int8BulkKernels tile_kernels(decltype(Int8GemmKernels::pack) pack,
                                       decltype(Int8BulkKernels::pays) pays) {
  return {.gemm = {.element_bytes = 1,
                   .offset = 0,
                   .step_k_groups = kTileStepBytes / kKGroupBytes,
                   .instructions = 1,
                   .tile_rows = kTileGemmRows,
                   .max_vectors = 1,
                   .pack = pack,
                   .multiply = multiply_tiles<Tiles>},
          .pays = pays,
          .speedup = 5,  // 3 to 5 over whole layers, on a Xeon (model 207)
          .evens_steps = true,
          .multiply_to_int8 = multiply_tiles_to_int8<Tiles>,
          .dynamic = &kDynamicTiles<Tiles>};
}

}  // namespace skiff::cpu::SKIFF_ISA

// The GEMM in 16 bits. A block of A is rounded into a buffer, and then meets every panel.
//
// fp16 ends at 65504, and its sums cannot get there. Each row of a block and each column of weights
// is scaled by a power of two, to below 32 and 16. So a run of 64 products stays within 32768. Runs
// are added up in floats, and scaled back there.
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/half.h"
#include "cpu/simd/in_order.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr bool kScaled = kRunDepth != 0;
constexpr uint32_t kRowBits = 5;
constexpr uint32_t kColumnBits = 4;
static_assert(kBlockRows % kHalfTileRows[0] == 0 && kBlockDepth % 32 == 0);
static_assert(kRunDepth << (kRowBits + kColumnBits) <= 32768);

constexpr int kMaxVectors = sizeof(kHalfTileRows) / sizeof(int);
constexpr int kMaxRows = kHalfTileRows[0];
constexpr int kMaxWidth = kMaxVectors * kSumLanes;
/// With room for whole vectors past the end, and an odd number of cache lines.
constexpr int kRowHalves = kBlockDepth + 32;

SKIFF_INLINE int64_t parts_of(int64_t total, int64_t most) { return (total + most - 1) / most; }
SKIFF_INLINE int64_t whole_steps(int64_t depth) { return parts_of(depth, kStepDepth) * kStepDepth; }

/// The size of the equal parts of `total`, in multiples of `unit`, that are at most `most`.
SKIFF_INLINE int64_t equal_part(int64_t total, int64_t most, int64_t unit) {
  return total <= most ? most : parts_of(parts_of(total, parts_of(total, most)), unit) * unit;
}

/// The largest exponent of some floats, and the powers of two that follow from it.
struct Magnitude {
  Bits largest{};

  SKIFF_INLINE void include(Vec x) { include(bits_of(x) << 1); }
  SKIFF_INLINE void include(Bits other) { largest = other > largest ? other : largest; }
  SKIFF_INLINE void join_lanes() {
    const Vec all[] = {from_bits(largest)};
    largest = bits_of(
        fold_each(all, [](Vec a, Vec b) SKIFF_LAMBDA { return bits_of(a) > bits_of(b) ? a : b; }));
  }

  /// x / unit(bits) is below 2^bits. Both the unit and its inverse are normal floats.
  SKIFF_INLINE Vec unit(uint32_t bits) const {
    const Bits exponent = largest >> 24;
    return from_bits((exponent > bits ? exponent - bits + 1 : Bits{} + 1) << 23);
  }
  SKIFF_INLINE static Vec inverse(Vec power) { return from_bits((254U << 23) - bits_of(power)); }
};

/// A panel is the unit of each column, if those are scaled, and then the weights.
int64_t column_bytes(int64_t depth) {
  return whole_steps(depth) * int64_t{sizeof(Half)} + (kScaled ? kFloatBytes : 0);
}

void pack_halves(const float* panel, int64_t depth, int64_t width, float* out) {
  assert(width % kSumLanes == 0);
  auto* weights = reinterpret_cast<Half*>(kScaled ? out + width : out);
  for (int64_t column = 0; column < width; column += kLanes) {
    Vec scale = splat(1);
    if constexpr (kScaled) {
      Magnitude magnitude;
      for (int64_t k = 0; k < depth; ++k) magnitude.include(load(panel + k * width + column));
      store(out + column, magnitude.unit(kColumnBits));
      scale = Magnitude::inverse(magnitude.unit(kColumnBits));
    }
    for (int64_t k = 0; k < whole_steps(depth); k += kLaneDepth) {
      Vec rows[kLaneDepth];
      SKIFF_UNROLL for (int i = 0; i < kLaneDepth; ++i) {
        rows[i] = k + i < depth ? load(panel + (k + i) * width + column) * scale : Vec{};
      }
      store_weights(weights + k * width + column * kLaneDepth, rows);
    }
  }
}

/// Some rows of A, over a part of the depth.
struct Block {
  alignas(64) Half values[kBlockRows][kRowHalves];
  float units[kBlockRows];
  int64_t first_row;
  int64_t rows;
  int64_t start;
  int64_t depth;
  bool in_order;
};

void fill_block(const GemmLhs& given, Block& block) {
  const GemmLhs a = given;
  const int64_t depth = block.depth;
  const int64_t first_tap = block.start / a.depth;
  const int64_t first_skip = block.start % a.depth;
  for (int64_t r = 0, row = block.first_row; r < block.rows; ++r, ++row) {
    const auto for_each_vector = [&](auto use) SKIFF_LAMBDA {
      for (int64_t done = 0, tap = first_tap, skip = first_skip; done < depth; ++tap, skip = 0) {
        const float* run =
            (a.table != nullptr ? a.table[tap * a.stride + row] : a.data + row * a.stride) + skip;
        const int64_t count = lesser(a.depth - skip, depth - done);
        for_vectors(count, [&](int64_t k, int64_t lanes)
                               SKIFF_LAMBDA { use(done + k, load(run + k, lanes)); });
        done += count;
      }
    };
    Vec scale{};
    if constexpr (kScaled) {
      Magnitude magnitude;
      for_each_vector([&](int64_t /*k*/, Vec x) SKIFF_LAMBDA { magnitude.include(x); });
      magnitude.join_lanes();
      block.units[r] = magnitude.unit(kRowBits)[0];
      scale = Magnitude::inverse(splat(block.units[r]));
    }
    Half* to = block.values[r];
    for_each_vector([&](int64_t k, Vec x)
                        SKIFF_LAMBDA { store_halves(to + k, kScaled ? x * scale : x); });
    for (int64_t k = depth; k < whole_steps(depth); k += kLanes) store_halves(to + k, Vec{});
  }
}

/// For tiles that multiply two rows at once. Of each step, the first row of a pair gets the first
/// halves of both, and the second their second halves.
SKIFF_INLINE void interleave_row_pairs(Block& block) {
  using Step = uint64_t __attribute__((vector_size(16), may_alias));
  for (int64_t r = 0; r < block.rows; r += 2) {
    auto* upper = reinterpret_cast<Step*>(block.values[r]);
    auto* lower = reinterpret_cast<Step*>(block.values[r + 1]);
    const Step* partner = r + 1 < block.rows ? lower : upper;
    for (int64_t step = 0; step < parts_of(block.depth, kStepDepth); ++step) {
      const Step x = upper[step];
      const Step y = partner[step];
      upper[step] = __builtin_shufflevector(x, y, 0, 2);
      lower[step] = __builtin_shufflevector(x, y, 1, 3);
    }
  }
}

using RowSums = Vec[kMaxWidth / kLanes];

/// sum_tile for every tile size, as [vectors - 1][groups of rows - 1].
struct HalfTiles {
  static constexpr int kHeights = kMaxRows / kRowGroup;
  void (*entries[kMaxVectors][kHeights])(const HalfOperands&, RowSums*) = {};

  template <int kIndex = 0>
  constexpr HalfTiles& filled() {
    entries[kIndex / kHeights][kIndex % kHeights] =
        sum_tile<(kIndex % kHeights + 1) * kRowGroup, kIndex / kHeights + 1, kRowHalves>;
    if constexpr (kIndex + 1 < kMaxVectors * kHeights) filled<kIndex + 1>();
    return *this;
  }
};
constexpr HalfTiles kHalfTiles = HalfTiles{}.filled();

/// Where a block's GEMM with one panel goes, and the units that scale it back.
struct Target {
  Destination c;
  int64_t columns;
  const float* column_units;
  const float* row_units;
};

/// The most that stay in registers beside what an activation needs.
constexpr int kStoredRows = kMaxRows < 8 ? kMaxRows : 8;

SKIFF_INLINE void store_rows(const RowSums* totals, const Target& to, int64_t row, int64_t rows) {
  const Destination& c = to.c;
  for_vectors(to.columns, [&](int64_t column, int64_t lanes) SKIFF_LAMBDA {
    const Vec bias = c.bias != nullptr ? load(c.bias + column, lanes) : Vec{};
    const Vec units = kScaled ? load(to.column_units + column) : Vec{};
    Vec x[kStoredRows] = {};
    const auto for_rows = [&](auto use) SKIFF_LAMBDA {
      SKIFF_UNROLL for (int r = 0; r < kStoredRows; ++r) {
        if (r == rows) break;
        use(x[r], r);
      }
    };
    for_rows([&](Vec& sum, int r) SKIFF_LAMBDA {
      const Vec total = totals[r][column / kLanes];
      sum = kScaled ? fma(total, units * to.row_units[row + r], bias) : total + bias;
    });
    if (c.residual != nullptr) {
      const float* from = c.residual + row * c.residual_stride + column;
      for_rows([&](Vec& sum, int /*r*/) SKIFF_LAMBDA {
        sum += load(from, lanes);
        from = opaque(from + c.residual_stride);
      });
    }
    activate(x, c, column, lanes);
    float* out = c.out + row * c.stride + column;
    for_rows([&](Vec& sum, int /*r*/) SKIFF_LAMBDA {
      store(out, sum, lanes);
      out = opaque(out + c.stride);
    });
  });
}

SKIFF_INLINE void prefetch_rows(const float* data, int64_t stride, int64_t rows, int64_t columns) {
  for (; rows > 0; --rows, data += stride) {
    for (int64_t column = columns - 1; column >= 0; column -= 16) __builtin_prefetch(data + column);
  }
}

/// `next` is the part of the weights that follows, and as large as this one at most.
void multiply_block(const Block& block, const Half* weights, const Half* next, Target to) {
  const int64_t vectors = parts_of(to.columns, kSumLanes);
  const auto tiles = static_cast<int32_t>(parts_of(block.rows, kMaxRows));
  const int64_t pace = static_cast<int32_t>(2 * vectors * kStepDepth * kSumLanes) / tiles;
  const auto* ahead = reinterpret_cast<const char*>(next);
  const Destination& c = to.c;
  RowSums totals[kMaxRows];
  for (int64_t row = 0; row < block.rows; row += kMaxRows) {
    const int64_t rows = lesser(kMaxRows, block.rows - row);
    prefetch_rows(c.out + row * c.stride, c.stride, rows, to.columns);
    if (c.residual != nullptr && c.residual != c.out) {
      prefetch_rows(c.residual + row * c.residual_stride, c.residual_stride, rows, to.columns);
    }
    kHalfTiles.entries[vectors - 1][(rows - 1) / kRowGroup](
        {block.values[row], weights, block.depth, ahead, pace, block.in_order}, totals);
    ahead += block.depth / kStepDepth * pace;
    for (int64_t r = 0; r < rows; r += kStoredRows) {
      store_rows(totals + r, to, row + r, lesser(kStoredRows, rows - r));
    }
  }
}

void multiply_halves(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                     int64_t columns) {
  assert(rows > 0 && columns > 0 && a.taps * a.depth == b.depth);
  assert(b.width % kSumLanes == 0 && b.width <= kMaxWidth);
  const int64_t depth = a.taps * a.depth;
  const int64_t column_stride = column_bytes(depth) / kFloatBytes;
  const int64_t most_depth = equal_part(depth, kBlockDepth, 32);
  const int64_t most_rows = equal_part(rows, kBlockRows, kMaxRows);
  const auto weights_at = [&](int64_t column, int64_t start) SKIFF_LAMBDA {
    const int64_t width = parts_of(lesser(b.width, columns - column), kSumLanes) * kSumLanes;
    const float* first = b.data + column * column_stride + (kScaled ? width : 0);
    return reinterpret_cast<const Half*>(first) + start * width;
  };
  Block block;
  block.in_order = wants_in_order_loops();
  start_tiles();
  for (block.start = 0; block.start < depth; block.start += most_depth) {
    block.depth = lesser(most_depth, depth - block.start);
    const int64_t end = block.start + block.depth;
    for (block.first_row = 0; block.first_row < rows; block.first_row += most_rows) {
      block.rows = lesser(most_rows, rows - block.first_row);
      fill_block(a, block);
      if (kRowGroup == 2) interleave_row_pairs(block);
      for (int64_t column = 0; column < columns; column += b.width) {
        const Half* next = column + b.width < columns ? weights_at(column + b.width, block.start)
                                                      : weights_at(0, end < depth ? end : 0);
        multiply_block(
            block, weights_at(column, block.start), next,
            {destination_of_part(c, block.first_row, column, block.start == 0, end == depth),
             lesser(b.width, columns - column), b.data + column * column_stride, block.units});
      }
    }
  }
  end_tiles();
}

}  // namespace

extern const HalfKernels kHalfKernels;
constinit const HalfKernels kHalfKernels{
    kHalfName,    kSumLanes,   {kHalfTileRows, kMaxVectors, multiply_halves},
    column_bytes, pack_halves, kHalfSpeedup};

}  // namespace skiff::cpu::SKIFF_ISA

// The GEMM under every convolution, MatMul and recurrent layer.
//
// A tile of sums stays in registers while it walks the depth: each step loads one row of a packed
// panel, and multiplies it by one element from each of the tile's rows of A. A is never packed.
// One panel serves all the rows, and meanwhile its tiles take turns to prefetch the next panel, so
// that weights stream from memory behind the arithmetic.
#include "cpu/kernels/f32/common.h"
#include "cpu/simd/in_order.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// A panel's share of the depth at one time. Beyond it, A's rows and two panels outgrow L2.
constexpr int64_t kMaxDepth = 512;

/// One panel against all the rows, over a part of the depth.
struct Pass {
  Vec bias[kWidestTile];
  GemmLhs a;
  const float* b;
  Destination c;
  int last_lanes;      // of the panel's last vector
  int64_t rows_ahead;  // how far down the output is prefetched
  const float* prefetch;
  int64_t prefetch_step;  // for each four steps of depth
  bool in_order;
};

template <int kIndex, int kRows, int kVectors>
SKIFF_INLINE void accumulate(Vec (&sums)[kRows * kVectors], const Quad (&a)[kRows],
                             const float* panel) {
  Vec b[kVectors];
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
    b[v] = load(panel + (kIndex * kVectors + v) * kLanes);
  }
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r * kVectors + v] = fma_quad<kIndex>(a[r], b[v], sums[r * kVectors + v]);
    }
  }
}

/// Takes the depth two steps at a time, and returns how much of it that is.
template <int kRows, int kVectors>
SKIFF_INLINE Index add_pairs_in_order(Vec (&sums)[kRows * kVectors], const float* const (&a)[kRows],
                                      const float* b, const Pass& pass, const float* prefetch) {
  const auto depth = Index(pass.a.depth);
  if constexpr (kHasInOrderLoop<kRows, kVectors>) {
    if (depth < 2) return 0;
    InOrderTile<FloatProduct, kRows, float>::add(sums, a, 0, b, depth >> 1,
                                                 {prefetch, pass.prefetch_step * kFloatBytes / 2});
  }
  return depth & ~1;
}

template <int kRows, int kVectors>
SKIFF_INLINE void prefetch_tile(const float* data, int64_t stride, int64_t row) {
  data += row * stride;
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r, data = opaque(data + stride)) {
    SKIFF_UNROLL for (int i = kVectors * kLanes - 1; i >= 0; i -= kLineFloats) {
      __builtin_prefetch(data + i);
    }
  }
}

/// Vectors of four have no masks, and the branches that stand in for those would be a third of a
/// tile's code. So all tiles that end within a vector share one loop.
constexpr bool kSharesRaggedEnds = kLanes == 4;

[[gnu::noinline, maybe_unused]] void finish_ragged_tile(const Vec* sums, const Pass& pass,
                                                        int64_t row, int rows, int vectors) {
  const Destination& c = pass.c;
  for (; rows > 0; --rows, ++row) {
    for (int column = 0; column < vectors * kLanes; column += kLanes) {
      const int lanes = column + kLanes < vectors * kLanes ? kLanes : pass.last_lanes;
      Vec x[] = {*sums++};
      if (c.residual != nullptr) x[0] += load(c.residual + row * c.residual_stride + column, lanes);
      activate(x, c, column, lanes);
      store(c.out + row * c.stride + column, x[0], lanes);
    }
  }
}

template <int kRows, int kVectors>
SKIFF_INLINE void finish_tile(Vec (&sums)[kRows * kVectors], const Pass& pass, int64_t row) {
  if (kSharesRaggedEnds && pass.last_lanes != kLanes) {
    Vec copy[kRows * kVectors];
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) copy[i] = sums[i];
    return finish_ragged_tile(copy, pass, row, kRows, kVectors);
  }
  const Destination& c = pass.c;
  const auto for_each_sum = [&](auto* data, int64_t stride, auto use) SKIFF_LAMBDA {
    const auto walk = [&](int last_lanes) SKIFF_LAMBDA {
      SKIFF_UNROLL for (int r = 0; r < kRows; ++r, data += stride) {
        SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
          use(sums[r * kVectors + v], data + v * kLanes, v + 1 < kVectors ? kLanes : last_lanes);
        }
      }
    };
    kSharesRaggedEnds || pass.last_lanes == kLanes ? walk(kLanes)
                                                   : walk(pass.last_lanes & (kLanes - 1));
  };
  if (c.residual != nullptr) {
    for_each_sum(c.residual + row * c.residual_stride, c.residual_stride,
                 [](Vec& sum, const float* at, int lanes) SKIFF_LAMBDA { sum += load(at, lanes); });
  }
  activate<kVectors>(sums, c, 0, kSharesRaggedEnds ? kLanes : pass.last_lanes);
  for_each_sum(c.out + row * c.stride, c.stride,
               [](Vec& sum, float* at, int lanes) SKIFF_LAMBDA { store(at, sum, lanes); });
}

template <int kRows, int kVectors>
void multiply_tiles(Pass& pass, int64_t row, int64_t tiles) {
  constexpr int kWidth = kVectors * kLanes;
  // A small tile would wait for its own sums, so odd steps go to a second set.
  constexpr bool kTwoSets = kRows * kVectors <= 4;
  const GemmLhs& left = pass.a;
  const float* prefetch = pass.prefetch;

  for (; tiles > 0; --tiles, row += kRows) {
    Vec sums[kRows * kVectors];
    Vec spare[kRows * kVectors] = {};
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] = pass.bias[i % kVectors];

    prefetch_tile<kRows, kVectors>(pass.c.out, pass.c.stride, row + pass.rows_ahead);
    if (pass.c.residual != nullptr && pass.c.residual != pass.c.out) {
      prefetch_tile<kRows, kVectors>(pass.c.residual, pass.c.residual_stride,
                                     row + pass.rows_ahead);
    }

    const float* b = pass.b;
    int64_t tap = 0;
    do {
      const float* a[kRows];
      if (left.table != nullptr) {
        SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = left.table[tap * left.stride + row + r];
      } else {
        a[0] = left.data + row * left.stride;
        SKIFF_UNROLL for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + left.stride;
      }

      Index k = 0;
      if (kHasInOrderLoop<kRows, kVectors> && pass.in_order) {
        k = add_pairs_in_order<kRows, kVectors>(sums, a, b, pass, prefetch);
        b += k * kWidth;
        prefetch += (k >> 2) * pass.prefetch_step;
      } else {
        for (; k + 4 <= Index(left.depth);
             k += 4, b += 4 * kWidth, prefetch += pass.prefetch_step) {
          SKIFF_UNROLL for (int i = 0; i < 2 * kWidth; i += kLineFloats) {
            __builtin_prefetch(prefetch + i, 0, 2);
          }
          Quad quads[kRows];
          SKIFF_UNROLL for (int r = 0; r < kRows; ++r) quads[r] = load_quad(a[r] + k);
          accumulate<0, kRows, kVectors>(sums, quads, b);
          accumulate<1, kRows, kVectors>(kTwoSets ? spare : sums, quads, b);
          accumulate<2, kRows, kVectors>(sums, quads, b);
          accumulate<3, kRows, kVectors>(kTwoSets ? spare : sums, quads, b);
        }
      }
      for (; k < left.depth; ++k, b += kWidth) {
        SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
          sums[i] = fma(splat(a[i / kVectors][k]), load(b + i % kVectors * kLanes), sums[i]);
        }
      }
    } while (++tap < left.taps);

    if constexpr (kTwoSets) {
      SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] += spare[i];
    }
    finish_tile<kRows, kVectors>(sums, pass, row);
  }
  pass.prefetch = prefetch;
}

/// multiply_tiles for every tile size, as [vectors - 1][rows - 1].
struct TileTable {
  void (*entries[kWidestTile][kTileRows[0]])(Pass&, int64_t, int64_t) = {};

  template <int kRows, int kVectors>
  constexpr void fill() {
    entries[kVectors - 1][kRows - 1] = multiply_tiles<kRows, kVectors>;
    if constexpr (kRows < kTileRows[kVectors - 1]) {
      fill<kRows + 1, kVectors>();
    } else if constexpr (kVectors < kWidestTile) {
      fill<1, kVectors + 1>();
    }
  }

  constexpr TileTable() { fill<1, 1>(); }
};
constexpr TileTable kTiles;

/// Covers the rows with tiles of nearly equal height: 49 is 4 x 6 + 5 x 5, and not 8 x 6 + 1.
struct RowSplit {
  int64_t tiles;
  int64_t height;
  int64_t taller;  // the tiles that have one more row
  int64_t turn;    // 1 / tiles, in 16 bits of fraction

  RowSplit(int64_t rows, int64_t vectors)
      : tiles((rows - 1) / kTileRows[vectors - 1] + 1),
        height(rows / tiles),
        taller(rows % tiles),
        turn(0x10000 / tiles) {}
};

/// The next part of the depth, when what is left from `start` on is cut into equal parts.
GemmLhs depth_part(const GemmLhs& a, int64_t start) {
  GemmLhs part = a;
  const int64_t parts = (a.taps * a.depth - start + kMaxDepth - 1) / kMaxDepth;
  if (parts <= 1 && start == 0) return part;
  if (a.table != nullptr) {
    const int64_t tap = start / a.depth;
    part.table += tap * a.stride;
    part.taps = (a.taps - tap + parts - 1) / parts;
  } else {
    part.data += start;
    part.depth = lesser(a.depth - start, ((a.depth - start) / parts + 15) / 16 * 16);
  }
  return part;
}

void multiply_panels(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                     int64_t columns) {
  const int64_t depth = a.taps * a.depth;
  const RowSplit wide(rows, b.width / kLanes);
  Pass pass;
  pass.in_order = wants_in_order_loops();
  // A shallow tile is done before its own output could arrive from memory.
  pass.rows_ahead = depth < 32 ? 24 : depth < 96 ? 8 : 0;
  for (int64_t start = 0, end = 0; start < depth; start = end) {
    pass.a = depth_part(a, start);
    end = start + pass.a.taps * pass.a.depth;
    for (int64_t column = 0; column < columns; column += b.width) {
      const int64_t count = lesser(b.width, columns - column);
      const int64_t vectors = (count + kLanes - 1) / kLanes;
      const float* panel = b.data + column * b.depth;
      pass.b = panel + start * vectors * kLanes;
      pass.last_lanes = static_cast<int>(count - (vectors - 1) * kLanes);
      pass.c = destination_of_part(c, 0, column, start == 0, end == depth);
      const float* bias = pass.c.bias;
      for (int64_t v = 0; v < vectors; ++v) {
        pass.bias[v] = bias != nullptr ? load(bias + v * kLanes, count - v * kLanes) : Vec{};
      }
      // A prefetch outside the weights could cost a page walk each time, so none may stray.
      const int64_t next = column + count < columns ? column + count : 0;
      const int64_t next_width = (lesser(b.width, columns - next) + kLanes - 1) / kLanes * kLanes;
      const float* following = b.has_next ? panel + vectors * kLanes * b.depth : b.data;
      pass.prefetch = next > 0      ? b.data + next * b.depth + start * next_width
                      : end < depth ? b.data + end * next_width
                                    : following;

      const RowSplit split = count == b.width ? wide : RowSplit(rows, vectors);
      pass.prefetch_step = (next_width * split.turn) >> 14;
      const auto* tiles = kTiles.entries[vectors - 1];
      if (split.taller > 0) tiles[split.height](pass, 0, split.taller);
      tiles[split.height - 1](pass, split.taller * (split.height + 1), split.tiles - split.taller);
    }
  }
}

void multiply(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
              int64_t columns) {
  assert(rows > 0 && columns > 0 && a.taps * a.depth == b.depth);
  assert(a.table != nullptr || a.taps == 1);
  assert(b.width == 1 || (b.width % kLanes == 0 && b.width / kLanes <= kWidestTile));
  if (b.width == 1) return multiply_dots(a, b, c, rows, columns);
  int64_t done = rows == 1 ? multiply_one_row(a, b, c, columns) : 0;
#ifdef SKIFF_SKIPS_ZEROS
  if (rows > 1) done = multiply_sparse(a, b, c, rows, columns);
#endif
  if (done == columns) return;
  multiply_panels(a, {b.data + done * b.depth, b.width, b.depth, b.has_next},
                  destination_of_part(c, 0, done, true, true), rows, columns - done);
}

#ifdef SKIFF_SKIPS_ZEROS
constexpr GemmKernels kGemmKernels{kTileRows, kWidestTile, multiply, kSparseVectors* kLanes};
#else
constexpr GemmKernels kGemmKernels{kTileRows, kWidestTile, multiply};
#endif

}  // namespace

constinit const GemmKernels kGemm = kGemmKernels;

}  // namespace skiff::cpu::SKIFF_ISA

// A GEMM that skips the zeros of A, of which a ReLU leaves about half.
//
// No two rows have their zeros in the same places, so a tile is one row by several panels, and it
// walks the set bits of a mask. Each FMA then needs a load of its own, and those panels' share of
// the depth must stay in L1 while all the rows pass. On a Zen 1 that runs at 80% of the dense
// kernel's rate for each element that is not zero.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {

#ifdef SKIFF_SKIPS_ZEROS
namespace {

constexpr int kPanelWidth = kSparseVectors * kLanes;
/// The steps of depth under one mask.
constexpr int kChunk = kSparseDepth;
/// A tile has eight sums if it can, and twelve at most.
constexpr int kFewestPanels = (kFewestSparseSums + kSparseVectors - 1) / kSparseVectors;
constexpr int kUsualPanels = 8 / kSparseVectors;
constexpr int kMostPanels = 12 / kSparseVectors;
/// Masks are made for so many chunks and rows at a time, and serve all the columns.
constexpr int kMaskedChunks = 8;
constexpr int kMaskedRows = 128;
/// With fewer rows the time goes to fetching weights, which the dense kernel does better.
constexpr int kFewestSparseRows = 12;

/// A run of at most kChunk elements in every row of A.
struct Chunk {
  int64_t tap = 0;
  int64_t start = 0;  // within the tap

  int64_t length(const GemmLhs& a) const { return lesser(kChunk, a.depth - start); }
  int64_t place(const GemmLhs& a) const { return tap * a.depth + start; }
  const float* row(const GemmLhs& a, int64_t index) const {
    return (a.table != nullptr ? a.table[tap * a.stride + index] : a.data + index * a.stride) +
           start;
  }
  Chunk next(const GemmLhs& a) const {
    return start + kChunk < a.depth ? Chunk{tap, start + kChunk} : Chunk{tap + 1, 0};
  }
};

SKIFF_INLINE uint64_t mask_of(const float* run, int64_t length) {
  uint64_t mask = 0;
  if (length == kChunk) {
    SKIFF_UNROLL for (int k = 0; k < kChunk; k += kLanes) mask |= nonzero_lanes(load(run + k)) << k;
    return mask;
  }
  for_vectors(length, [&](int64_t k, int64_t lanes)
                          SKIFF_LAMBDA { mask |= nonzero_lanes(load(run + k, lanes)) << k; });
  return mask;
}

/// Looks at a chunk each of a few rows that are spread over A. The two kernels tie where 78% of the
/// elements count on a Zen 1, and on a Sapphire Rapids 70% with AVX-512 and 60% with AVX2.
bool is_sparse(const GemmLhs& a, int64_t rows) {
  constexpr int kSamples = 8;
  int64_t seen = 0;
  int64_t nonzero = 0;
  for (int i = 0; i < kSamples; ++i) {
    const Chunk chunk{i * a.taps / kSamples, i * (a.depth / kChunk) / kSamples * kChunk};
    const int64_t row = (2 * i + 1) * rows / (2 * kSamples);
    seen += chunk.length(a);
    nonzero += __builtin_popcountll(mask_of(chunk.row(a, row), chunk.length(a)));
  }
  return 8 * nonzero <= 5 * seen;
}

/// One chunk of a few panels against a block of rows.
struct Sweep {
  const GemmLhs& a;
  Chunk chunk;
  int64_t first_row;
  int64_t rows;
  const uint64_t* masks;
  const float* b;
  int64_t panel_stride;
  const float* next_b;  // the same of the next sweep, which the rows take turns to prefetch
  Destination c;        // at the tile's first column; all but the first chunk add to the output
  int64_t last_lanes;
};

template <int kPanels>
[[gnu::noinline]] void sweep_rows(const Sweep& sweep) {
  constexpr int kSums = kPanels * kSparseVectors;
  constexpr int kLines = kChunk * kPanelWidth / kLineFloats;
  const Destination& c = sweep.c;
  const int64_t panel_stride = sweep.panel_stride;
  const auto lanes = [&](int v) SKIFF_LAMBDA { return v + 1 < kSums ? kLanes : sweep.last_lanes; };
  const int64_t lines_per_row = (kLines + sweep.rows - 1) / sweep.rows;
  int64_t line = 0;

  const float* following = sweep.chunk.row(sweep.a, sweep.first_row);
  for (int64_t r = 0; r < sweep.rows; ++r) {
    const int64_t row = sweep.first_row + r;
    const float* a = following;
    float* out = c.out + row * c.stride;
    if (r + 1 < sweep.rows) {
      following = sweep.chunk.row(sweep.a, row + 1);
      SKIFF_UNROLL for (int i = 0; i < kChunk; i += kLineFloats) __builtin_prefetch(following + i);
      SKIFF_UNROLL for (int i = 0; i < kSums * kLanes; i += kLineFloats) {
        __builtin_prefetch(out + c.stride + i);
      }
    }
    for (const int64_t end = lesser(line + lines_per_row, kLines); line < end; ++line) {
      const float* ahead = sweep.next_b + line * kLineFloats;
      SKIFF_UNROLL for (int p = 0; p < kPanels; ++p, ahead = opaque(ahead + panel_stride)) {
        __builtin_prefetch(ahead, 0, 2);
      }
    }

    Vec sums[kSums] = {};
    if (c.residual != nullptr) {
      const float* residual = c.residual + row * c.residual_stride;
      SKIFF_UNROLL for (int v = 0; v < kSums; ++v) sums[v] = load(residual + v * kLanes, lanes(v));
    }
    if (c.bias != nullptr) {
      SKIFF_UNROLL for (int v = 0; v < kSums; ++v) sums[v] += load(c.bias + v * kLanes, lanes(v));
    }
    for (uint64_t mask = sweep.masks[r]; mask != 0; mask &= mask - 1) {
      const int64_t k = __builtin_ctzll(mask);
      const Vec x = splat(a[k]);
      const float* b = opaque(sweep.b + k * kPanelWidth);
      SKIFF_UNROLL for (int v = 0; v < kSums; ++v) {
        if (v > 0 && v % kSparseVectors == 0) b = opaque(b + panel_stride);
        sums[v] = fma(x, load(b + v % kSparseVectors * kLanes), sums[v]);
      }
    }
    activate<kSums>(sums, c, 0, sweep.last_lanes);
    SKIFF_UNROLL for (int v = 0; v < kSums; ++v) store(out + v * kLanes, sums[v], lanes(v));
  }
}

template <int kPanels = kFewestPanels>
SKIFF_INLINE void sweep_panels(int64_t panels, const Sweep& sweep) {
  if constexpr (kPanels < kMostPanels) {
    if (panels > kPanels) return sweep_panels<kPanels + 1>(panels, sweep);
  }
  sweep_rows<kPanels>(sweep);
}

/// Up to kMaskedChunks chunks from `first` on, for a block of rows. Returns the chunk after them.
Chunk multiply_chunks(const GemmLhs& a, const GemmRhs& b, const Destination& c, Chunk first,
                      int64_t first_row, int64_t rows, int64_t columns) {
  assert(rows > 0 && rows <= kMaskedRows && b.width == kPanelWidth && b.is_finite);
  uint64_t masks[kMaskedChunks][kMaskedRows];
  Chunk chunks[kMaskedChunks + 1] = {first};
  int count = 0;
  for (; count < kMaskedChunks && chunks[count].tap < a.taps; ++count) {
    const Chunk chunk = chunks[count];
    for (int64_t r = 0; r < rows; ++r) {
      masks[count][r] = mask_of(chunk.row(a, first_row + r), chunk.length(a));
    }
    chunks[count + 1] = chunk.next(a);
  }

  const int64_t panel_stride = kPanelWidth * b.depth;
  const auto weights = [&](int64_t panel, Chunk chunk) SKIFF_LAMBDA {
    return b.data + panel * panel_stride + (chunk.tap < a.taps ? chunk.place(a) : 0) * kPanelWidth;
  };
  const int64_t panels = (columns + kPanelWidth - 1) / kPanelWidth;
  const int64_t fewest_tiles = (panels + kMostPanels - 1) / kMostPanels;
  const int64_t tiles = panels / kUsualPanels > fewest_tiles ? panels / kUsualPanels : fewest_tiles;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int64_t panel = panels * tile / tiles;
    const int64_t end = panels * (tile + 1) / tiles;
    for (int i = 0; i < count; ++i) {
      const float* next = i + 1 < count  ? weights(panel, chunks[i + 1])
                          : end < panels ? weights(end, first)
                                         : weights(0, chunks[count]);
      const Destination to = destination_of_part(c, 0, panel * kPanelWidth, chunks[i].place(a) == 0,
                                                 chunks[i + 1].tap == a.taps);
      sweep_panels(
          end - panel,
          {a, chunks[i], first_row, rows, masks[i], weights(panel, chunks[i]), panel_stride, next,
           to, kLanes - (end * kPanelWidth - lesser(columns, end * kPanelWidth))});
    }
  }
  return chunks[count];
}

}  // namespace

int64_t multiply_sparse(const GemmLhs& a, const GemmRhs& b, const Destination& c, int64_t rows,
                        int64_t columns) {
  // A last panel that is a vector narrower lies differently, and is left to the dense kernel.
  const int64_t panels = (columns + kLanes - 1) / kPanelWidth;
  columns = lesser(columns, panels * kPanelWidth);
  if (!b.is_finite || b.width != kPanelWidth || panels < kFewestPanels ||
      a.depth < kShortestSparseRun || rows < kFewestSparseRows || !is_sparse(a, rows)) {
    return 0;
  }
  const int64_t blocks = (rows + kMaskedRows - 1) / kMaskedRows;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = rows * block / blocks;
    for (Chunk chunk; chunk.tap < a.taps;) {
      chunk = multiply_chunks(a, b, c, chunk, first, rows * (block + 1) / blocks - first, columns);
    }
  }
  return columns;
}
#endif

}  // namespace skiff::cpu::SKIFF_ISA

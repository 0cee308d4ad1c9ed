// A GEMM that skips the zeros of A, of which a ReLU leaves about half.
//
// No two rows have their zeros in the same places, so a tile is one row by several panels, and it
// walks the set bits of a mask. Each FMA then needs a load of its own, and those panels' share of
// the depth must stay in L1 while all the rows pass. On a Zen 3 a row of 64 by 64 takes 5 cycles
// for each element that is not zero and 28 more, against 270 in the dense kernel.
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

/// Looks at a chunk each of a few rows that are spread over A. On a Zen 3 the two kernels tie where
/// 80% of the elements count, and at fewer when the core's other thread is busy.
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
  return 16 * nonzero <= 11 * seen;
}

/// A row's chunk, and a bit for each of its elements that is not zero.
struct MaskedRun {
  const float* data;
  uint64_t mask;
};

/// One chunk of a few panels against a block of rows.
struct Sweep {
  const MaskedRun* runs;  // for each row, and one more that is only prefetched
  int64_t rows;
  const float* b;
  int64_t panel_stride;
  const float* next_b;  // the same of the next sweep, which the rows take turns to prefetch
  Destination c;        // at the tile's corner; all but the first chunk add to the output
  int64_t last_lanes;
};

template <int kSums>
SKIFF_INLINE void add_run(Vec (&sums)[kSums], MaskedRun run, const float* weights,
                          int64_t panel_stride) {
  for (uint64_t mask = run.mask; mask != 0; mask &= mask - 1) {
    const uint64_t k = static_cast<uint32_t>(__builtin_ctzll(mask));
    const Vec x = splat(run.data[k]);
    const float* b = opaque(weights + k * kPanelWidth);
    SKIFF_UNROLL for (int v = 0; v < kSums; ++v) {
      if (v > 0 && v % kSparseVectors == 0) b = opaque(b + panel_stride);
      sums[v] = fma(x, load(b + v % kSparseVectors * kLanes), sums[v]);
    }
  }
}

/// A row takes only some 200 cycles, so most chunks get a loop that decides nothing: kOnlyAdds is
/// for whole vectors, with no bias and no activation.
template <int kPanels, bool kOnlyAdds>
[[gnu::noinline]] void sweep_rows(const Sweep& given) {
  constexpr int kSums = kPanels * kSparseVectors;
  constexpr int kLines = kChunk * kPanelWidth / kLineFloats;
  const Sweep sweep = given;  // a copy, which the stores cannot alias
  const Destination& c = sweep.c;
  const auto lanes = [&](int v) SKIFF_LAMBDA {
    return kOnlyAdds || v + 1 < kSums ? kLanes : sweep.last_lanes;
  };
  const int64_t lines_per_row = (kLines + sweep.rows - 1) / sweep.rows;
  int64_t line = 0;
  float* out = c.out;
  const float* residual = c.residual;

  for (const MaskedRun* run = sweep.runs; run < sweep.runs + sweep.rows; ++run, out += c.stride) {
    SKIFF_UNROLL for (int i = 0; i < kChunk; i += kLineFloats) __builtin_prefetch(run[1].data + i);
    SKIFF_UNROLL for (int i = 0; i < kSums * kLanes; i += kLineFloats) {
      __builtin_prefetch(out + c.stride + i);
    }
    for (const int64_t end = lesser(line + lines_per_row, kLines); line < end; ++line) {
      const float* ahead = sweep.next_b + line * kLineFloats;
      SKIFF_UNROLL for (int p = 0; p < kPanels; ++p, ahead = opaque(ahead + sweep.panel_stride)) {
        __builtin_prefetch(ahead, 0, 2);
      }
    }

    Vec sums[kSums] = {};
    if (kOnlyAdds || residual != nullptr) {
      if (kOnlyAdds) residual = out;
      SKIFF_UNROLL for (int v = 0; v < kSums; ++v) sums[v] = load(residual + v * kLanes, lanes(v));
      residual += c.residual_stride;
    }
    if (!kOnlyAdds && c.bias != nullptr) {
      SKIFF_UNROLL for (int v = 0; v < kSums; ++v) sums[v] += load(c.bias + v * kLanes, lanes(v));
    }
    add_run(sums, *run, sweep.b, sweep.panel_stride);
    if (!kOnlyAdds) activate<kSums>(sums, c, 0, sweep.last_lanes);
    SKIFF_UNROLL for (int v = 0; v < kSums; ++v) store(out + v * kLanes, sums[v], lanes(v));
  }
}

template <int kPanels = kFewestPanels>
SKIFF_INLINE void sweep_panels(int64_t panels, const Sweep& sweep) {
  if constexpr (kPanels < kMostPanels) {
    if (panels > kPanels) return sweep_panels<kPanels + 1>(panels, sweep);
  }
  const Destination& c = sweep.c;
  const bool only_adds = c.residual == c.out && c.bias == nullptr &&
                         c.activation.kind == Activation::kNone && sweep.last_lanes == kLanes;
  only_adds ? sweep_rows<kPanels, true>(sweep) : sweep_rows<kPanels, false>(sweep);
}

/// Up to kMaskedChunks chunks from `first` on, for a block of rows. Returns the chunk after them.
Chunk multiply_chunks(const GemmLhs& a, const GemmRhs& b, const Destination& c, Chunk first,
                      int64_t first_row, int64_t rows, int64_t columns) {
  assert(rows > 0 && rows <= kMaskedRows && b.width == kPanelWidth && b.is_finite);
  MaskedRun runs[kMaskedChunks][kMaskedRows + 1];
  Chunk chunks[kMaskedChunks + 1] = {first};
  int count = 0;
  for (; count < kMaskedChunks && chunks[count].tap < a.taps; ++count) {
    const Chunk chunk = chunks[count];
    for (int64_t r = 0; r < rows; ++r) {
      const float* run = chunk.row(a, first_row + r);
      runs[count][r] = {run, mask_of(run, chunk.length(a))};
    }
    runs[count][rows] = runs[count][0];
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
      const Destination to = destination_of_part(
          c, first_row, panel * kPanelWidth, chunks[i].place(a) == 0, chunks[i + 1].tap == a.taps);
      sweep_panels(end - panel,
                   {runs[i], rows, weights(panel, chunks[i]), panel_stride, next, to,
                    kLanes - (end * kPanelWidth - lesser(columns, end * kPanelWidth))});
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

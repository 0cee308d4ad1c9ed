// Products of rounded rows with packed codes. A tile of sums stays in registers for a run. Each
// step takes four codes of each column, and the same four bytes of a row for all columns.
#include "cpu/kernels/packed/bytes.h"

namespace skiff::cpu::SKIFF_ISA {
namespace packed {
namespace {

using ByteColumns = TileColumns<kByteVectors>;

/// One tile of columns against all the rows.
struct BytePass {
  const PanelLayout& layout;
  ByteColumns tile;
  Destination c;
  int64_t columns;
  Prefetcher<ByteColumns::kPanels> next;
  float scale;  ///< of a whole tensor
};

/// What a run prefetches. Whole tiles mostly have others to share that with.
template <int kLength, int kBits, int kRows>
constexpr int kStepLines = kRows > 1 ? (kRunLines<kLength, kBits> + 1) / 3
                                     : kRunLines<kLength, kBits>;

template <int kBits>
SKIFF_INLINE Bytes step_codes(const uint8_t* first_line, int step) {
  constexpr int kInByte = 8 / kBits;
  const Bits words = load_words(first_line + step / kInByte * kLineBytes);
  if (kBits == 8) return as<Bytes>(words) ^ ByteSums::kFlip;
  return as<Bytes>(words >> step % kInByte * kBits & 0x01010101U * ((1U << kBits) - 1));
}

template <int kRows>
struct TileSums {
  template <int kBits>
  SKIFF_INLINE void start(const ByteRun* runs) {
    SKIFF_UNROLL for (int i = 0; i < kRows * kByteVectors; ++i) {
      sums[i].start(kBits == 8 && ByteSums::kNeedsStart ? runs[i / kByteVectors].start : 0);
    }
  }

  /// Adds one run of each row, times the codes that lie `offset` bytes into the panels.
  template <int kBits, int kLength>
  SKIFF_INLINE void add(const ByteRun* runs, const ByteColumns& tile, Index offset) {
    SKIFF_UNROLL for (int step = 0; step < kLength / 4; ++step) {
      Bytes codes[kByteVectors];
      SKIFF_UNROLL for (int v = 0; v < kByteVectors; ++v) {
        codes[v] = step_codes<kBits>(tile.at(v, offset, 4), step);
      }
      SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
        const Bytes quad = splat_quad(runs[r].values + 4 * step);
        SKIFF_UNROLL for (int v = 0; v < kByteVectors; ++v) sums[r * kByteVectors + v].add(codes[v],
                                                                                           quad);
      }
    }
  }

  ByteSums sums[kRows * kByteVectors];
};

template <int kBits, int kLength, int kRows>
[[gnu::noinline]] void multiply_block_tile(BytePass& pass, const ByteRun* runs,
                                           const ByteRowNote* /*notes*/, int64_t row) {
  constexpr float kCentre = kBits == 8 ? ByteSums::kCentre : 0;
  const PanelLayout& layout = pass.layout;
  const ByteColumns tile = pass.tile;
  auto next = pass.next;
  Vec totals[kRows * kByteVectors];
  SKIFF_UNROLL for (Vec& total : totals) total = Vec{};
  auto offset = Index(layout.elements_at);
  const auto block_runs = Index(layout.padded_block / kLength);
  for (Index block = 0; block < layout.blocks; ++block) {
    Vec scales[kByteVectors];
    Vec offsets[kByteVectors];
    SKIFF_UNROLL for (int v = 0; v < kByteVectors; ++v) {
      scales[v] = tile.scales(layout, block, v);
      offsets[v] = kCentre - tile.zeros(layout, block, v);
    }
    for (Index left = block_runs; left > 0; --left, offset += kLength * kPanelColumns * kBits / 8) {
      next.step<kStepLines<kLength, kBits, kRows>>();
      for (int digit = 0; digit < kBlockDigits<kBits>; ++digit, runs += kRows) {
        TileSums<kRows> products;
        products.template start<kBits>(runs);
        products.template add<kBits, kLength>(runs, tile, offset);
        SKIFF_UNROLL for (int i = 0; i < kRows * kByteVectors; ++i) {
          const ByteRun& run = runs[i / kByteVectors];
          const int v = i % kByteVectors;
          const Vec sum = fma(splat(run.sum), offsets[v], to_floats(products.sums[i].total()));
          totals[i] = fma(sum, scales[v] * run.scale, totals[i]);
        }
      }
    }
  }
  pass.next = next;
  finish_tile<kRows, kByteVectors>(totals, pass.c, row, pass.columns);
}

/// Adds so many runs of each row.
template <int kRows>
SKIFF_INLINE void add_tensor_runs(Bits (&totals)[kRows * kByteVectors], BytePass& pass,
                                  const ByteRun* runs, Index count) {
  const ByteColumns tile = pass.tile;
  auto next = pass.next;
  const auto first = Index(pass.layout.elements_at);
  TileSums<kRows> products;
  const auto flush = [&]() SKIFF_LAMBDA {
    SKIFF_UNROLL for (int i = 0; i < kRows * kByteVectors; ++i) totals[i] +=
        as<Bits>(products.sums[i].total());
  };
  if (ByteSums::kIsWide) products.template start<8>(runs);
  for (; count > 0; --count, runs += kRows) {
    next.step<kStepLines<ByteRun::kLength, 8, kRows>>();
    if (!ByteSums::kIsWide) products.template start<8>(runs);
    products.template add<8, ByteRun::kLength>(
        runs, tile, first + runs->place * (ByteRun::kLength * kPanelColumns));
    if (!ByteSums::kIsWide) flush();
  }
  if (ByteSums::kIsWide) flush();
  pass.next = next;
}

template <int kRows>
[[gnu::noinline]] void multiply_tensor_tile(BytePass& pass, const ByteRun* runs,
                                            const ByteRowNote* notes, int64_t row) {
  const PanelLayout& layout = pass.layout;
  const auto low_runs = Index(layout.padded_depth / ByteRun::kLength);
  Bits totals[kRows * kByteVectors];
  SKIFF_UNROLL for (Bits& total : totals) total = Bits{};
  for (bool is_high = notes->high_runs > 0;; is_high = false) {
    add_tensor_runs<kRows>(totals, pass, is_high ? runs + low_runs * kRows : runs,
                           is_high ? notes->high_runs : low_runs);
    if (!is_high) break;
    SKIFF_UNROLL for (Bits& total : totals) total <<= kDigitBits;
  }
  Vec results[kRows * kByteVectors];
  SKIFF_UNROLL for (int v = 0; v < kByteVectors; ++v) {
    const Vec scales = pass.tile.scales(layout, 0, v) * pass.scale;
    const auto offsets = as<Bits>(ByteSums::kCentre - to_ints(pass.tile.zeros(layout, 0, v)));
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      const Bits sum = totals[r * kByteVectors + v] + offsets * static_cast<uint32_t>(notes[r].sum);
      results[r * kByteVectors + v] = to_floats(as<Ints>(sum)) * scales;
    }
  }
  finish_tile<kRows, kByteVectors>(results, pass.c, row, pass.columns);
}

struct ByteTiles {
  using Tile = void(BytePass&, const ByteRun*, const ByteRowNote*, int64_t row);
  Tile* whole;
  Tile* single;
};

void multiply_by_tiles(ByteTiles tiles, const ByteLhs& a, float scale, const PackedRhs& b,
                       const Destination& c, int64_t rows, int64_t columns) {
  const PanelLayout& layout = *b.layout;
  const int64_t steps =
      (rows / kByteRows + rows % kByteRows) * (layout.padded_depth / run_length(layout));
  const int64_t step = parts_of(layout.panel_bytes, steps);
  for (int64_t column = 0; column < columns; column += ByteColumns::kWidth) {
    const ByteColumns tile(b, column, columns);
    BytePass pass{layout,
                  tile,
                  destination_of_part(c, 0, column, true, true),
                  columns - column,
                  {b, column + ByteColumns::kWidth, 0, step},
                  scale};
    for (int64_t row = 0; row < rows; row += tile_height(row, rows)) {
      const auto multiply = tile_height(row, rows) > 1 ? tiles.whole : tiles.single;
      multiply(pass, a.runs + row * a.row_runs, a.notes + row, row);
    }
  }
}

template <int kBits>
ByteTiles block_tiles(int length) {
  constexpr int kLong = ByteRun::kLength;
  if (length == kLong)
    return {multiply_block_tile<kBits, kLong, kByteRows>, multiply_block_tile<kBits, kLong, 1>};
  return {multiply_block_tile<kBits, kLong / 2, kByteRows>,
          multiply_block_tile<kBits, kLong / 2, 1>};
}

void multiply_blocks(const ByteLhs& a, const PackedRhs& b, const Destination& c, int64_t rows,
                     int64_t columns) {
  const int bits = b.layout->bits;
  const auto tiles = bits == 8 ? block_tiles<8> : bits == 4 ? block_tiles<4> : block_tiles<2>;
  multiply_by_tiles(tiles(run_length(*b.layout)), a, 1, b, c, rows, columns);
}

void multiply_tensor(const ByteLhs& a, float scale, const PackedRhs& b, const Destination& c,
                     int64_t rows, int64_t columns) {
  multiply_by_tiles({multiply_tensor_tile<kByteRows>, multiply_tensor_tile<1>}, a, scale, b, c,
                    rows, columns);
}

}  // namespace
}  // namespace packed

extern const PackedByteKernels kPackedBytes;
constinit const PackedByteKernels kPackedBytes{SKIFF_ISA_NAME,
                                               kLanes,
                                               packed::kByteRows,
                                               packed::round_blocks,
                                               packed::multiply_blocks,
                                               packed::find_range,
                                               packed::find_square_limit,
                                               packed::round_tensor,
                                               packed::multiply_tensor};

}  // namespace skiff::cpu::SKIFF_ISA

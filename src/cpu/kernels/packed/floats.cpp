// Products in floats with weights that are read where they lie.
//
// One row converts each weight as it uses it. Several rows share that work: a slice of a tile's
// columns becomes floats in L1, and then serves all the rows, while the next is prefetched.
#include "cpu/kernels/packed/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace packed {
namespace {

using Element = PackedMatrix::Element;

constexpr int kFloatVectors = kLanes == kPanelColumns ? 4 : sizeof(kTileRows) > sizeof(int) ? 2 : 1;
constexpr int kFloatRows = kTileRows[kFloatVectors - 1];
constexpr int64_t kFloatWidth = kFloatVectors * kLanes;
/// The depth of a slice: whole runs of 16, which fill half of L1.
constexpr int64_t kSliceDepth = kFloatWidth > 16 ? 96 : 192;
/// A plain matrix is walked in blocks of a slice's depth and so many columns: rows of 1 KiB stream
/// nearly as fast as whole ones, and two blocks stay in L2.
constexpr int64_t kPlainColumns = 256;
/// For one row. A whole panel, so that each line is read once.
constexpr int kRowVectors = kLanes == kPanelColumns ? 2 : kPanelColumns / kLanes;
/// Up to so many rows take less time one by one than by slices.
constexpr int64_t kMostSingleRows = 2;
static_assert(kSliceDepth * kFloatWidth <= PackedFloatKernels::kScratch);

/// One slice against all the rows.
struct SlicePass {
  const float* a;
  int64_t stride;
  int64_t depth;
  const float* slice;
  Destination c;
  int64_t columns;
  Prefetcher next;
};

template <int kIndex, int kRows>
SKIFF_INLINE void add_step(Vec (&sums)[kRows * kFloatVectors], const Quad (&a)[kRows],
                           const float* slice) {
  Vec b[kFloatVectors];
  SKIFF_UNROLL for (int v = 0; v < kFloatVectors; ++v) b[v] =
      load(slice + kIndex * kFloatWidth + v * kLanes);
  SKIFF_UNROLL for (int i = 0; i < kRows * kFloatVectors; ++i) {
    sums[i] = fma_quad<kIndex>(a[i / kFloatVectors], b[i % kFloatVectors], sums[i]);
  }
}

template <int kRows>
[[gnu::noinline]] void multiply_slice_tile(SlicePass& pass, int64_t row) {
  Vec sums[kRows * kFloatVectors];
  SKIFF_UNROLL for (Vec& sum : sums) sum = Vec{};
  const float* a[kRows];
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = opaque(pass.a + (row + r) * pass.stride);
  const float* b = pass.slice;
  const auto depth = Index(pass.depth);
  Index k = 0;
  for (; k + 4 <= depth; k += 4, b += 4 * kFloatWidth) {
    pass.next.step();
    Quad quads[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) quads[r] = load_quad(a[r] + k);
    add_step<0, kRows>(sums, quads, b);
    add_step<1, kRows>(sums, quads, b);
    add_step<2, kRows>(sums, quads, b);
    add_step<3, kRows>(sums, quads, b);
  }
  for (; k < depth; ++k, b += kFloatWidth) {
    SKIFF_UNROLL for (int i = 0; i < kRows * kFloatVectors; ++i) {
      sums[i] = fma(splat(a[i / kFloatVectors][k]), load(b + i % kFloatVectors * kLanes), sums[i]);
    }
  }
  finish_tile<kRows, kFloatVectors>(sums, pass.c, row, pass.columns);
}

template <int kRows = kFloatRows>
SKIFF_INLINE void multiply_tile_of(int64_t height, SlicePass& pass, int64_t row) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_tile_of<kRows - 1>(height, pass, row);
  }
  multiply_slice_tile<kRows>(pass, row);
}

/// Walks the matrix in blocks of `width` columns and a slice's depth. A Source has:
///
///   fill(column, k, depth, slice)          a tile's columns as floats, [depth][kFloatWidth]
///   prefetcher(column, width, k, steps)    for what follows that block
template <class Source>
void multiply_by_slices(const GemmLhs& a, const Source& source, int64_t width, const Destination& c,
                        int64_t rows, int64_t columns, float* slice) {
  const int64_t tiles = parts_of(rows, kFloatRows);
  const int64_t height = rows / tiles;
  const int64_t taller = rows % tiles;
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t end = lesser(first + width, columns);
    for (int64_t k = 0; k < a.depth; k += source.slice_depth) {
      const int64_t depth = lesser(source.slice_depth, a.depth - k);
      const int64_t steps = parts_of(end - first, kFloatWidth) * tiles * parts_of(depth, 4);
      SlicePass pass{
          a.data + k, a.stride, depth, slice, c, 0, source.prefetcher(first, end, k, steps)};
      for (int64_t column = first; column < end; column += kFloatWidth) {
        source.fill(column, k, depth, slice);
        pass.c = destination_of_part(c, 0, column, k == 0, k + depth == a.depth);
        pass.columns = columns - column;
        for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
          const int64_t own = height + (tile < taller ? 1 : 0);
          multiply_tile_of(own, pass, row);
          row += own;
        }
      }
    }
  }
}

/// Slices of nearly equal depth.
SKIFF_INLINE int64_t slice_depth_for(int64_t depth) {
  return parts_of(parts_of(depth, parts_of(depth, kSliceDepth)), 16) * 16;
}

struct PlainSlices {
  PlainRhs b;
  int64_t depth;
  int64_t columns;
  int64_t slice_depth = slice_depth_for(depth);

  void fill(int64_t column, int64_t k, int64_t count, float* slice) const {
    const float* from = b.data + k * b.stride + column;
    const int64_t stride = b.stride;
    const auto copy = [&](int64_t length) SKIFF_LAMBDA {
      for (; count > 0; --count, from += stride, slice += kFloatWidth) {
        SKIFF_UNROLL for (int j = 0; j < kFloatWidth; j += kLanes) {
          store(slice + j, j < length ? load(from + j, length - j) : Vec{});
        }
      }
    };
    columns - column >= kFloatWidth ? copy(kFloatWidth) : copy(columns - column);
  }

  Prefetcher prefetcher(int64_t first, int64_t end, int64_t k, int64_t steps) const {
    k += slice_depth;
    if (k >= depth && end == columns) return {};
    if (k >= depth) first = end, k = 0;
    return {b.data + k * b.stride + first, lesser(kPlainColumns, columns - first) * kFloatBytes,
            lesser(slice_depth, depth - k), b.stride * kFloatBytes, steps};
  }
};

/// Adds up whole rows of the matrix, several at a time, in sums that stay in L1.
void multiply_plain_row(const float* a, int64_t depth, const PlainRhs& b, const Destination& c,
                        int64_t columns, float* sums) {
  constexpr int kStep = 4;
  const int64_t stride = b.stride;
  for (int64_t j = 0; j < columns; j += kLanes) store(sums + j, Vec{});
  const auto add = [&]<int kCount>(int64_t k) SKIFF_LAMBDA {
    const float* from = b.data + k * stride;
    const float* ahead = b.data + lesser(k + kCount, depth - kCount) * stride;
    Vec factors[kCount];
    SKIFF_UNROLL for (int i = 0; i < kCount; ++i) factors[i] = splat(a[k + i]);
    for_vectors(columns, [&](int64_t j, int64_t length) SKIFF_LAMBDA {
      Vec sum = load(sums + j);
      SKIFF_UNROLL for (int i = 0; i < kCount; ++i) {
        __builtin_prefetch(ahead + i * stride + j, 0, 2);
        sum = fma(factors[i], load(from + i * stride + j, length), sum);
      }
      store(sums + j, sum);
    });
  };
  int64_t k = 0;
  for (; k + kStep <= depth; k += kStep) add.template operator()<kStep>(k);
  for (; k < depth; ++k) add.template operator()<1>(k);
  finish_rows(reinterpret_cast<const Vec*>(sums), 1, 0, c, 0, columns);
}

void multiply_plain(const GemmLhs& a, const PlainRhs& b, const Destination& c, int64_t rows,
                    int64_t columns, float* scratch) {
  if (rows > 1) {
    return multiply_by_slices(a, PlainSlices{b, a.depth, columns}, kPlainColumns, c, rows, columns,
                              scratch);
  }
  constexpr int64_t kMostSums = PackedFloatKernels::kScratch / 2;
  for (int64_t column = 0; column < columns; column += kMostSums) {
    multiply_plain_row(a.data, a.depth, {b.data + column, b.stride},
                       destination_of_part(c, 0, column, true, true),
                       lesser(kMostSums, columns - column), scratch);
  }
}

/// Reads a panel 16 rows at a time.
template <Element kElement>
struct Elements {
  static constexpr bool kAreCodes = kElement >= Element::kUInt8;
  static constexpr int kBits = kElement == Element::kFloat32 ? 32
                               : !kAreCodes                  ? 16
                                            : 8 >> (int(kElement) - int(Element::kUInt8));
  static constexpr Index kRunBytes = 16 * kPanelColumns * kBits / 8;

  /// Row `i` of those at `run`: floats, or codes as floats.
  template <int kVectors>
  SKIFF_INLINE static Vec row(const TileColumns<kVectors>& tile, Index run, int i, int v) {
    if constexpr (kAreCodes) {
      const Bits words = load_words(tile.at(v, run + i * kBits / 32 * kLineBytes, 4));
      return to_floats(as<Ints>(words >> i * kBits % 32 & ((1U << kBits) - 1)));
    } else {
      const uint8_t* from = tile.at(v, run + i * kRunBytes / 16, kBits / 8);
      if (kElement == Element::kFloat32) return from_bits(load_words(from));
      return kElement == Element::kFloat16 ? load_halves(from) : load_bfloats(from);
    }
  }
};

template <Element kElement>
void fill_slice(const PanelLayout& layout, const TileColumns<kFloatVectors>& tile, int64_t k,
                int64_t count, float* slice) {
  using Panel = Elements<kElement>;
  Index run = Index(layout.elements_at + k / 16 * Panel::kRunBytes);
  auto block = Index(k / layout.padded_block);
  for (const int64_t end = k + count; k < end;
       k += 16, run += Panel::kRunBytes, slice += 16 * kFloatWidth) {
    if (k >= (block + 1) * layout.padded_block) ++block;
    for (int v = 0; v < kFloatVectors; ++v) {
      const Vec scale = Panel::kAreCodes ? tile.scales(layout, block, v) : Vec{};
      const Vec zero = Panel::kAreCodes ? tile.zeros(layout, block, v) : Vec{};
      SKIFF_UNROLL for (int i = 0; i < 16; ++i) {
        const Vec x = Panel::row(tile, run, i, v);
        store(slice + i * kFloatWidth + v * kLanes, Panel::kAreCodes ? (x - zero) * scale : x);
      }
    }
  }
}

/// The sum of a * code over a block, less the zero point times the sum of a, is scaled once.
template <Element kElement>
void multiply_packed_row(const float* a, const float* block_sums, const PackedRhs& b,
                         const Destination& c, int64_t columns) {
  using Panel = Elements<kElement>;
  constexpr int kChains = kRowVectors > 2 ? 1 : 2;  // an FMA takes four cycles
  const PanelLayout& layout = *b.layout;
  for (int64_t column = 0; column < columns; column += kRowVectors * kLanes) {
    const TileColumns<kRowVectors> tile(b, column, columns);
    Prefetcher next = Prefetcher::after(tile, layout, layout.padded_depth / 16);
    Vec totals[kRowVectors] = {};
    auto run = Index(layout.elements_at);
    const float* x = a;
    for (Index block = 0; block < layout.blocks; ++block) {
      Vec sums[kChains][kRowVectors] = {};
      for (const float* end = x + layout.padded_block; x < end; x += 16, run += Panel::kRunBytes) {
        next.step();
        SKIFF_UNROLL for (int i = 0; i < 16; ++i) {
          SKIFF_UNROLL for (int v = 0; v < kRowVectors; ++v) {
            Vec& sum = sums[i % kChains][v];
            sum = in_register(fma(splat(x[i]), Panel::row(tile, run, i, v), sum));
          }
        }
      }
      SKIFF_UNROLL for (int v = 0; v < kRowVectors; ++v) {
        const Vec sum = kChains > 1 ? sums[0][v] + sums[kChains - 1][v] : sums[0][v];
        totals[v] = Panel::kAreCodes ? fma(sum - tile.zeros(layout, block, v) * block_sums[block],
                                           tile.scales(layout, block, v), totals[v])
                                     : sum;
      }
    }
    finish_tile<1, kRowVectors>(totals, destination_of_part(c, 0, column, true, true), 0,
                                columns - column);
  }
}

struct ElementKernels {
  decltype(&fill_slice<Element::kFloat32>) fill;
  decltype(&multiply_packed_row<Element::kFloat32>) multiply_row;
};
template <Element kElement>
constexpr ElementKernels kKernelsOf{fill_slice<kElement>, multiply_packed_row<kElement>};
/// In the order of Element.
constexpr ElementKernels kElementKernels[] = {
    kKernelsOf<Element::kFloat32>, kKernelsOf<Element::kFloat16>, kKernelsOf<Element::kBFloat16>,
    kKernelsOf<Element::kUInt8>,   kKernelsOf<Element::kUInt4>,   kKernelsOf<Element::kUInt2>};

struct PackedSlices {
  PackedRhs b;
  int64_t columns;
  int64_t slice_depth = slice_depth_for(b.layout->padded_depth);

  void fill(int64_t column, int64_t k, int64_t count, float* slice) const {
    kElementKernels[int(b.layout->element)].fill(*b.layout, {b, column, columns}, k, count, slice);
  }

  /// Each slice of a panel fetches its share of the next.
  Prefetcher prefetcher(int64_t first, int64_t end, int64_t k, int64_t steps) const {
    const PanelLayout& layout = *b.layout;
    const int64_t share = parts_of(layout.panel_bytes, parts_of(layout.padded_depth, slice_depth));
    const uint8_t* next = b.panels + parts_of(end, kPanelColumns) * layout.panel_bytes;
    return {next + k / slice_depth * share, share, parts_of(end - first, kPanelColumns),
            layout.panel_bytes, steps};
  }
};

void sum_blocks(const float* a, const PanelLayout& layout, float* sums) {
  for (int64_t block = 0; block < layout.blocks; ++block) {
    Vec sum[] = {Vec{}};
    for (const float* end = a + layout.padded_block; a < end; a += kLanes) sum[0] += load(a);
    sums[block] = sum_each(sum)[0];
  }
}

void multiply_packed(const GemmLhs& a, const PackedRhs& b, const Destination& c, int64_t rows,
                     int64_t columns, float* scratch) {
  const PanelLayout& layout = *b.layout;
  assert(a.depth == layout.padded_depth);
  if (rows > kMostSingleRows) {
    constexpr int64_t kWidth = kFloatWidth > kPanelColumns ? kFloatWidth : kPanelColumns;
    return multiply_by_slices(a, PackedSlices{b, columns}, kWidth, c, rows, columns, scratch);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = a.data + row * a.stride;
    sum_blocks(x, layout, scratch);
    kElementKernels[int(layout.element)].multiply_row(
        x, scratch, b, destination_of_part(c, row, 0, true, true), columns);
  }
}

}  // namespace
}  // namespace packed

extern const PackedFloatKernels kPackedFloats;
constinit const PackedFloatKernels kPackedFloats{kLanes, packed::kFloatRows,
                                                 packed::multiply_packed, packed::multiply_plain};

}  // namespace skiff::cpu::SKIFF_ISA

// Products in floats with a packed matrix.
//
// One row converts each weight as it uses it. Several rows share that work: a slice of a panel
// becomes floats in L1, unless it is floats already, and serves all the rows. Meanwhile the next
// panel is prefetched.
#include "cpu/kernels/packed/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace packed {
namespace {

using Element = PackedMatrix::Element;

constexpr int kFloatVectors = kLanes == kPanelColumns ? 4 : sizeof(kTileRows) > sizeof(int) ? 2 : 1;
constexpr int kFloatRows = kTileRows[kFloatVectors - 1];
using FloatColumns = TileColumns<kFloatVectors>;
constexpr int kSlicePanels = FloatColumns::kPanels;
/// The most rows of a slice, which then stays in L1. On a Zen 3, 192 took a tenth longer than 384.
constexpr int64_t kSliceDepth = kSlicePanels > 1 ? 128 : 384;
static_assert(kSlicePanels * kSliceDepth * kPanelColumns <= PackedFloatKernels::kScratch);
/// The columns that go through one slice's depth before the next.
constexpr int64_t kSliceBlock = 256;
/// For one row. A whole panel, so that each line is read once.
constexpr int kRowVectors = kLanes == kPanelColumns ? 2 : kPanelColumns / kLanes;
/// Up to so many rows take less time one by one than by slices.
constexpr int64_t kMostSingleRows = 2;

/// A tile's columns of one slice against all the rows.
struct SlicePass {
  const float* a;
  int64_t stride;
  int64_t depth;
  const float* panels[kSlicePanels];  ///< each [depth][kPanelColumns], from the tile's first column
  Prefetcher<kSlicePanels> next;
  Destination c;
  int64_t columns;
};

template <int kIndex, int kRows>
SKIFF_INLINE void add_step(Vec (&sums)[kRows * kFloatVectors], const Quad (&a)[kRows],
                           const float* const (&panels)[kSlicePanels]) {
  Vec b[kFloatVectors];
  SKIFF_UNROLL for (int v = 0; v < kFloatVectors; ++v) {
    const float* row = panels[v * kLanes / kPanelColumns] + kIndex * kPanelColumns;
    b[v] = load(row + v * kLanes % kPanelColumns);
  }
  SKIFF_UNROLL for (int i = 0; i < kRows * kFloatVectors; ++i) {
    add_quad_product<kIndex>(sums[i], a[i / kFloatVectors], b[i % kFloatVectors]);
  }
}

template <int kRows>
[[gnu::noinline]] void multiply_slice_tile(SlicePass& pass, int64_t row) {
  Vec sums[kRows * kFloatVectors];
  SKIFF_UNROLL for (Vec& sum : sums) sum = Vec{};
  const float* a[kRows];
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = opaque(pass.a + (row + r) * pass.stride);
  const float* panels[kSlicePanels];
  SKIFF_UNROLL for (int p = 0; p < kSlicePanels; ++p) panels[p] = pass.panels[p];
  auto next = pass.next;
  const auto depth = Index(pass.depth);
  for (Index k = 0; k < depth; k += 4) {
    next.step<2>();
    Quad quads[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) quads[r] = load_quad(a[r] + k);
    add_step<0, kRows>(sums, quads, panels);
    add_step<1, kRows>(sums, quads, panels);
    add_step<2, kRows>(sums, quads, panels);
    add_step<3, kRows>(sums, quads, panels);
    SKIFF_UNROLL for (const float*& panel : panels) panel += 4 * kPanelColumns;
  }
  pass.next = next;
  finish_tile<kRows, kFloatVectors>(sums, pass.c, row, pass.columns);
}

template <int kRows = kFloatRows>
SKIFF_INLINE void multiply_tile_of(int64_t height, SlicePass& pass, int64_t row) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_tile_of<kRows - 1>(height, pass, row);
  }
  multiply_slice_tile<kRows>(pass, row);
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

/// Whole panels.
using SliceColumns = TileColumns<kSlicePanels * kPanelColumns / kLanes>;

/// Writes `count` rows from `k` on, as [panel][kSliceDepth][kPanelColumns].
template <Element kElement>
void fill_slice(const PanelLayout& layout, const SliceColumns& columns, int64_t k, int64_t count,
                float* slice) {
  using Panel = Elements<kElement>;
  auto run = Index(layout.elements_at + k / 16 * Panel::kRunBytes);
  auto block = Index(k / layout.padded_block);
  for (const int64_t end = k + count; k < end;
       k += 16, run += Panel::kRunBytes, slice += 16 * kPanelColumns) {
    if (k >= (block + 1) * layout.padded_block) ++block;
    for (int v = 0; v < SliceColumns::kWidth / kLanes; ++v) {
      const Vec scale = Panel::kAreCodes ? columns.scales(layout, block, v) : Vec{};
      const Vec zero = Panel::kAreCodes ? columns.zeros(layout, block, v) : Vec{};
      float* to = slice + v * kLanes / kPanelColumns * kSliceDepth * kPanelColumns +
                  v * kLanes % kPanelColumns;
      SKIFF_UNROLL for (int i = 0; i < 16; ++i) {
        const Vec x = Panel::row(columns, run, i, v);
        store(to + i * kPanelColumns, Panel::kAreCodes ? (x - zero) * scale : x);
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
  constexpr int kPanels = TileColumns<kRowVectors>::kPanels;
  const int64_t step = parts_of(layout.panel_bytes, layout.padded_depth / 16);
  for (int64_t column = 0; column < columns; column += kRowVectors * kLanes) {
    const TileColumns<kRowVectors> tile(b, column, columns);
    Prefetcher<kPanels> next(b, column + kRowVectors * kLanes, 0, step);
    Vec totals[kRowVectors] = {};
    auto run = Index(layout.elements_at);
    const float* x = a;
    for (Index block = 0; block < layout.blocks; ++block) {
      Vec sums[kChains][kRowVectors] = {};
      for (const float* end = x + layout.padded_block; x < end; x += 16, run += Panel::kRunBytes) {
        next.template step<kRunLines<16, Panel::kBits>>();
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
  decltype(&fill_slice<Element::kFloat16>) fill;  ///< null for floats
  decltype(&multiply_packed_row<Element::kFloat32>) multiply_row;
};
template <Element kElement>
constexpr ElementKernels kKernelsOf{fill_slice<kElement>, multiply_packed_row<kElement>};
/// In the order of Element.
constexpr ElementKernels kElementKernels[] = {{nullptr, multiply_packed_row<Element::kFloat32>},
                                              kKernelsOf<Element::kFloat16>,
                                              kKernelsOf<Element::kBFloat16>,
                                              kKernelsOf<Element::kUInt8>,
                                              kKernelsOf<Element::kUInt4>,
                                              kKernelsOf<Element::kUInt2>};

/// In tiles of nearly equal height.
void multiply_rows(SlicePass& pass, int64_t rows, int64_t tiles) {
  const int64_t height = rows / tiles;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t own = height + (tile < rows - height * tiles ? 1 : 0);
    multiply_tile_of(own, pass, row);
    row += own;
  }
}

/// A product of several rows.
struct SliceWalk {
  const GemmLhs& a;
  const PackedRhs& b;
  const Destination& c;
  int64_t rows;
  int64_t columns;
  float* scratch;
  const PanelLayout& layout = *b.layout;
  int64_t tiles = parts_of(rows, kFloatRows);
  int64_t slice_depth = parts_of(parts_of(a.depth, parts_of(a.depth, kSliceDepth)), 16) * 16;

  /// Where in a panel the slice from row `k` on starts. The first has the scales too.
  int64_t offset_of(int64_t k) const {
    return k == 0 ? 0 : layout.elements_at + lesser(k, a.depth) * kPanelColumns * layout.bits / 8;
  }

  /// The slice at this column and row, while the one at `next_column` and `next_k` is fetched.
  void multiply(int64_t column, int64_t k, int64_t next_column, int64_t next_k) const {
    const auto fill = kElementKernels[int(layout.element)].fill;
    const SliceColumns panels(b, column, columns);
    const int64_t depth = lesser(slice_depth, a.depth - k);
    // NOLINTNEXTLINE(misc-redundant-expression): the widths are equal only on some sets
    const int64_t steps = SliceColumns::kWidth / FloatColumns::kWidth * tiles * (depth / 4);
    const int64_t step = parts_of(offset_of(next_k + slice_depth) - offset_of(next_k), steps);
    SlicePass pass{a.data + k, a.stride, depth, {}, {b, next_column, offset_of(next_k), step}};
    if (fill != nullptr) fill(layout, panels, k, depth, scratch);
    for (int64_t j = 0; j < lesser(SliceColumns::kWidth, columns - column);
         j += FloatColumns::kWidth) {
      for (int p = 0; p < kSlicePanels; ++p) {
        const auto* own = reinterpret_cast<const float*>(panels.panels[p]);
        pass.panels[p] = j + (fill != nullptr ? scratch + p * kSliceDepth * kPanelColumns
                                              : own + k * kPanelColumns);
      }
      pass.c = destination_of_part(c, 0, column + j, k == 0, k + depth == a.depth);
      pass.columns = columns - column - j;
      multiply_rows(pass, rows, tiles);
    }
  }

  /// A block of the result, and a slice's depth of the rows, stay in L2.
  void multiply_all() const {
    for (int64_t first = 0; first < columns; first += kSliceBlock) {
      const int64_t end = lesser(first + kSliceBlock, columns);
      for (int64_t k = 0; k < a.depth; k += slice_depth) {
        for (int64_t column = first; column < end; column += SliceColumns::kWidth) {
          if (column + SliceColumns::kWidth < end) {
            multiply(column, k, column + SliceColumns::kWidth, k);
          } else if (k + slice_depth < a.depth) {
            multiply(column, k, first, k + slice_depth);
          } else {
            multiply(column, k, end, 0);
          }
        }
      }
    }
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
  if (rows > kMostSingleRows) return SliceWalk{a, b, c, rows, columns, scratch}.multiply_all();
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
                                                 packed::multiply_packed};

}  // namespace skiff::cpu::SKIFF_ISA

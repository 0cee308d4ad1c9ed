// The integer GEMM. A tile of sums stays in registers while it walks the depth: each step loads one
// row of a panel, and multiplies it by one cell from each of the tile's rows.
#include "cpu/integer_kernels/crossed_cells.h"
#include "cpu/simd/cells.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr int kMaxCellVectors = sizeof(kCellTileRows) / sizeof(int);
constexpr int64_t kLineBytes = 64;

/// One panel against the rows that are still to do.
struct CellPass {
  Ints starts[kMaxCellVectors];
  StagedRows a;
  const int32_t* b;
  int32_t* c;
  int64_t c_stride;
  const std::byte* prefetch;
  int64_t prefetch_step;
};

template <class Cells, int kCell, int kRows, int kVectors>
SKIFF_INLINE void add_cells(Ints (&sums)[kRows * kVectors], const std::byte* const (&rows)[kRows],
                            int64_t k, const int32_t* panel) {
  decltype(Cells::right(panel)) b[kVectors];
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
    b[v] = Cells::right(panel + (kCell * kVectors + v) * kLanes);
  }
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    const auto a = Cells::left(rows[r] + k);
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r * kVectors + v] = Cells::template add<kCell>(sums[r * kVectors + v], a, b[v]);
    }
  }
  if constexpr (kCell + 1 < Cells::kCells) {
    add_cells<Cells, kCell + 1, kRows, kVectors>(sums, rows, k, panel);
  }
}

template <class Cells, int kRows, int kVectors>
[[gnu::noinline]] void multiply_cell_tiles(CellPass& pass, int64_t tiles) {
  const std::byte* prefetch = pass.prefetch;
  for (; tiles > 0; --tiles, pass.a.rows += kRows) {
    Ints sums[kRows * kVectors];
    const Ints* starts = opaque(&pass.starts[0]);
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] = starts[i % kVectors];
    if constexpr (Crossed<Cells>) {
      SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i] = as<Ints>(as<Bits>(sums[i]) - static_cast<uint32_t>(pass.a.terms[i / kVectors]));
      }
      pass.a.terms += kRows;
    }
    const std::byte* a[kRows];
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = opaque(pass.a.data + pass.a.rows[r]);

    const int32_t* b = pass.b;
    int64_t run = 0;
    do {
      int64_t k = pass.a.runs[run];
      const int64_t end = k + pass.a.run_bytes;
      do {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch = opaque(prefetch + pass.prefetch_step);
        if constexpr (Crossed<Cells>) {
          add_crossed_cells<Cells, kRows, kVectors>(sums, a, k, b);
        } else {
          add_cells<Cells, 0, kRows, kVectors>(sums, a, k, b);
        }
        b = opaque(b + Cells::kCells * kVectors * kLanes);
        k += Cells::kCells * kCellBytes;
      } while (k < end);
    } while (++run < pass.a.run_count);

    int32_t* c = pass.c;
    const int64_t stride = pass.c_stride;
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r, c = opaque(c + stride)) {
      SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
        store_as(c + v * kLanes, sums[r * kVectors + v]);
      }
    }
    pass.c = c;
  }
  pass.prefetch = prefetch;
}

/// Three heights serve any number of rows: 49 is 4 x 6 + 5 x 5, and 8 is 6 + 1 + 1.
template <class Cells, int kVectors>
void multiply_cell_panel(CellPass& pass, int64_t rows, int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_cell_panel<Cells, kVectors - 1>(pass, rows, vectors);
  }
  constexpr int kRows = kCellTileRows[kVectors - 1];
  const int64_t tiles = (rows + kRows - 1) / kRows;
  const int64_t missing = tiles * kRows - rows;
  const int64_t shorter = missing <= tiles ? missing : 0;
  const int64_t whole = (rows - shorter * (kRows - 1)) / kRows;
  if (whole > 0) multiply_cell_tiles<Cells, kRows, kVectors>(pass, whole);
  if (shorter > 0) {
    multiply_cell_tiles<Cells, kRows - 1, kVectors>(pass, shorter);
  } else if (missing > 0) {
    multiply_cell_tiles<Cells, 1, kVectors>(pass, rows - whole * kRows);
  }
}

template <class Cells>
void multiply_cells(const StagedRows& a, const CellPanels& b, const SumBlock& c) {
  constexpr int64_t kWidth = kMaxCellVectors * kLanes;
  constexpr int64_t kRows = kCellTileRows[kMaxCellVectors - 1];
  const int64_t cells = a.run_count * a.run_bytes / kCellBytes;
  const int64_t steps =
      (c.columns + kWidth - 1) / kWidth * ((c.rows + kRows - 1) / kRows) * cells / Cells::kCells;
  int32_t row_terms[kMaxBlockRows];
  if (Crossed<Cells> && a.terms == nullptr) find_crossed_row_terms(a, c.rows, row_terms);
  CellPass pass;
  pass.a = a;
  pass.c_stride = c.stride;
  pass.prefetch = b.next;
  pass.prefetch_step = lesser((b.next_bytes + steps - 1) / steps, kLineBytes);
  for (int64_t column = 0; column < c.columns; column += kWidth) {
    const int64_t vectors = (lesser(kWidth, c.columns - column) + kLanes - 1) / kLanes;
    pass.a.rows = a.rows;
    pass.a.terms = a.terms != nullptr ? a.terms : row_terms;
    pass.b = b.data + column * cells;
    pass.c = c.data + column;
    for (int64_t v = 0; v < vectors; ++v) {
      pass.starts[v] = as<Ints>(load_start(b.starts, column + v * kLanes, c.columns));
    }
    if (Crossed<Cells> && !b.has_column_terms) {
      subtract_crossed_column_terms(pass.b, cells, vectors * kLanes,
                                    reinterpret_cast<int32_t*>(pass.starts));
    }
    multiply_cell_panel<Cells, kMaxCellVectors>(pass, c.rows, vectors);
  }
}

template <class Cells, int kElementBytes>
constexpr CellKernels kCellKernels{kElementBytes,
                                   kElementBytes == 1 ? -kQuadFlip : 0,
                                   Cells::kCells,
                                   Cells::kInstructions,
                                   kCellTileRows,
                                   kMaxCellVectors,
                                   kElementBytes == 1 ? stage_bytes : stage_words,
                                   multiply_cells<Cells>,
                                   Crossed<Cells> ? find_crossed_row_terms : nullptr,
                                   Crossed<Cells> ? subtract_crossed_column_terms : nullptr};

#if SKIFF_HAS_QUADS
constexpr const CellKernels* kQuadKernels = &kCellKernels<QuadCells, 1>;
#else
constexpr const CellKernels* kQuadKernels = nullptr;
#endif

}  // namespace

constinit const ProductKernels kProducts{
    kQuadKernels, kCellKernels<PairCells, 2>, kIntegerWinograd, kListed, kSums, interleave_planes};

}  // namespace skiff::cpu::SKIFF_ISA

// The int8 kernels of an Arm core with i8mm: a GEMM by `smmla`, and else those of the dot product.
//
// That instruction takes eight bytes from each of two rows in one register. Joining them there
// would take a fifth of the vector units' time. So eight rows at a time are interleaved in L1, by
// loads and stores alone, and then meet all the panels of a block.
#if defined(SKIFF_ISA_neon_i8mm)  // tools read this file on other architectures too
#include "cpu/kernels/int8/common.h"
#include "cpu/simd/neon_i8mm.h"

SKIFF_DECLARE_INT8_PARTS(neon_dot)

namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr int kRowPairs = 4;
constexpr int kPanelVectors = 2;
constexpr int kPairedRows[kPanelVectors] = {2 * kRowPairs, 2 * kRowPairs};
constexpr int64_t kStepBytes = 8;
/// The steps that are taken at a time. A block's weights for them are 24 KB, and stay in L1.
constexpr int64_t kMostSteps = 48;

/// Some steps of up to eight rows. The last row stands in for those that are missing.
struct PairedRows {
  void fill(const Int8GemmLhs& a, int64_t row, int64_t first_step) {
    const std::byte* from[2 * kRowPairs];
    SKIFF_UNROLL for (int r = 0; r < 2 * kRowPairs; ++r) {
      from[r] = opaque(a.data + a.rows[row + lesser(r, rows - 1)]);
    }
    const int64_t* run = a.runs + first_step * kStepBytes / a.run_bytes;
    int64_t k = first_step * kStepBytes % a.run_bytes;
    for (int64_t step = 0; step < steps; ++run, k = 0) {
      const int64_t end = lesser(steps, step + (a.run_bytes - k) / kStepBytes);
      for (k += *run; step < end; ++step, k += kStepBytes) {
        SKIFF_UNROLL for (int r = 0; r < 2 * kRowPairs; ++r) {
          values[step][r] = load_as<int64_t>(from[r] + k);
        }
      }
    }
  }

  int64_t rows;
  int64_t steps;
  alignas(kLineBytes) int64_t values[kMostSteps][2 * kRowPairs];
};

/// Rows of sums. A stride of 0 repeats one.
struct SumRows {
  SKIFF_INLINE int32_t* at(int64_t row, int vector) const {
    return data + row * stride + vector * kLanes;
  }

  int32_t* data;
  int64_t stride;
};

template <int kPairs, int kVectors>
[[gnu::noinline]] void multiply_row_pairs(const PairedRows& a, const int32_t* panel, SumRows from,
                                          SumRows to) {
  const int64_t last = a.rows - 1;
  const auto second_of = [&](int pair)
                             SKIFF_LAMBDA { return pair + 1 < kPairs ? 2 * pair + 1 : last; };
  Ints sums[kPairs][2 * kVectors];
  SKIFF_UNROLL for (int p = 0; p < kPairs; ++p) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[p][2 * v] = load_as<Ints>(from.at(2 * p, v));
      sums[p][2 * v + 1] = load_as<Ints>(from.at(second_of(p), v));
      swap_inner_halves(sums[p][2 * v], sums[p][2 * v + 1]);
    }
  }
  const auto* step = a.values;
  const auto* end = step + a.steps;
  do {
    Bytes columns[2 * kVectors];
    SKIFF_UNROLL for (int j = 0; j < 2 * kVectors; ++j) columns[j] =
        load_as<Bytes>(panel + j * kLanes);
    Bytes rows[kPairs];
    SKIFF_UNROLL for (int p = 0; p < kPairs; ++p) rows[p] = load_as<Bytes>(*step + 2 * p);
    SKIFF_UNROLL for (int p = 0; p < kPairs; ++p) {
      SKIFF_UNROLL for (int j = 0; j < 2 * kVectors; ++j) {
        sums[p][j] = add_two_by_two(sums[p][j], rows[p], columns[j]);
      }
    }
    panel += 2 * kVectors * kLanes;
  } while (++step < end);
  SKIFF_UNROLL for (int p = 0; p < kPairs; ++p) {
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      swap_inner_halves(sums[p][2 * v], sums[p][2 * v + 1]);
      store_as(to.at(2 * p, v), sums[p][2 * v]);
      store_as(to.at(second_of(p), v), sums[p][2 * v + 1]);
    }
  }
}

constexpr decltype(&multiply_row_pairs<1, 1>) kPairTiles[kRowPairs][kPanelVectors] = {
    {multiply_row_pairs<1, 1>, multiply_row_pairs<1, 2>},
    {multiply_row_pairs<2, 1>, multiply_row_pairs<2, 2>},
    {multiply_row_pairs<3, 1>, multiply_row_pairs<3, 2>},
    {multiply_row_pairs<4, 1>, multiply_row_pairs<4, 2>}};

void multiply_by_pairs(const Int8GemmLhs& a, const Int8GemmRhs& b, const SumBlock& c) {
  assert(c.rows > 0 && c.columns > 0 && c.columns <= kBlockColumns &&
         a.run_bytes % kStepBytes == 0);
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  BlockStarts starts(b.starts, c.columns);
  const int64_t steps = a.run_count * a.run_bytes / kStepBytes;
  const int64_t passes = (steps + kMostSteps - 1) / kMostSteps;
  const int64_t tiles =
      passes * ((c.rows - 1) / (2 * kRowPairs) + 1) * ((c.columns - 1) / kWidth + 1);
  SpreadPrefetch next(b, tiles);
  PairedRows rows;
  for (int64_t pass = 0, first = 0; pass < passes; ++pass, first += rows.steps) {
    rows.steps = (steps - first) / (passes - pass);
    for (int64_t row = 0; row < c.rows; row += rows.rows) {
      rows.rows = lesser(2 * kRowPairs, c.rows - row);
      rows.fill(a, row, first);
      for (int64_t column = 0; column < c.columns; column += kWidth) {
        next.take_turn();
        const int64_t vectors = c.columns - column > kLanes ? 2 : 1;
        const int32_t* panel = b.data + 2 * (column * steps + first * vectors * kLanes);
        const SumRows to{c.data + row * c.stride + column, c.stride};
        kPairTiles[(rows.rows - 1) / 2][vectors - 1](
            rows, panel, pass > 0 ? to : SumRows{starts.values + column, 0}, to);
      }
    }
  }
}

/// With less than this, interleaving the rows and the sums costs what the products save.
bool pairs_pay(int64_t rows, int64_t runs, int64_t run, int64_t columns) {
  return rows >= 4 && runs * run > 2 * kStepBytes && columns > 2 * kLanes;
}

constexpr Int8BulkKernels kPairedGemm{.gemm = {.element_bytes = 1,
                                               .offset = 0,
                                               .step_k_groups = kStepBytes / kKGroupBytes,
                                               .instructions = 1,
                                               .tile_rows = kPairedRows,
                                               .max_vectors = kPanelVectors,
                                               .pack = neon_dot::copy_lhs_bytes,
                                               .multiply = multiply_by_pairs,
                                               .arrange = join_k_groups},
                                      .pays = pairs_pay,
                                      .speedup = 2};

}  // namespace

extern const Int8Kernels kInt8Kernels;
constinit const Int8Kernels kInt8Kernels{SKIFF_ISA_NAME,
                                         kLanes,
                                         &neon_dot::kQuadGemm,
                                         neon_dot::kPairGemm,
                                         neon_dot::kSparseGemm,
                                         neon_dot::kInt8Winograd,
                                         neon_dot::kRequantize,
                                         neon_dot::kDepthwise,
                                         neon_dot::kInt8PoolResize,
                                         neon_dot::kInt8Elementwise,
                                         neon_dot::interleave_planes,
                                         &kPairedGemm};

}  // namespace skiff::cpu::SKIFF_ISA
#endif

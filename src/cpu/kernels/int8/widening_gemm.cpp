// The GEMM of bytes for NEON without a dot product. It multiplies eight bytes at a time where the
// GEMM of words takes four, and adds two such products in 16 bits before it widens them.
//
// a0 * b0 + a1 * b1 would overflow where all four are -128. So the second eight weights of each
// step are stored as ~b1, which is -b1 - 1, and their product is subtracted. That always fits, and
// leaves each sum too large by its row's a1, which are added up once for a whole block of columns.
#include "cpu/kernels/int8/common.h"

#if defined(SKIFF_WIDENS_BYTES)
namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr int kWideningRows[] = {4};
constexpr int kHalfStep = 8;
constexpr int kWideningStep = 2 * kHalfStep;

/// Four rows and four columns, each pair of which has a vector of sums. A step starts the products
/// of the sixteen in turn, and finishes each four turns later, so a core that runs in order never
/// waits. The last four are finished by the next step.
class WideningTile : WideningBytes {
 public:
  SKIFF_INLINE void add_step(const std::byte* const (&rows)[4], Index k, const std::byte* panel) {
    load(first_b_[0], panel, 0);
    load(first_a_[0], rows[0], k);
    load(first_a_[1], rows[1], k);
    SKIFF_UNROLL for (int n = 0; n < 16; ++n) {
      finish_earlier(n);
      multiply(products_[n % 4], first_a_[n % 4], first_b_[n / 4 % 2]);
      // Each operand is loaded two turns before its first use.
      if (n < 2) load(first_a_[n + 2], rows[n + 2], k);
      if (n < 4) load(second_a_[n], rows[n], k + kHalfStep);
      if (n % 4 == 0) load(second_b_[n / 4 % 2], panel, (4 + n / 4) * kHalfStep);
      if (n % 4 == 2 && n < 12) load(first_b_[(n / 4 + 1) % 2], panel, (n / 4 + 1) * kHalfStep);
    }
  }

  /// After the last step.
  SKIFF_INLINE void finish(Bits (&rows)[4]) {
    SKIFF_UNROLL for (int n = 0; n < 2; ++n) finish_earlier(n);
    SKIFF_UNROLL for (int r = 2; r < 4; ++r) add_pairs(sums_[r][3], products_[r]);
    SKIFF_UNROLL for (int r = 0; r < 4; ++r) rows[r] = totals(sums_[r]);
  }

 private:
  SKIFF_INLINE void finish_earlier(int n) {
    const int second = (n + 14) % 16;
    subtract_product(products_[second % 4], second_a_[second % 4], second_b_[second / 4 % 2]);
    add_pairs(sums_[n % 4][(n + 12) % 16 / 4], products_[n % 4]);
  }

  Ints sums_[4][4] = {};
  Words products_[4] = {};
  Eight first_a_[4] = {};
  Eight second_a_[4] = {};
  Eight first_b_[2] = {};  // of even and of odd columns
  Eight second_b_[2] = {};
};

[[gnu::noinline]] void multiply_widening_tile(const Int8GemmLhs& a,
                                              const std::byte* const (&given)[4],
                                              const std::byte* panel, Bits (&sums)[4]) {
  const std::byte* const rows[] = {given[0], given[1], given[2], given[3]};
  WideningTile tile;
  int64_t run = 0;
  do {
    Index k = a.runs[run];
    const Index end = k + a.run_bytes;
    do {
      tile.add_step(rows, k, panel);
      panel += 4 * kWideningStep;
      k += kWideningStep;
    } while (k < end);
  } while (++run < a.run_count);
  tile.finish(sums);
}

/// Of the second half of each step, for each row.
Bits sum_second_halves(const Int8GemmLhs& a, const std::byte* const (&rows)[4]) {
  Ints sums[4] = {};
  for (int64_t run = 0; run < a.run_count; ++run) {
    for (Index k = kHalfStep; k < a.run_bytes; k += kWideningStep) {
      SKIFF_UNROLL for (int r = 0; r < 4; ++r) {
        WideningBytes::add_pairs(
            sums[r], widen_words(reinterpret_cast<const int8_t*>(rows[r] + a.runs[run] + k)));
      }
    }
  }
  return WideningBytes::totals(sums);
}

void multiply_widening(const Int8GemmLhs& a, const Int8GemmRhs& b, const SumBlock& c) {
  assert(c.rows > 0 && c.columns > 0 && a.run_count > 0 && a.run_bytes % kWideningStep == 0);
  const BlockStarts starts(b.starts, c.columns);
  const int64_t depth = a.run_count * a.run_bytes;
  SpreadPrefetch next(b, ((c.rows + 3) / 4) * ((c.columns + 3) / 4));
  for (int64_t first = 0; first < c.rows; first += 4) {
    // The last row stands in for those that are missing.
    const std::byte* rows[4];
    int32_t* to[4];
    SKIFF_UNROLL for (int r = 0; r < 4; ++r) {
      const int64_t row = lesser(first + r, c.rows - 1);
      rows[r] = a.data + a.rows[row];
      to[r] = c.data + row * c.stride;
    }
    const Bits excess = sum_second_halves(a, rows);
    for (int64_t column = 0; column < c.columns; column += 4) {
      next.take_turn();
      Bits sums[4];
      multiply_widening_tile(a, rows, reinterpret_cast<const std::byte*>(b.data) + column * depth,
                             sums);
      const auto start = load_as<Bits>(starts.values + column);
      SKIFF_UNROLL for (int r = 0; r < 4; ++r)
          store_as(to[r] + column, sums[r] + start - excess[r]);
    }
  }
}

void arrange_widening(int32_t* panel, int64_t k_groups, int64_t width) {
  join_k_groups(panel, k_groups, width);
  for (int64_t i = 0; i < k_groups * width; ++i) {
    if (i / (2 * kLanes) % 2 == 1) panel[i] = ~panel[i];
  }
}

/// A step takes 48 instructions for the 64 of words, and a tile about 50 more at its ends.
bool widening_pays(int64_t rows, int64_t runs, int64_t run, int64_t columns) {
  const int64_t steps = runs * ((run + kWideningStep - 1) / kWideningStep);
  return rows >= 4 && columns > 2 * kLanes && 48 * steps + 50 < 4 * runs * run;
}

}  // namespace

constinit const Int8BulkKernels kWideningGemm{
    .gemm = {.element_bytes = 1,
             .offset = 0,
             .step_k_groups = kWideningStep / kKGroupBytes,
             .instructions = 3,
             .tile_rows = kWideningRows,
             .max_vectors = 1,
             .pack = copy_lhs_bytes,
             .multiply = multiply_widening,
             .arrange = arrange_widening},
    .pays = widening_pays,
    .speedup = 1};

}  // namespace skiff::cpu::SKIFF_ISA
#endif

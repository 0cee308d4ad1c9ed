// The integer GEMM. A tile of sums stays in registers while it walks the depth: each step loads one
// row of a panel, and multiplies it by one k-group from each of the tile's rows.
#include "cpu/kernels/int8/fast_inner_product.h"
#include "cpu/simd/in_order.h"
#include "cpu/simd/int8_dot.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

constexpr int kMaxInt8Vectors = sizeof(kInt8TileRows) / sizeof(int);

/// One panel against the rows that are still to do.
struct Int8Pass {
  Ints starts[kMaxInt8Vectors];
  Int8GemmLhs a;
  const int32_t* b;
  int32_t* c;
  int64_t c_stride;
  const std::byte* prefetch;
  int64_t prefetch_step;
  bool in_order;
};

template <class KGroups, int kKGroup, int kRows, int kVectors>
SKIFF_INLINE void add_k_groups(Ints (&sums)[kRows * kVectors],
                               const std::byte* const (&rows)[kRows], int64_t k,
                               const int32_t* panel) {
  decltype(KGroups::right(panel)) b[kVectors];
  SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
    b[v] = KGroups::right(panel + (kKGroup * kVectors + v) * kLanes);
  }
  SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
    const auto a = KGroups::left(rows[r] + k);
    SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r * kVectors + v] = KGroups::template add<kKGroup>(sums[r * kVectors + v], a, b[v]);
    }
  }
  if constexpr (kKGroup + 1 < KGroups::kKGroups) {
    add_k_groups<KGroups, kKGroup + 1, kRows, kVectors>(sums, rows, k, panel);
  }
}

template <class KGroups, int kRows, int kVectors>
[[gnu::noinline]] void multiply_int8_tiles(Int8Pass& pass, int64_t tiles) {
  const std::byte* prefetch = pass.prefetch;
  const Index prefetch_step = pass.prefetch_step;
  const auto fetch_ahead = [&]() SKIFF_LAMBDA {
    __builtin_prefetch(prefetch, 0, 2);
    prefetch = opaque(prefetch + prefetch_step);
  };
  for (; tiles > 0; --tiles, pass.a.rows += kRows) {
    Ints sums[kRows * kVectors];
    const Ints* starts = opaque(&pass.starts[0]);
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] = starts[i % kVectors];
    if constexpr (UsesFastInnerProduct<KGroups>) {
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
      Index k = pass.a.runs[run];
      if constexpr (kHasInOrderLoop<kRows, kVectors> && requires { typename KGroups::InOrder; }) {
        if (pass.in_order) {
          const Index turns = pass.a.run_bytes >> 3;
          InOrderTile<typename KGroups::InOrder, kRows, std::byte>::add(sums, a, k, b, turns,
                                                                        {prefetch, prefetch_step});
          b += turns * KGroups::kKGroups * kVectors * kLanes;
          prefetch += turns * prefetch_step;
          continue;
        }
      }
      const Index end = k + pass.a.run_bytes;
      do {
        if constexpr (requires { KGroups::kHasOwnStep; }) {
          KGroups::template add_step<kRows, kVectors>(sums, a, k, b, fetch_ahead);
          continue;
        } else if constexpr (UsesFastInnerProduct<KGroups>) {
          fetch_ahead();
          add_fast_inner_product<KGroups, kRows, kVectors>(sums, a, k, b);
        } else {
          fetch_ahead();
          add_k_groups<KGroups, 0, kRows, kVectors>(sums, a, k, b);
        }
        b = opaque(b + KGroups::kKGroups * kVectors * kLanes);
        k += KGroups::kKGroups * kKGroupBytes;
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
template <class KGroups, int kVectors>
void multiply_int8_panel(Int8Pass& pass, int64_t rows, int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_int8_panel<KGroups, kVectors - 1>(pass, rows, vectors);
  }
  constexpr int kRows = kInt8TileRows[kVectors - 1];
  const int64_t tiles = (rows + kRows - 1) / kRows;
  const int64_t missing = tiles * kRows - rows;
  const int64_t shorter = missing <= tiles ? missing : 0;
  const int64_t whole = (rows - shorter * (kRows - 1)) / kRows;
  if (whole > 0) multiply_int8_tiles<KGroups, kRows, kVectors>(pass, whole);
  if (shorter > 0) {
    multiply_int8_tiles<KGroups, kRows - 1, kVectors>(pass, shorter);
  } else if (missing > 0) {
    multiply_int8_tiles<KGroups, 1, kVectors>(pass, rows - whole * kRows);
  }
}

template <class KGroups>
void multiply_int8(const Int8GemmLhs& a, const Int8GemmRhs& b, const SumBlock& c) {
  assert(c.rows > 0 && c.columns > 0 && c.columns <= kBlockColumns);
  assert(a.run_count > 0 && a.run_bytes > 0 &&
         a.run_bytes % (KGroups::kKGroups * kKGroupBytes) == 0);
  assert(a.terms != nullptr || c.rows <= kMaxBlockRows);
  constexpr int64_t kWidth = kMaxInt8Vectors * kLanes;
  constexpr int64_t kRows = kInt8TileRows[kMaxInt8Vectors - 1];
  const int64_t k_groups = a.run_count * a.run_bytes / kKGroupBytes;
  const int64_t steps = (c.columns + kWidth - 1) / kWidth * ((c.rows + kRows - 1) / kRows) *
                        k_groups / KGroups::kKGroups;
  int32_t row_terms[kMaxBlockRows];
  if (UsesFastInnerProduct<KGroups> && a.terms == nullptr) find_fip_row_terms(a, c.rows, row_terms);
  Int8Pass pass;
  pass.a = a;
  pass.c_stride = c.stride;
  pass.in_order = wants_in_order_loops();
  pass.prefetch = b.next;
  pass.prefetch_step = lesser((b.next_bytes + steps - 1) / steps, kLineBytes);
  for (int64_t column = 0; column < c.columns; column += kWidth) {
    const int64_t vectors = (lesser(kWidth, c.columns - column) + kLanes - 1) / kLanes;
    pass.a.rows = a.rows;
    pass.a.terms = a.terms != nullptr ? a.terms : row_terms;
    pass.b = b.data + column * k_groups;
    pass.c = c.data + column;
    for (int64_t v = 0; v < vectors; ++v) {
      pass.starts[v] = as<Ints>(load_start(b.starts, column + v * kLanes, c.columns));
    }
    if (UsesFastInnerProduct<KGroups> && !b.has_column_terms) {
      subtract_fip_column_terms(pass.b, k_groups, vectors * kLanes,
                                reinterpret_cast<int32_t*>(pass.starts));
    }
    multiply_int8_panel<KGroups, kMaxInt8Vectors>(pass, c.rows, vectors);
  }
}

template <class KGroups>
constexpr decltype(Int8GemmKernels::arrange) arrangement_of() {
  if constexpr (requires { &KGroups::arrange; }) return KGroups::arrange;
  return nullptr;
}

template <class KGroups, int kElementBytes>
constexpr Int8GemmKernels kGemmOf{
    kElementBytes,
    kElementBytes == 1 ? -kQuadFlip : 0,
    KGroups::kKGroups,
    KGroups::kInstructions,
    kInt8TileRows,
    kMaxInt8Vectors,
    kElementBytes == 1 ? pack_lhs_bytes : pack_lhs_words,
    multiply_int8<KGroups>,
    UsesFastInnerProduct<KGroups> ? find_fip_row_terms : nullptr,
    UsesFastInnerProduct<KGroups> ? subtract_fip_column_terms : nullptr,
    arrangement_of<KGroups>()};

}  // namespace

constinit const Int8GemmKernels kPairGemm = kGemmOf<PairKGroups, 2>;
#if SKIFF_HAS_QUADS
constinit const Int8GemmKernels kQuadGemm = kGemmOf<QuadKGroups, 1>;
#endif

}  // namespace skiff::cpu::SKIFF_ISA

// What the int8 kernels of one instruction set share.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/simd/int8.h"

/// The parts of a set's table. A set that adds matrix instructions borrows most of another's.
#define SKIFF_DECLARE_INT8_PARTS(set)                                                         \
  namespace skiff::cpu::set {                                                                 \
  extern const Int8GemmKernels kQuadGemm;                                                     \
  extern const Int8GemmKernels kPairGemm;                                                     \
  extern const Int8SparseKernels kSparseGemm;                                                 \
  extern const Int8WinogradKernels kInt8Winograd[2];                                          \
  extern const RequantizeKernels kRequantize;                                                 \
  extern const Int8DepthwiseKernels kDepthwise;                                               \
  extern const Int8PoolResizeKernels kInt8PoolResize;                                         \
  extern const Int8ElementwiseKernels kInt8Elementwise;                                       \
  void copy_lhs_bytes(const PixelRun& pixels, std::byte* out, int64_t stride);                \
  void interleave_planes(const int8_t* planes, int64_t stride, int64_t count, int64_t length, \
                         int8_t* out);                                                        \
  }
SKIFF_DECLARE_INT8_PARTS(SKIFF_ISA)

namespace skiff::cpu::SKIFF_ISA {

extern const Int8BulkKernels kWideningGemm;

void pack_lhs_bytes(const PixelRun& pixels, std::byte* out, int64_t stride);
void pack_lhs_words(const PixelRun& pixels, std::byte* out, int64_t stride);

/// Puts each even k-group of a column beside the next, in a panel of at most two vectors.
inline void join_k_groups(int32_t* panel, int64_t k_groups, int64_t width) {
  assert(k_groups % 2 == 0 && width <= 2 * kLanes);
  for (; k_groups > 0; k_groups -= 2, panel += 2 * width) {
    int32_t apart[4 * kLanes];
    for (int64_t i = 0; i < 2 * width; ++i) apart[i] = panel[i];
    for (int64_t i = 0; i < 2 * width; ++i) panel[i] = apart[i % 2 * width + i / 2];
  }
}

/// Brings memory into L2 in so many equal turns.
class SpreadPrefetch {
 public:
  SKIFF_INLINE SpreadPrefetch(const Int8GemmRhs& b, int64_t turns)
      : next_(b.next), share_(b.next_bytes / turns) {}

  SKIFF_INLINE void take_turn() {
    for (due_ += share_; done_ < due_; done_ += kLineBytes) __builtin_prefetch(next_ + done_, 0, 2);
  }

 private:
  const std::byte* next_;
  int64_t share_;
  int64_t due_ = 0;
  int64_t done_ = 0;
};

/// For the vector that starts at `column`, of so many `columns` in all.
SKIFF_INLINE Bits load_start(const SumStarts& starts, int64_t column, int64_t columns) {
  Bits start = starts.corrections != nullptr ? load_as<Bits>(starts.corrections + column) : Bits{};
  if (starts.bias == nullptr) return start;
  const auto* bias = reinterpret_cast<const int8_t*>(starts.bias + column);
  return start + as<Bits>(load(bias, 4 * (columns - column)));
}

/// The same for a whole block of columns.
struct BlockStarts {
  SKIFF_INLINE BlockStarts(const SumStarts& starts, int64_t columns) {
    assert(columns <= kBlockColumns);
    for (int64_t column = 0; column < columns; column += kLanes) {
      store_as(values + column, load_start(starts, column, columns));
    }
  }

  alignas(sizeof(Ints)) int32_t values[kBlockColumns];
};

}  // namespace skiff::cpu::SKIFF_ISA

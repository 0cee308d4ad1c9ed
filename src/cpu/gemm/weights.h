// The right operand of a GEMM before it is packed, and what streaming it costs, for every type.
#pragma once

#include <string>

#include "cpu/planner.h"
#include "cpu/tiling.h"

namespace skiff::cpu {

/// Where a matrix lies in its operand. The depth runs through two axes of taps, and then channels.
struct MatrixLayout {
  static MatrixLayout plain(int64_t depth, int64_t row_stride, int64_t column_stride,
                            int64_t offset = 0) {
    return {{1, 1, depth}, {0, 0, row_stride}, column_stride, offset};
  }

  int64_t taps() const { return sizes[0] * sizes[1]; }
  int64_t channels() const { return sizes[2]; }
  int64_t tap_offset(int64_t tap) const {
    return offset + tap / sizes[1] * strides[0] + tap % sizes[1] * strides[1];
  }

  int64_t sizes[3] = {};
  int64_t strides[3] = {};
  int64_t column_stride = 1;
  int64_t offset = 0;
};

/// Matrices of one shape within an operand.
struct WeightSource {
  ValueId id = kNone;
  std::string purpose;  ///< names the order of the depth, for the WeightCache
  int64_t columns = 0;
  MatrixLayout layout;
  Grid batch;    ///< gives each matrix's offset in the operand
  Grid numbers;  ///< its offset for an image is the number of that image's first matrix
  /// Whether the left operand is likely to be full of zeros.
  bool expects_zeros = false;
};

/// Whether so many bytes of weights stay in L2 from one task to the next.
inline bool stay_cached(int64_t bytes, const CacheSizes& caches) {
  return bytes <= caches.l2 * 5 / 8;
}

/// Prefetching hides most of the shorter of the two activities.
inline double overlapped_cycles(int64_t arithmetic, int64_t streamed_bytes) {
  const int64_t streamed = streamed_bytes / kStreamedBytesPerCycle;
  const auto [shorter, longer] = std::minmax(arithmetic, streamed);
  return static_cast<double>(longer) + 0.25 * static_cast<double>(shorter);
}

/// Cuts a tiling further for the threads. `cycles` and `weight_bytes` are those of one of its
/// batch.
inline void share_gemm(const Planner& planner, Tiling& tiling, int64_t cycles,
                       int64_t weight_bytes) {
  // With fewer rows than this, a thread would spend its time fetching weights.
  constexpr int64_t kMinThreadRows = 20;
  const int64_t batches = tiling.batches;
  const int64_t rows = tiling.rows.size;
  const int64_t wanted = planner.tasks_for(batches * cycles);
  if (wanted == 1) return;

  // A thread that keeps its rows from layer to layer finds its input in its own cache, but has to
  // fetch all the weights. That pays if they are small, or at least smaller than its input.
  const int64_t sharers = ceil_div(std::min<int64_t>(planner.threads, wanted), batches);
  const bool cached = stay_cached(weight_bytes, planner.caches);
  tiling.by_columns = rows < kMinThreadRows * sharers || (!cached && tiling.columns.size > rows);
  if (tiling.by_columns) {
    tiling.refine(wanted);
  } else {
    const int64_t parts = std::min(ceil_div(wanted, batches), rows / (cached ? 12 : 48));
    tiling.rows.refine(round_up(std::max(parts, tiling.rows.parts), sharers));
  }
}

}  // namespace skiff::cpu

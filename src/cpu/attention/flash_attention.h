// Attention that never stores its scores, after FlashAttention.
//
// A task takes some queries of one head of keys through those keys in blocks. For each block it
// computes scores, folds them into each query's running softmax, and adds the weighted values to
// the query's sums. Blocks that a causal or sliding window hides are skipped.
//
// The heads that share keys are stacked as rows, token by token, so a block is fetched once for all
// of them. Many rows pack each block for the GEMM kernel. A token's few read it where it lies.
#pragma once

#include "cpu/gemm/f32_output.h"
#include "cpu/tiling.h"
#include "ir/attention.h"

namespace skiff::cpu {

struct AttentionSizes {
  int64_t groups;  ///< heads of keys, in the whole batch
  int64_t heads;   ///< of queries, in each group
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
};

/// The matrices of a group's heads.
template <class T>
struct HeadMatrices {
  T* data = nullptr;
  int64_t head_stride = 0;
  int64_t row_stride = 0;

  T* row(int64_t head, int64_t index) const {
    return data + head * head_stride + index * row_stride;
  }
};

/// Where one group's operands lie.
struct HeadGroup {
  HeadMatrices<const float> queries;
  Source keys;
  Source values;
  HeadMatrices<float> result;
  int64_t length = 0;  ///< the keys that may be read
  int64_t first = 0;   ///< the position of the first query
  HeadMatrices<const float> bias;
  bool bias_advances = true;
  const float* sinks = nullptr;
};

class FlashAttention {
 public:
  /// An epilogue for each block of scores, whose area then counts queries and keys.
  struct Masking {
    const Epilogue& epilogue;
    const Task& task;
  };

  FlashAttention(const op::Attention& attention, const AttentionSizes& sizes,
                 const F32Kernels& kernels, int threads);

  /// Its batches are the groups, and its rows their stacked queries.
  const Tiling& tiling() const { return tiling_; }
  /// For each thread.
  int64_t scratch_floats() const { return parts_.end; }

  void run(const Area& area, const HeadGroup& group, float* scratch,
           const Masking* masking = nullptr) const;

 private:
  class Pass;

  /// Where the parts of the scratch begin, in floats.
  struct ScratchParts {
    int64_t sums, maxima, totals, scores, keys, values, end;
  };

  op::Attention attention_;
  AttentionSizes sizes_;
  const F32Kernels* kernels_;
  Tiling tiling_;
  bool packs_;
  int64_t score_stride_;
  int64_t band_rows_;
  int64_t key_panel_;
  int64_t value_panel_;
  ScratchParts parts_{};
};

}  // namespace skiff::cpu

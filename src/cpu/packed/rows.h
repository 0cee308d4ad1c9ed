// The left operand of a PackedMatMul, and its tasks.
#pragma once

#include "cpu/conv/geometry.h"
#include "cpu/kernels/packed/kernels.h"
#include "cpu/tiling.h"

namespace skiff::cpu {

/// The result's rows. Its whole batch is one matrix, if no operand needs a copy for that.
Folding product_folding(Planner& planner, const Node& node);

/// Tasks of at most about `most_rows` rows. A row takes `row_cycles` once the weights are in cache.
Tiling tile_product(const Planner& planner, const Folding& result, int64_t tile_rows,
                    int64_t most_rows, int64_t row_cycles, int64_t weight_bytes);

/// The rows of a PackedMatMul as its kernels take them: dense, and with each block filled as the
/// matrix's are. Most are read in place. The rest, and a convolution's windows, go through scratch.
class PaddedRows {
 public:
  PaddedRows(Planner& planner, const Node& node, const Folding& result, int64_t most_rows);

  GemmLhs read(const Task& task, int64_t batch, Range rows) const;

  const Folding folding;  ///< of the input
  const Grid input;

 private:
  void copy_window(const float* image, int64_t pixel, float* to) const;
  void spread_blocks(const float* from, float* to) const;

  PanelLayout layout_;
  ConvSizes sizes_;
  bool is_in_place_;
  Scratch<float> room_;
};

}  // namespace skiff::cpu

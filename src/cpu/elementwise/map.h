// How an element-wise node is laid out. Its result takes the layout of its largest operand, and the
// axes are folded as far as all the operands allow. Equal layouts become one long row; a scale for
// each channel leaves rows of pixels.
#pragma once

#include "cpu/kernels/int8/kernels.h"
#include "cpu/planner.h"
#include "cpu/tiling.h"

namespace skiff::cpu {

struct Elementwise {
  /// Places the result, perhaps over an operand. With `dense`, its axes keep their own order.
  Elementwise(Planner& planner, ValueId result, std::span<const ValueId> inputs,
              bool dense = false);

  /// Adds a step that calls body(task, area) for all of the result. One core would take about so
  /// many cycles.
  template <class T, class Body>
  void add_step(Planner& planner, const char* kernel, int64_t cycles, Body body) const {
    Tiling tiling{folding.batches(), {folding.rows()}, {folding.columns(), 4 * kMaxLanes}};
    tiling.refine(planner.tasks_for(cycles));
    auto run = [tiling, body = std::move(body)](const Task& task) {
      body(task, tiling.area(task.index));
    };
    planner.add({kernel, tiling.tasks(), false, std::move(run), kPrecisionOf<T>});
  }

  Folding folding;
  Grid out;
  std::vector<Grid> operands;  ///< with column strides of 0 or 1
};

/// Nodes on int8 tensors as their micro-kernels take them. A GEMM that absorbs one uses these too.
BinaryParams binary_params(const op::QuantizedBinary& binary);

/// For a Quantize or Dequantize that refuses_quantization() takes.
QuantizeParams quantize_params(const Graph& graph, const Node& node);

}  // namespace skiff::cpu

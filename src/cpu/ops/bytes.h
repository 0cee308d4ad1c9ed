// Nodes on int8 tensors as their kernels take them. A layer that absorbs one uses these too.
#pragma once

#include "cpu/integer_kernels/kernels.h"
#include "cpu/planner.h"

namespace skiff::cpu {

Combination combination_of(const op::QuantizedBinary& combine);

/// For a Quantize or Dequantize that refuses_quantization() takes.
Quantization quantization_of(const Graph& graph, const Node& node);

inline BytePatch byte_patch(const Task& task, const Grid& grid, const Area& area) {
  return {grid.at<int8_t>(task, area), grid.row_stride, area.rows.count, area.columns.count};
}

inline void add_int8_step(Planner& planner, const char* kernel, int64_t tasks, StepBody body,
                          int64_t scratch_floats = 0) {
  planner.add({kernel, tasks, scratch_floats, false, std::move(body), "int8"});
}

}  // namespace skiff::cpu

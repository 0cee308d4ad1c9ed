// The driver of depthwise convolution, in any element type.
#pragma once

#include "cpu/conv/convolution.h"

namespace skiff::cpu {

/// A task goes down a band of rows, one slice of its channels at a time. A Method has:
///
///   Element                  the type of the operands
///   slice                    the most channels that it takes at a time
///   tile(planner, tiling)    says where channels may be cut, and makes the tasks
///   start(task, is_first)    comes before each slice of a task
///   run_row(task, y, area)   computes and finishes one output row of a slice
template <class Method>
void add_depthwise(Planner& planner, const ConvSizes& sizes, Method method) {
  const int64_t channels = sizes.groups * sizes.outputs;
  Tiling tiling{sizes.images, {sizes.y.output}};
  // As the 1 x 1 convolutions around it are cut, so that each thread finds its input in its cache.
  tiling.by_columns =
      sizes.images * sizes.pixels() < 24L * planner.threads && channels > sizes.pixels();
  method.tile(planner, tiling);

  auto body = [=, method = std::move(method)](const Task& task) {
    Area part = tiling.area(task.index);
    // The last part also takes the channels that the tiling left out.
    if (part.columns.end() == tiling.columns.size)
      part.columns.count = channels - part.columns.first;
    for_blocks(part.columns, method.slice, [&](Range slice) {
      method.start(task, slice.first == part.columns.first);
      for (int64_t y = part.rows.first; y < part.rows.end(); ++y) {
        method.run_row(task, y, {part.batch, {y * sizes.x.output, sizes.x.output}, slice});
      }
    });
  };
  planner.add({sizes.inputs > 1 ? "conv_grouped" : "conv_depthwise", tiling.tasks(), true,
               std::move(body), kPrecisionOf<typename Method::Element>});
}

/// A float depthwise convolution with its weights packed, which an inverted residual uses too.
struct F32DepthwiseFilters {
  F32DepthwiseFilters(Planner& planner, const Node& node);

  /// One output row, for a slice of the channels that starts at a whole vector. row_at(y) gives
  /// that slice of an input row.
  template <class RowAt>
  void run_row(const Task& task, int64_t y, Range slice, RowAt row_at, int64_t pixel_stride,
               const Destination& to) const {
    const float** rows = task.at(pointers);
    for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
      const int64_t source = sizes.y.source(y, tap);
      rows[tap] = sizes.y.holds(source) ? row_at(source) : nullptr;
    }
    const WindowAxis& x = sizes.x;
    kernels->depthwise({rows, pixel_stride, x.input, x.output, slice.count,
                        task.at(weights) + slice.first * sizes.inputs * sizes.taps(),
                        sizes.y.kernel, x.kernel, x.stride, x.dilation, x.pad, sizes.inputs},
                       to);
  }

  ConvSizes sizes;
  const F32Kernels* kernels;
  Address weights;
  Scratch<const float*> pointers;
};

}  // namespace skiff::cpu

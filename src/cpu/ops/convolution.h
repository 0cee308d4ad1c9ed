// The algorithms for Conv. convolution.cpp chooses among them.
#pragma once

#include "cpu/ops/epilogue.h"
#include "cpu/ops/product.h"

namespace skiff::cpu {

/// One spatial axis of a sliding window.
struct Sliding {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;

  Sliding(const Window& window, int axis, const Shape& from, const Shape& to)
      : input(from[axis + 2]),
        output(to[axis + 2]),
        kernel(window.kernel[axis]),
        stride(window.strides[axis]),
        dilation(window.dilations[axis]),
        pad(window.pads_begin[axis]) {}
  /// At stride 1.
  Sliding(int64_t from, int64_t to, int64_t taps = 1, int64_t apart = 1, int64_t before = 0)
      : input(from), output(to), kernel(taps), stride(1), dilation(apart), pad(before) {}

  /// The input position under a tap, which may be in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride - pad + tap * dilation;
  }
  bool holds(int64_t position) const { return position >= 0 && position < input; }
  bool is_identity() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }
};

/// The sizes of a two-dimensional Conv or ConvTranspose.
struct ConvSizes {
  ConvSizes(const Graph& graph, const Node& node);
  /// A product whose result is folded like this, as a 1 x 1 convolution of images with one row.
  ConvSizes(const Folding& result, int64_t group_count, int64_t depth);

  int64_t pixels() const { return y.output * x.output; }
  bool is_pointwise() const { return y.is_identity() && x.is_identity(); }
  /// Below four channels, not even the narrowest vector is filled.
  bool is_depthwise() const { return inputs == 1 && outputs == 1 && groups >= 4; }
  int64_t taps() const { return y.kernel * x.kernel; }

  Sliding y;
  Sliding x;
  int64_t images;
  int64_t groups;
  int64_t inputs;  ///< channels in each group
  int64_t outputs;
};

inline Grid read_images(Planner& planner, ValueId id) {
  return planner.read(id, Folding::images(planner.graph.shape(id)));
}

inline Output write_images(Planner& planner, const Node& node,
                           Epilogue::Fused fused = Epilogue::Fused::kResidualInPlace) {
  return {planner, node, Folding::images(planner.graph.shape(node.output())), fused};
}

/// The folding of a Conv's result: images, or where it is 1 x 1 and that needs no copy, all of them
/// as one matrix, so that small ones share a pass over the weights.
Folding fold_pixels(Planner& planner, const Node& node, const ConvSizes& sizes);

/// One matrix for each group, whose depth runs through the taps and, within each, the channels.
std::pair<MatrixSource, Grid> filter_source(Planner& planner, const Node& node,
                                            const ConvSizes& sizes);
PackedMatrices pack_filters(Planner& planner, const Node& node, const ConvSizes& sizes);

/// A depthwise convolution with its weights packed.
struct Depthwise {
  Depthwise(Planner& planner, const Node& node);

  /// One output row, for a slice of the channels that starts at a whole vector. row_at(y) gives
  /// that slice of an input row. Uses 2 * sizes.y.kernel floats at the start of the scratch.
  template <class RowAt>
  void run_row(const Task& task, int64_t y, Range slice, RowAt row_at, int64_t pixel_stride,
               const Destination& to) const {
    auto** rows = reinterpret_cast<const float**>(task.scratch);
    for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
      const int64_t source = sizes.y.source(y, tap);
      rows[tap] = sizes.y.holds(source) ? row_at(source) : nullptr;
    }
    const Sliding& x = sizes.x;
    kernels->window.depthwise({rows, pixel_stride, x.input, x.output, slice.count,
                               task.at(weights) + slice.first * sizes.taps(), sizes.y.kernel,
                               x.kernel, x.stride, x.dilation, x.pad},
                              to);
  }

  ConvSizes sizes;
  const Kernels* kernels;
  Address weights;
};

/// Each of these plans the node and returns true, if its algorithm suits it.
bool try_depthwise(Planner& planner, const Node& node, const ConvSizes& sizes);
bool try_stem(Planner& planner, const Node& node, const ConvSizes& sizes);
bool try_winograd(Planner& planner, const Node& node, const ConvSizes& sizes);

}  // namespace skiff::cpu

// The sizes of sliding windows, for every element type.
#pragma once

#include "cpu/planner.h"

namespace skiff::cpu {

/// One spatial axis of a sliding window.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;

  WindowAxis(const Window& window, int axis, const Shape& from, const Shape& to)
      : input(from[axis + 2]),
        output(to[axis + 2]),
        kernel(window.kernel[axis]),
        stride(window.strides[axis]),
        dilation(window.dilations[axis]),
        pad(window.pads_begin[axis]) {}
  /// At stride 1.
  WindowAxis(int64_t from, int64_t to, int64_t taps = 1, int64_t apart = 1, int64_t before = 0)
      : input(from), output(to), kernel(taps), stride(1), dilation(apart), pad(before) {}

  /// The input position under a tap, which may be in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride - pad + tap * dilation;
  }
  bool holds(int64_t position) const { return position >= 0 && position < input; }
  bool is_identity() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }
};

inline const Window& window_of(const Node& node) {
  return node.is<op::Conv>() ? node.as<op::Conv>()->window : node.as<op::ConvTranspose>()->window;
}

/// The sizes of a two-dimensional Conv or ConvTranspose.
struct ConvSizes {
  ConvSizes(const Graph& graph, const Node& node)
      : y(window_of(node), 0, graph.shape(node.inputs[0]), graph.shape(node.output())),
        x(window_of(node), 1, graph.shape(node.inputs[0]), graph.shape(node.output())),
        images(graph.shape(node.output())[0]),
        groups(node.is<op::Conv>() ? node.as<op::Conv>()->groups
                                   : node.as<op::ConvTranspose>()->groups),
        inputs(graph.shape(node.inputs[0])[1] / groups),
        outputs(graph.shape(node.output())[1] / groups) {}
  /// A GEMM whose result is folded like this, as a 1 x 1 convolution of images with one row.
  ConvSizes(const Folding& result, int64_t group_count, int64_t depth)
      : y(1, 1),
        x(result.rows(), result.rows()),
        images(result.batches()),
        groups(group_count),
        inputs(depth),
        outputs(result.columns() / group_count) {}

  int64_t pixels() const { return y.output * x.output; }
  bool is_pointwise() const { return y.is_identity() && x.is_identity(); }
  /// Below four channels, not even the narrowest vector is filled.
  bool is_depthwise() const { return inputs == 1 && outputs == 1 && groups >= 4; }
  int64_t taps() const { return y.kernel * x.kernel; }

  WindowAxis y;
  WindowAxis x;
  int64_t images;
  int64_t groups;
  int64_t inputs;  ///< channels in each group
  int64_t outputs;
};

inline Grid read_images(Planner& planner, ValueId id) {
  return planner.read(id, Folding::images(planner.graph.shape(id)));
}

}  // namespace skiff::cpu

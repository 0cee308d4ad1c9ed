// The algorithms for Conv. convolution.cpp chooses among them.
#pragma once

#include "cpu/ops/epilogue.h"
#include "cpu/planner.h"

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

  int64_t pixels() const { return y.output * x.output; }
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
                           Epilogue::Fused fused = Epilogue::Fused::kResidualAndActivation) {
  return {planner, node, Folding::images(planner.graph.shape(node.output())), fused};
}

/// Each of these plans the node and returns true, if its algorithm suits it.
bool try_depthwise(Planner& planner, const Node& node, const ConvSizes& sizes);
bool try_stem(Planner& planner, const Node& node, const ConvSizes& sizes);
bool try_winograd(Planner& planner, const Node& node, const ConvSizes& sizes);

}  // namespace skiff::cpu

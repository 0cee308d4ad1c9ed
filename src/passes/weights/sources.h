// Finds what a layer's float operands were made from: small weights, or a dynamic quantisation.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/packing.h"

namespace skiff::passes {

struct WeightsFound {
  MatrixSource matrix;
  bool in_blocks = false;
  bool allows_rounding = false;
};

/// A tensor that DynamicQuantizeLinear rounded.
struct DynamicInput {
  ValueId floats = kNone;
  /// Its scale, if the layer got whole numbers and a later Map is to scale the sums; else kNone.
  ValueId pending_scale = kNone;
};

/// The Map that multiplies a layer's sums by the input's scale and by these.
struct ScalingFound {
  int map = -1;
  Tensor weight_scales;
};

struct SourceFinder {
  const Graph& graph;
  const Uses& uses;

  /// A matrix of 16-bit or quantised constants, behind any Transposes and casts.
  std::optional<WeightsFound> weights(ValueId id) const;
  /// Quantised filters [O,C,kernel...], as a matrix whose depth is [kernel...,C].
  std::optional<WeightsFound> filters(ValueId id) const;
  /// The table of a Dequantize that reads a Gather of bytes, with one scale.
  std::optional<WeightsFound> gathered_table(const Node& dequantize) const;

  std::optional<DynamicInput> dynamic_input(ValueId id) const;
  std::optional<ScalingFound> scaling(ValueId sums, ValueId input_scale) const;

  /// Null unless a node of this operator makes the value.
  template <class T>
  const Node* producer(ValueId id) const {
    const int index = id == kNone ? -1 : uses.producer[id];
    return index >= 0 && graph.nodes[index].is<T>() ? &graph.nodes[index] : nullptr;
  }
};

/// A dense matrix of floats or bytes.
MatrixSource dense_matrix(const Tensor& elements);

/// Whether the node picks whole rows of a matrix.
bool gathers_rows(const Graph& graph, const Node& node);

}  // namespace skiff::passes

// Which tensors are int8, given the layers that are.
//
// A layer's input is. So is everything on the way from one int8 layer to another through
// the operators that engines run on integers. What leads to no int8 layer stays in
// floats, which spares a model's outputs the rounding to int8.
#pragma once

#include <span>
#include <vector>

#include "tools/quantize/layer.h"

namespace skiff::tools::quantizer {

struct Int8Placement {
  Int8Placement(const Graph& graph, std::span<const WeightedLayer> int8_layers);
  /// One layer, with every tensor that `whole` rounds on the way to it from the layers before.
  /// Those tensors go back to floats if the layer does.
  Int8Placement(const Graph& graph, const WeightedLayer& layer, const Int8Placement& whole);

  std::vector<bool> integer_nodes;  ///< the int8 layers, and the operators between them
  std::vector<bool> quantized;      ///< for each value
  std::vector<bool> made_in_integers;

 private:
  void spread_backwards(const Graph& graph);
};

/// The Map of one operand that alone reads a value, or null.
const Node* only_function_of(const Graph& graph, const Uses& uses, ValueId value);

/// A ReLU or another clamp is part of the node before it. For a node's result, this is the value
/// after such a clamp, or else the result itself.
ValueId end_of(const Graph& graph, const Uses& uses, ValueId value);

/// The quantised values, in sets that share a scale, so that moving elements never requantizes.
std::vector<std::vector<ValueId>> sharing_sets(const Graph& graph, const Int8Placement& placement);

}  // namespace skiff::tools::quantizer

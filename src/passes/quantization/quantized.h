// Quantised tensors in the *standard form*, which the integer passes read and back ends see:
// Quantize and Dequantize between float32 and int8, whose scale and zero point are constants of
// rank 0, with a scale that is positive and finite.
#pragma once

#include <optional>

#include "builder/builder.h"

namespace skiff::passes {

/// An int8 element x stands for (x - zero_point) * scale.
struct QuantParams {
  float scale = 1;
  int8_t zero_point = 0;

  auto operator<=>(const QuantParams&) const = default;
};

/// What a Quantize does to a float. A NaN gives `min`.
struct Quantization {
  QuantParams params;
  int8_t min = INT8_MIN;
  int8_t max = INT8_MAX;
  bool ties_away = false;

  QuantizedBounds bounds() const { return {params.zero_point, min, max}; }
  /// The factor that requantizes from another scale to this one, which is always finite.
  float factor_from(float scale) const;
  int8_t operator()(float value) const;
  auto operator<=>(const Quantization&) const = default;
};

/// Nothing unless the node is a Quantize or a Dequantize in the standard form.
std::optional<QuantParams> standard_params(const Graph& graph, const Node& node);
/// Nothing unless it is such a Quantize.
std::optional<Quantization> standard_quantization(const Graph& graph, const Node& node);

/// An int8 value of a graph, and what its elements stand for.
struct QuantizedValue {
  ValueId id;
  QuantParams params;
};
/// Nothing unless a Dequantize in the standard form makes the value.
std::optional<QuantizedValue> dequantized_from(const Graph& graph, const Uses& uses, ValueId id);

Var quantize(Var x, const Quantization& quantization);
Var dequantize(Var x, QuantParams params);

/// The operator with these `integers`, or with none.
Op with_integers(Op op, std::optional<IntegerMath> math);

/// Replays the graph into a new builder, but does not enter sub-graphs.
void rewrite(Graph& graph, Builder& builder, const Builder::Rewrite& change);

/// The node that makes a value; null for an input or a constant.
const Node* producer_of(const Graph& graph, const Uses& uses, ValueId id);

/// Whether the node's result holds only elements of its first operand, or for a Concat of any.
/// Such a node gives the same before a Quantize as after, but for a maximum that meets a NaN. For a
/// Pad see pads_with().
bool picks_elements(const Node& node);
/// The operands that it picks from are the first so many.
inline size_t picked_operands(const Node& node) {
  return node.is<op::Concat>() ? node.inputs.size() : 1;
}
/// The constant that a Pad adds, which is 0 if it adds none; nothing for any other node.
std::optional<float> pads_with(const Graph& graph, const Node& node);

/// For each value, whether it is known to be finite: it comes from integers, by way of operators
/// that make numbers of numbers. Sums and products of such values are taken not to overflow.
std::vector<bool> finite_values(const Graph& graph);

/// An operator with `integers` that these operands take past the limits of ir/integers.h: the same
/// in floats, between the same Dequantize and Quantize. Nothing for any other.
std::optional<Vars> past_integer_limits(const Op& op, const Vars& in);

}  // namespace skiff::passes

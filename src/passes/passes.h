// The passes, one file each. All are right on a graph with free sizes, and do more once sizes are
// fixed. They may leave dead nodes behind. Only widen_halves enters the sub-graphs of If and Loop.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace skiff::passes {

/// Replaces each sub-graph of an If or Loop with a changed copy.
void change_subgraphs(Node& node, const std::function<void(Graph&)>& change);

/// Makes float32 of every float16 and bfloat16 value, converting at the graph's edges.
void widen_halves(Graph& graph);

inline bool is_quantization(const Node& node) {
  return node.is<op::Quantize>() || node.is<op::Dequantize>();
}

/// Which Quantize and Dequantize nodes in the standard form of passes/quantization/quantized.h stay
/// nodes.
enum class Keep : uint8_t {
  kNothing,
  kComputed,  ///< those of tensors that are not constant
  kOperands,  ///< also those of constants that are not a layer's weights
};

/// Turns Quantize and Dequantize into float arithmetic, and folds quantised weights.
void lower_quantization(Graph& graph, Keep keep);

/// Moves the rounding of a value that only the branches of the last If read into those branches.
void sink_into_branches(Graph& graph);

/// Puts Quantize and Dequantize in the standard form, next to the layers that they belong to.
void standardize_quantization(Graph& graph);

/// Whether a Conv or MatMul that can compute in integers is to. It is `doubled` if its weights need
/// nine bits, and so twice the work.
using GemmChoice = bool (*)(const Graph& graph, const Node& layer, bool doubled);
bool faster_in_integers(const Graph& graph, const Node& layer, bool doubled);

/// Gives `integers` to each Conv, ConvTranspose and MatMul of dequantised operands.
void lower_gemms(Graph& graph, GemmChoice choose);

/// Replaces each Quantize, with the float nodes that lead to it, by integer operators.
void fuse_quantize(Graph& graph);

/// Makes one LookupTable of a chain of LookupTable and QuantizedBinary nodes over one tensor.
void merge_lookup_tables(Graph& graph);

/// Removes nodes that do nothing, joins Reshapes and Transposes, moves zero padding into a Conv,
/// and makes terms of a Map's single-element constants.
void simplify(Graph& graph);

/// Replaces each Attention and UpdateCache by plainer operators, also in sub-graphs.
void spell_out_attention(Graph& graph);

/// Gives a Reshape a constant shape, with 0 for each size that was only read off its own input.
void keep_own_sizes(Graph& graph);

/// Makes one node of those that compute the same from the same operands, where `wanted` agrees.
/// It knows Map and the operators that only move elements.
void share_equal_nodes(Graph& graph, const std::function<bool(const Node&)>& wanted);
/// The same for arithmetic on shapes, which exporters repeat at every use, and each new input shape
/// would fold again.
void share_shape_arithmetic(Graph& graph);

/// Finds layer and RMS normalisation that an exporter spelt out.
void recognize_norms(Graph& graph);

/// Folds per-channel scales and shifts, such as a batch norm or a bias, into the Conv,
/// ConvTranspose or MatMul before them.
void fold_affine(Graph& graph);

/// Joins a Map with the Maps that only it reads, where that computes no element twice.
void fuse_maps(Graph& graph);

/// Makes a Map the epilogue of a Conv, ConvTranspose or MatMul that only it reads.
/// Needs fixed shapes.
void fuse_epilogues(Graph& graph);

}  // namespace skiff::passes

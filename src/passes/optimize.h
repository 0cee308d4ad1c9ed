// The passes that run once for a model, whatever its input shapes: all that rewrite weights.
// Inputs and outputs keep their order and their types.
#pragma once

#include "passes/run_passes.h"

namespace skiff {

/// Gives the device-neutral graph. A float graph is then ready to be specialised. A quantised one
/// keeps its Quantize and Dequantize nodes, and needs one of the three functions at the end.
Graph optimize(Graph graph, const PassObserver& observer = {});

/// Whether the graph, or one within it, has a Quantize or a Dequantize.
bool is_quantized(const Graph& graph);
/// Whether it has an Attention or an UpdateCache.
bool has_attention(const Graph& graph);

/// Whether the node is an operator of ir/integers.h, a Quantize, a Dequantize, or a
/// PackedMatMul that rounds its input.
bool computes_in_integers(const Node& node);
/// Whether the graph, or one within it, has such a node.
bool has_integers(const Graph& graph);

/// Quantised layers compute in floats, with the file's rounding and clamping.
void lower_to_floats(Graph& graph, const PassObserver& observer = {});
/// They compute in integers. The result is the same for every device.
void lower_to_integers(Graph& graph, const PassObserver& observer = {});
/// The same, but for those that a CPU computes faster in floats.
void lower_to_faster(Graph& graph, const PassObserver& observer = {});

}  // namespace skiff

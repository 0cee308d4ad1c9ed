// Fixes a graph to its input shapes. The result is what back ends see. In it:
//
// - Every type is fixed and every shape operand is a constant. Shape arithmetic is gone, and with
//   it ShapeOf and Range. A Quantize or a Dequantize has the standard form of
//   passes/quantization/quantized.h.
// - No node has only empty outputs; they are constants. An *input* of a node may still be empty.
// - Axes in attributes are not negative, permutations are spelt out, and padding is explicit.
// - A window has at least two spatial axes, and both operands of a MatMul have at least two axes.
// - A Pool whose one window is the whole image is a Reduce.
// - Maps are fused with each other and, if asked, into epilogues. A Map's constant operand has more
//   than one element, as single ones are terms of the expression (but for integers past 2^53).
// - float16 and bfloat16 remain only in Maps that convert them, at the model's inputs and outputs.
// - Constants share their elements with the model's graph, so their addresses identify weights.
#pragma once

#include <span>

#include "passes/run_passes.h"

namespace skiff {

/// `inputs` gives each input's fixed type, and its elements if a shape operand depends on them.
/// The graph must have no dynamic operator. Throws Error, naming the node, if a shape rule refuses.
Graph specialize(const Graph& graph, std::span<const Value> inputs, bool epilogues = true,
                 const PassObserver& observer = {});

}  // namespace skiff

// The pieces of a convolution's lowering: its algorithms, and the layers that fuse in front of it.
#pragma once

#include "gpu/product.h"

namespace skiff::opencl {

// convolution.cpp

/// A 1x1 Conv with one group and constant weights, whose output has the pixels of its input.
bool is_pointwise(const Graph& graph, const Node& node);
/// The sole reader of the node's result, if that is a pointwise Conv of the same precision that
/// could compute the node itself.
const Node* pointwise_reader(const Lowering& lowering, const Node& node);
Filter filter_of(const Graph& graph, const Node& conv);
ProductSize size_of_conv(const Lowering& lowering, const Node& conv, const Store& input);
/// The input, copied first if its channels lie far apart.
View packed_input(Lowering& lowering, const Node& conv);
Access see_image(const View& view);

// depthwise.cpp

bool is_depthwise(const Graph& graph, const Node& node);
/// Adds the step, or leaves the node to the pointwise layer behind it.
void lower_depthwise(Lowering& lowering, const Node& node);
Depthwise depthwise_of(Lowering& lowering, const Node& node);

// winograd.cpp

/// Adds the steps of a 3x3 Conv, if this is the faster way.
bool lower_by_winograd(Lowering& lowering, const Node& node, const View& input);

// squeeze_excite.cpp

/// Whether a Map scales the channels of a pointwise layer's input, which that layer can do.
bool fuses_as_gate(const Lowering& lowering, const Node& map);
/// Whether a Conv is the first of two small dense layers that share one launch.
bool fuses_as_squeeze(const Lowering& lowering, const Node& conv);
void lower_excite(Lowering& lowering, const Node& squeeze, const Node& expand);

}  // namespace skiff::opencl

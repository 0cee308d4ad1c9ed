// The pieces of a convolution's lowering: its algorithms, and the layers that fuse in front of it.
#pragma once

#include "gpu/ops/gemm.h"

namespace skiff::gpu {

// convolution.cpp

/// A 1x1 Conv with one group and constant weights, whose output has the pixels of its input.
bool is_pointwise(const Graph& graph, const Node& node);
/// The sole reader of the node's result, if that is a pointwise Conv of the same precision that
/// could compute the node itself.
const Node* pointwise_reader(const GpuLowering& lowering, const Node& node);
GemmWeights filter_of(const Graph& graph, const Node& conv);
GemmShape size_of_conv(const GpuLowering& lowering, const Node& conv, const Storage& input);
/// The input, copied first if its channels lie far apart.
GpuView packed_input(GpuLowering& lowering, const Node& conv);
Accessor see_image(const GpuView& view);

// depthwise.cpp

bool is_depthwise(const Graph& graph, const Node& node);
/// Adds the dispatch, or leaves the node to the pointwise layer behind it.
void lower_depthwise(GpuLowering& lowering, const Node& node);
DepthwiseLayer depthwise_of(GpuLowering& lowering, const Node& node);

// winograd.cpp

/// Adds the dispatches of a 3x3 Conv, if this is the faster way.
bool lower_by_winograd(GpuLowering& lowering, const Node& node, const GpuView& input);

// squeeze_excite.cpp

/// Whether a Map scales the channels of a pointwise layer's input, which that layer can do.
bool fuses_as_gate(const GpuLowering& lowering, const Node& map);

}  // namespace skiff::gpu

// Which nodes the accelerator runs.
#pragma once

#include <vector>

#include "fpga/hardware.h"
#include "ir/graph.h"

namespace skiff::fpga {

/// Conv, ConvTranspose and MatMul.
inline bool is_conv_or_matmul(const Node& node) { return epilogue_of(node.op) != nullptr; }

/// Why the accelerator cannot run the node; empty if it can.
const char* refusal(const Geometry& geometry, const Graph& graph, const Node& node);

/// For a Slice or Transpose that only moves channels: the input's channel for each of the output's.
/// Otherwise empty.
std::vector<int64_t> picked_channels(const Graph& graph, const Node& node);

/// An operand's shape, with the rank of the node's output.
Shape aligned_shape(const Graph& graph, const Node& node, size_t slot);

/// Whether the node is a convolution that the window engine runs.
bool is_depthwise(const Graph& graph, const Node& node);

int64_t groups_of(const Node& node);

}  // namespace skiff::fpga

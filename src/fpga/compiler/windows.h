// Turns the windows of convolutions, pools and resizes into the hardware's plain ones. Where one
// window cannot do, an axis is cut into parts, and each pair of parts becomes a layer.
#pragma once

#include <array>
#include <vector>

#include "fpga/compiler/layers.h"

namespace skiff::fpga {

struct AxisPart {
  Axis axis;
  std::vector<int64_t> kernel{0};  ///< the kernel's index for each tap, or -1
  int64_t divisor = 1;             ///< of an average
};

/// The parts along y and x, for a node over a 2-D image: a convolution, a pool, a reduction of each
/// plane or a resize. One is empty if the hardware has no such window.
using Windows = std::array<std::vector<AxisPart>, 2>;
Windows windows_of(const Graph& graph, const Node& node);

/// Whether the window engine can walk all of them, which a depthwise layer needs.
bool suit_window_engine(const Windows& windows);

}  // namespace skiff::fpga

// A plan as the scheduler sees it: the steps of each node, and the buffers that they use.
#pragma once

#include <span>
#include <vector>

#include "cpu/step.h"

namespace skiff::cpu {

/// Two layers that write one buffer and do not read it write different parts, as of a Concat.
enum Access : uint8_t { kReads = 1, kWrites = 2 };

struct BufferUse {
  int buffer;
  uint8_t access;  ///< one Access or both
};

/// The steps of one node, which run in order.
struct Layer {
  Range steps;
  Range uses;  ///< each buffer is listed once
  /// Where it runs side by side with others: the positions of all the layers of that fork, and the
  /// number of its own branch among the plan's. Otherwise -1, and only its own position.
  Range fork;
  int branch = -1;
};

struct Layers {
  std::span<const BufferUse> uses_of(const Layer& layer) const {
    return {uses.data() + layer.uses.first, static_cast<size_t>(layer.uses.count)};
  }

  std::vector<Layer> in_order;
  std::vector<BufferUse> uses;
  int buffers = 0;
};

}  // namespace skiff::cpu

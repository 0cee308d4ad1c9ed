// Orders the transfer queue against the compute queue.
//
// Descriptors are added in an order in which they could run one by one, each with the bytes of the
// scratchpad that it touches. Each then waits only for the last one of the other queue that it
// conflicts with. Memory needs no such care: only transfers touch it, and they run in order.
#pragma once

#include <array>
#include <initializer_list>
#include <vector>

#include "fpga/hardware.h"

namespace skiff::fpga {

struct ScratchAccess {
  int64_t begin = 0;
  int64_t end = 0;
  bool writes = false;
};

class Queues {
 public:
  /// Sets the descriptor's `after`.
  void add(Descriptor descriptor, std::initializer_list<ScratchAccess> touches);
  std::vector<Descriptor> take() { return std::move(ring_); }

 private:
  struct Queue {
    uint32_t count = 0;
    uint32_t after = 0;
    /// Those that the other queue has not yet waited for, each with its descriptor's number from 1.
    std::vector<std::pair<ScratchAccess, uint32_t>> open;
  };

  std::array<Queue, 2> queues_;
  std::vector<Descriptor> ring_;
};

}  // namespace skiff::fpga

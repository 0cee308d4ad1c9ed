#include "fpga/compiler/queues.h"

#include <algorithm>

namespace skiff::fpga {

void Queues::add(Descriptor descriptor, std::initializer_list<ScratchAccess> touches) {
  const bool computes = (descriptor[0] & 0xF) == flag::kCompute;
  Queue& own = queues_[computes ? 1 : 0];
  Queue& other = queues_[computes ? 0 : 1];
  ++own.count;
  for (const ScratchAccess& touch : touches) {
    for (const auto& [earlier, number] : other.open) {
      if ((touch.writes || earlier.writes) && touch.begin < earlier.end &&
          earlier.begin < touch.end) {
        own.after = std::max(own.after, number);
      }
    }
    own.open.emplace_back(touch, own.count);
  }
  std::erase_if(other.open, [&](const auto& entry) { return entry.second <= own.after; });
  descriptor[1] = own.after;
  ring_.push_back(descriptor);
}

}  // namespace skiff::fpga

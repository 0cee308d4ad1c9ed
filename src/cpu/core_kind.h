// What kind of core a thread is on, for the kernels that have a loop for each.
#pragma once

namespace skiff::cpu {

/// Whether this thread was lately on an Arm core that runs in order, and loads 64 bits in a cycle.
/// Threads move, so the answer may decide only how fast a result comes.
bool is_on_in_order_core();

}  // namespace skiff::cpu

// Finds the branches that threads had better take whole.
//
// Threads that share a small layer spend much of its time on passing rows between their caches. Two
// chains of such layers that do not depend on each other, as in a detector's heads, pass nothing:
//
//   x -+- a1 - a2 - a3 -+- y      one thread takes a1 to a3, and another b1 and b2. Whatever is
//      +- b1 - b2 ------+         left when one of them ends is shared as usual
//
// A step has the same tasks wherever it runs, so the results are the same bits.
#pragma once

#include "cpu/schedule/layers.h"

namespace skiff::cpu {

/// Reorders the layers so that each fork is a run of them, branch after branch, and marks those.
/// `lanes` is the width of a vector of floats.
using FindsBranches = void(Layers& layers, std::span<const Step> steps, int threads, int lanes);
FindsBranches find_branches;

}  // namespace skiff::cpu

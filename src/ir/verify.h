// Finds a graph that a pass has broken. A debug build runs it after each (passes/run_passes.h).
#pragma once

#include "ir/graph.h"

namespace skiff {

/// Throws Error unless every value is made once, before it is read, with a type that agrees with
/// its node's shape rule.
void verify(const Graph& graph);

}  // namespace skiff

// The work in a node whose shapes are fixed, for placement, profiles and reports.
#pragma once

#include "ir/graph.h"

namespace skiff {

/// Multiply-accumulates by the plain algorithm; 0 for operators that are not built on them.
int64_t count_macs(const Graph& graph, const Node& node);
/// The same for a node that has no outputs yet.
int64_t count_macs(const Graph& graph, const Node& node, const Shape& output);

/// The bytes of the node's operands and results.
int64_t count_bytes(const Graph& graph, const Node& node);

}  // namespace skiff

// Fusions that are found once for all back ends, though not all have kernels for them.
//
// Each match of a pattern in composites.cpp is offered to the back end as an op::Composite, which
// carries the nodes that it stands for. The back end takes it whole, or else keeps the parts.
//
// This comes last, on a region that already has its device. So placement, `skiff inspect`,
// precision plans, stored files and the quantiser know only the parts, under their own names.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace skiff::fusion {

/// Replaces each match that is taken by its Composite, where its last node stood. The graph must be
/// specialised. A match is offered only if each value between its nodes is read just once.
void find_composites(Graph& graph, const std::function<bool(const Node& composite)>& takes_whole);

}  // namespace skiff::fusion

// The kinds of node that the rewrites and the lowerings look for.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace skiff::gpu {

/// Whether the node's weights and its bias are constants.
bool has_constant_weights(const Graph& graph, const Node& node);
/// A MatMul with one constant matrix and no other bias than a constant.
bool is_dense_layer(const Graph& graph, const Node& node);
/// A Norm along the last axis, which treats all rows alike.
bool normalizes_rows(const Graph& graph, const Node& node);
/// A Gather from a matrix, of rows whose numbers are known, in int32, and count from its start.
bool gathers_rows(const Graph& graph, const Node& node);
/// The number by which a Map multiplies its operand, if that is all that it does.
std::optional<double> factor_of(const Node& map);
/// Whether a Map scales the queries or the keys of `reader`, its only one, which may be null.
bool scales_attention(const Node& map, const Node* reader);

}  // namespace skiff::gpu

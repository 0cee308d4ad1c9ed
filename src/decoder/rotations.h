// Brings a rotary embedding, however it is spelt, into a form that attention can compute as it
// loads its operands.
//
// A rotation is a Map of the features and of their *partners*: the same features with the halves,
// or the two of each pair, exchanged. That is no strided view, but it is one once the last axis is
// split in two. So queries and new keys become Reshape(Map(views with five axes)).
#pragma once

#include "ir/graph.h"

namespace skiff::decoding {

/// For a specialised graph. It changes the queries of each Attention and the rows of each
/// UpdateCache, where they come from a Map.
void make_rotations_maps(Graph& graph);

}  // namespace skiff::decoding

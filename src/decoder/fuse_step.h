// Joins the nodes of a decoder's step, since on a device a token's time is mostly that of its
// launches. A layer of Llama's kind becomes five. These composites are offered to the back end:
//
//   PackedProducts   a Norm or a Map, if any, and then PackedMatMuls of its one result. Several
//   have
//                    one format, whole panels, constant biases and no epilogues, and the composite
//                    has the results of them all.
//   CachedAttention  an Attention, after the Map and Reshape of its queries (rotations.h). With one
//                    token, also after both its UpdateCaches, each with such a pair before it.
#pragma once

#include "backend/backend.h"

namespace skiff::decoding {

/// For a graph that is specialised, but has no epilogues yet, and whose nodes are all supported.
void fuse_step(Graph& graph, const Backend& backend);

}  // namespace skiff::decoding

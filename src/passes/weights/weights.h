// The passes that keep a model's matrices as small as its file had them. All enter sub-graphs.
#pragma once

#include "ir/graph.h"

namespace skiff::passes {

/// Makes a PackedMatMul or a PackedGather of each layer whose weights are blocks of a few bits,
/// bytes, or 16-bit floats. It frees each source as it goes, so that loading never holds the model
/// twice. widen_halves must follow it.
void pack_weights(Graph& graph);
/// The same for float32 matrices, if they are too large to keep a plan's copy of as well, and for a
/// table that is tied to one. It comes after the passes that rewrite weights.
void pack_large_matrices(Graph& graph);

/// Makes float constants of the DequantizeBlocks and the 16-bit weights that pack_weights left.
void fold_unpacked_weights(Graph& graph);

/// Replaces each PackedMatMul and PackedGather by plain operators on floats.
void unpack_weights(Graph& graph);
/// The same, but matrices of codes stay packed, as a GPU reads those in place. It multiplies packed
/// floats faster in a layout of its own, and has no packed product with a window.
void unpack_all_but_codes(Graph& graph);
/// Rounds the packed floats to float16, or to int8 with a scale for each column, but for the layers
/// in the sorted `exact_layers`, and for matrices that the type cannot hold.
void narrow_packed_weights(Graph& graph, DType dtype, std::span<const std::string> exact_layers);

bool has_packed_weights(const Graph& graph);
/// Whether some of them are quantised.
bool has_packed_codes(const Graph& graph);

/// Declines the rounding by blocks that a file allows.
void keep_inputs_exact(Graph& graph);

}  // namespace skiff::passes

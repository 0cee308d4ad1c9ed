// The passes that keep a model's matrices as small as its file had them. All enter sub-graphs.
#pragma once

#include "ir/graph.h"

namespace skiff::passes {

/// Makes a PackedMatMul or a PackedGather of each layer whose weights are blocks of a few bits,
/// bytes, or 16-bit floats, or are a float table that is tied to the output layer. It frees each
/// source as it goes, so that loading never holds the model twice. widen_halves must follow it.
void pack_weights(Graph& graph);

/// Makes float constants of the DequantizeBlocks and the 16-bit weights that pack_weights left.
void fold_unpacked_weights(Graph& graph);

/// Replaces each PackedMatMul and PackedGather by plain operators on floats.
void unpack_weights(Graph& graph);
/// The same for those alone whose weights are not quantised.
void unpack_float_weights(Graph& graph);
bool has_packed_weights(const Graph& graph);
/// Whether some of them are quantised.
bool has_packed_codes(const Graph& graph);

/// Declines the rounding by blocks that a file allows.
void keep_inputs_exact(Graph& graph);

/// Whether the float matrices of its MatMuls are too large to keep a packed copy of as well.
bool has_large_matrices(const Graph& graph);
/// If so, sets MatMul::reads_in_place.
void read_matrices_in_place(Graph& graph);

}  // namespace skiff::passes

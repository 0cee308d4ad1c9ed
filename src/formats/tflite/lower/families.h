// The tables of importers, one for each file in this folder, and the few parts that they share.
//
// To add an operator, add a row to the table of its family. Options are read by their slots in
// LiteRT's schema.fbs, which a comment on the importer names. Sizes may be unknown, but not ranks.
#pragma once

#include "formats/tflite/call.h"

namespace skiff::tflite {

OperatorImporters control_importers();
OperatorImporters detection_importers();
OperatorImporters elementwise_importers();
OperatorImporters indexing_importers();
OperatorImporters matrix_importers();
OperatorImporters mediapipe_importers();
OperatorImporters recurrent_importers();
OperatorImporters reduction_importers();
OperatorImporters resize_importers();
OperatorImporters shaping_importers();
OperatorImporters signal_importers();
OperatorImporters slicing_importers();
OperatorImporters suppression_importers();
OperatorImporters window_importers();

inline constexpr OperatorImporters (*kBuiltinFamilies[])() = {
    control_importers,   elementwise_importers, indexing_importers,    matrix_importers,
    recurrent_importers, reduction_importers,   resize_importers,      shaping_importers,
    signal_importers,    slicing_importers,     suppression_importers, window_importers,
};
inline constexpr OperatorImporters (*kCustomFamilies[])() = {
    detection_importers,
    mediapipe_importers,
};

/// Those that the operator runs in its place.
Ints called_subgraphs(const OperatorDef& op);

/// Whether the layer has dynamic-range weights: quantised ones, with a float input.
bool is_hybrid(const Call& call, size_t input, size_t weights);
/// A layer's weights, in the file's order of axes.
Item weights_of(const Call& call, size_t input, size_t weights);
/// float32; absent if the layer has none. An integer one counts in the units of the layer's sums.
Var bias_of(const Call& call, size_t input, size_t weights, size_t bias);

/// x [N,C,...] and weights [C,O,...], to the spatial sizes int64 [n] `sizes`.
Var convolve_transposed(Var x, Var weights, Var bias, Window window, bool pads_same, Var sizes);
/// The spatial sizes that the file declares for the operator's output; absent if any is free.
Var declared_sizes(const Call& call);

/// x[..., first:end, ...]
inline Var part_of(Var x, int64_t axis, int64_t first, int64_t end) {
  return slice(x, {first}, {end}, {axis});
}
/// The same for one index, which keeps its axis.
inline Var part_of(Var x, int64_t axis, int64_t index) {
  return part_of(x, axis, index, index + 1);
}
/// x, cut or filled up with `value` to int64 [1] `size` along its first axis.
Var fit_rows(Var x, Var size, double value = 0);
/// Whole slices along the file's axis 0, of a table that stays quantised if it is.
Var take_rows(const Item& table, Var indices);

}  // namespace skiff::tflite

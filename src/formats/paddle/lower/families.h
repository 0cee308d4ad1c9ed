// The tables that lower Paddle's operators, one for each family, and the helpers that they share.
//
// To add an operator, give it a row in its family's file, a signature in json_signatures.cpp unless
// it takes X to Out, and a case in tests/python/paddle_import. An importer may ask for ranks, but
// for sizes only of weights: the others are not known until the model gets its inputs.
#pragma once

#include <utility>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/paddle/lower/call.h"

namespace skiff::paddle {

struct OperatorImporter {
  std::string_view type;
  /// Returns the value of `output`, or nothing if it has set its outputs itself.
  Var (*lower)(const Call& c);
  std::string_view output = "Out";
};

using OperatorImporters = std::span<const OperatorImporter>;

OperatorImporters activation_importers();
OperatorImporters arithmetic_importers();
OperatorImporters array_importers();
OperatorImporters box_importers();
OperatorImporters control_flow_importers();
OperatorImporters creation_importers();
OperatorImporters indexing_importers();
OperatorImporters matrix_importers();
OperatorImporters movement_importers();
OperatorImporters normalization_importers();
OperatorImporters quantization_importers();
OperatorImporters random_importers();
OperatorImporters reduction_importers();
OperatorImporters resampling_importers();
OperatorImporters selection_importers();
OperatorImporters sequence_importers();
OperatorImporters slicing_importers();
OperatorImporters window_importers();

inline constexpr OperatorImporters (*kFamilies[])() = {
    activation_importers,   arithmetic_importers, array_importers,         box_importers,
    control_flow_importers, creation_importers,   random_importers,        indexing_importers,
    matrix_importers,       movement_importers,   normalization_importers, quantization_importers,
    reduction_importers,    resampling_importers, selection_importers,     sequence_importers,
    slicing_importers,      window_importers};

using ReduceKind = op::Reduce::Kind;

inline Var as_int64(Var x) { return cast(x, DType::kInt64); }
inline Var sigmoid(Var x) { return apply(Fn::kSigmoid, x); }
inline Var exponential(Var x) { return apply(Fn::kExp, x); }
inline Var square_root(Var x) { return apply(Fn::kSqrt, x); }
inline Var magnitude(Var x) { return apply(Fn::kAbs, x); }
inline Var is_nan(Var x) {
  return apply(Fn::kIsNan, is_float(x.dtype()) ? x : cast(x, DType::kFloat32));
}
inline Var both(Var a, Var b) { return apply(Fn::kAnd, a, b); }

/// x with `value` in place of each NaN.
inline Var nan_as(double value, Var x) {
  return is_float(x.dtype()) ? select(is_nan(x), value, x) : x;
}

/// int64 [1]: the number of elements.
Var count_of(Var x);
/// The items from `first` up to `end` of the first axis.
Var part(Var x, const Integers& first, const Integers& end);
/// The slice at one position of an axis, without that axis.
Var pick(Var x, int64_t position, int64_t axis);
Var stack(const Vars& parts, int64_t axis);
/// The tensors, each expanded to their common shape.
Vars broadcast_all(Vars tensors);
/// int64 [total]: `counts[0]` zeros, then `counts[1]` ones, and so on.
Var owners(Var counts, Var total);
/// A constant of rank 1.
Var constant_list(Builder& builder, const Floats& values, DType dtype = DType::kFloat32);

/// Whether the operator's data_format or data_layout puts channels last.
bool channels_last(const Call& c);
/// An image in the operator's layout as channels-first, and back.
Var to_channels_first(const Call& c, Var x);
Var from_channels_first(const Call& c, Var x);

/// Weights in the type of `like`. Stored integers are scaled if the operator holds their scales.
Var weights(const Call& c, std::string_view slot, Var like, int64_t channel_axis);

/// An operator's result, after the residual and the activation that oneDNN fused into it.
Var with_onednn_fusions(const Call& c, Var result);

/// Throws Unsupported for an attribute or an input that the importer did not read, unless
/// ignored_attributes.cpp says that it cannot matter.
void refuse_unread(const Call& c);

/// Its `shape`, with one size taken from the batch of its Input.
Var shape_like_batch(const Call& c);
/// The tensor that an operator spells out in its attributes.
Var listed_values(const Call& c, DType dtype);

/// The part of a `slice` that applies to an array.
Var slice_array(const Call& c);

}  // namespace skiff::paddle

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

OperatorImporters activations_importers();
OperatorImporters arithmetic_importers();
OperatorImporters arrays_importers();
OperatorImporters boxes_importers();
OperatorImporters control_flow_importers();
OperatorImporters creation_importers();
OperatorImporters indexing_importers();
OperatorImporters matrices_importers();
OperatorImporters movement_importers();
OperatorImporters normalization_importers();
OperatorImporters quantization_importers();
OperatorImporters reductions_importers();
OperatorImporters resampling_importers();
OperatorImporters selection_importers();
OperatorImporters sequences_importers();
OperatorImporters slicing_importers();
OperatorImporters windows_importers();

inline constexpr OperatorImporters (*kFamilies[])() = {
    activations_importers,  arithmetic_importers,    arrays_importers,       boxes_importers,
    control_flow_importers, creation_importers,      indexing_importers,     matrices_importers,
    movement_importers,     normalization_importers, quantization_importers, reductions_importers,
    resampling_importers,   selection_importers,     sequences_importers,    slicing_importers,
    windows_importers};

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

/// The tensor that an operator spells out in its attributes.
Var listed_values(const Call& c, DType dtype);

/// The part of a `slice` that applies to an array.
Var slice_array(const Call& c);

}  // namespace skiff::paddle

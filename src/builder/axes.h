// Shape arithmetic for lowerings that must work before sizes, or even ranks, are known.
// Each result is a constant as soon as it can be.
#pragma once

#include "builder/shaping.h"

namespace skiff {

/// A single element as a tensor of rank 0.
Var as_scalar(Var x);
/// The elements as a tensor of rank 1.
Var flatten(Var x);
/// int64 [1]
Var rank_of(Var x);
/// The sizes of the axes from `first` up to, but without, `last`. Both may count from the end.
Var dims(Var x, int64_t first, int64_t last = kEnd);
/// The numbers of the axes from `first`, which may count from the end, to the last.
Var axes_from(Var x, int64_t first);
/// Appends axes of size 1 to `values`, so that its first axis meets `axis` of x in a broadcast.
Var along_axis(Var values, Var x, int64_t axis);
/// A tensor that holds `value` everywhere.
Var filled(Builder& builder, const Integers& shape, double value, DType dtype);
/// x with one axis taken out and put back at another position.
Var move_axis(Var x, int64_t from, int64_t to);

}  // namespace skiff

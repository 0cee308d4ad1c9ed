// Operators see a quantised tensor as the real numbers that it stands for, and their results are
// rounded to the levels of the file's tensor. That is ONNX's QDQ form, which the integer passes
// read.
#pragma once

#include "formats/tflite/item.h"
#include "formats/tflite/schema.h"

namespace skiff::tflite {

/// The operands of a Dequantize: the levels, their scale and their zero point. Those two have rank
/// 0, or that of the levels.
Vars with_parameters(Var levels, const TensorDef& tensor);

/// These return x itself unless the tensor is quantised.
Var to_reals(Var x, const TensorDef& tensor);
Var to_levels(Var x, const TensorDef& tensor, bool ties_away = false);
inline Var round_to(Var x, const TensorDef& tensor) {
  return to_reals(to_levels(x, tensor), tensor);
}

/// What a layer with dynamic-range weights does to its float input: it rounds it to int8 over the
/// range that it has along `axes`.
Var round_over_range(Var x, const Integers& axes, bool asymmetric);

}  // namespace skiff::tflite

// Floats of 8 and 4 bits and integers of 4 and 2, to and from the types that the graph computes in.
//
// During import a value has its narrow type, which operators that only move elements pass on. An
// integer's byte then holds its value, with the sign extended, and a float's holds its code.
// carriers.h removes the types at the end.
#pragma once

#include "base/narrow_types.h"
#include "builder/builder.h"

namespace skiff::onnx {

/// Cast's attributes.
struct Narrowing {
  /// Whether what is out of range becomes the nearest number, and not a NaN or an infinity.
  bool saturate = true;
  enum class Rounding : uint8_t { kUp, kDown, kNearest };
  Rounding rounding = Rounding::kUp;  ///< only for float8e8m0; the others have ties to even
};

/// A narrow float as float32, and a narrow integer as a byte. All else, and an absent x, stays.
Var widened(Var x);
/// cast(), for any two types. Narrow integers wrap.
Var converted(Var x, DType dtype, const Narrowing& how = {});
/// The bytes of x, under a type of their size.
Var relabelled(Var x, DType dtype);
/// ONNX's BitCast, for any two types of one width.
Var reinterpreted(Var x, DType dtype);

/// Outside the model, the bits above an element's width are ignored and are given as zeros.
Var from_model_input(Var x);
Var to_model_output(Var x);

}  // namespace skiff::onnx

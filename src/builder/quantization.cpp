#include "builder/quantization.h"

#include "builder/arithmetic.h"
#include "builder/shaping.h"

namespace skiff {

Vars quantize_dynamically(Var x) {
  // As in ONNX Runtime, a NaN has no part in the range.
  const Var numbers = select(apply(Fn::kIsNan, x), 0, x);
  const Var low = minimum(reduce(op::Reduce::Kind::kMin, numbers, Var(), false), 0);
  const Var high = maximum(reduce(op::Reduce::Kind::kMax, numbers, Var(), false), 0);
  const Var scale = select(equal(low, high), 1, (high - low) / 255);
  const Var zero = -low / scale;  // NaN where the range is infinite
  const Var zero_point = cast(apply(Fn::kRound, select(less(zero, 255), zero, 255)), DType::kUInt8);
  const op::Quantize to_bytes{.dtype = DType::kUInt8, .min = 0, .max = 255, .is_dynamic = true};
  return {x.builder().add(to_bytes, {x, scale, zero_point}), scale, zero_point};
}

Var round_dynamically(Var x) {
  return x.builder().add_multi(op::Dequantize{}, quantize_dynamically(x))[0];
}

}  // namespace skiff

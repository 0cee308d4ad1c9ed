#include "formats/tflite/quantization.h"

#include <cmath>

#include "base/convert.h"

namespace skiff::tflite {
namespace {

op::Quantize quantizer_of(const TensorDef& tensor, bool ties_away) {
  const DType dtype = tensor.dtype();
  const bool is_nibble = tensor.type == kInt4 || tensor.type == kUInt4;
  const int64_t count = is_nibble ? 16
                        : tensor.type == kInt2
                            ? 4
                            : int64_t{1} << 8 * std::min<size_t>(size_of(dtype), 4);
  const int64_t least = is_signed_integer(dtype) ? -count / 2 : 0;
  return {dtype, least, least + count - 1, ties_away};
}

}  // namespace

Vars with_parameters(Var levels, const TensorDef& tensor) {
  if (tensor.details_kind != 0) {
    unsupported("tensor '{}' has a kind of quantisation that is not supported", tensor.name);
  }
  const auto& [scales, zero_points, axis] = tensor.quantization;
  const op::Quantize range = quantizer_of(tensor, false);
  for (size_t i = 0; i < scales.size(); ++i) {
    require(std::isfinite(scales[i]) && zero_points[i] >= range.min && zero_points[i] <= range.max,
            "tensor '{}' has the scale {} and the zero point {}", tensor.name, scales[i],
            zero_points[i]);
  }
  Shape shape;
  if (scales.size() > 1) {
    // Old converters gave a depthwise layer's bias the axis of its weights.
    const int64_t along = levels.rank() == 1 ? 0 : axis;
    require(
        along >= 0 && along < levels.rank() && may_equal(levels.size(along), std::ssize(scales)),
        "tensor '{}' is {}, but has {} scales along axis {}", tensor.name, levels.type(),
        scales.size(), axis);
    shape = Shape::filled(levels.rank(), 1);
    shape[along] = std::ssize(scales);
  }
  Builder& builder = levels.builder();
  return {levels, builder.constant(Tensor::copy_of(shape, scales)),
          builder.constant(from_integers(range.dtype, shape, zero_points))};
}

Var to_reals(Var x, const TensorDef& tensor) {
  if (!tensor.is_quantized()) return x;
  return x.builder().add_multi(op::Dequantize{}, with_parameters(x, tensor))[0];
}

Var to_levels(Var x, const TensorDef& tensor, bool ties_away) {
  if (!tensor.is_quantized()) return x;
  return x.builder().add_multi(quantizer_of(tensor, ties_away),
                               with_parameters(cast(x, DType::kFloat32), tensor))[0];
}

Var round_over_range(Var x, const Integers& axes, bool asymmetric) {
  using Kind = op::Reduce::Kind;
  if (!asymmetric) {
    const Var largest = reduce(Kind::kMax, apply(Fn::kAbs, x), axes, true);
    const Var range = select(equal(largest, 0), 127, largest);
    return apply(Fn::kRound, x * (127 / range)) * (range / 127);
  }
  const Var low = minimum(reduce(Kind::kMin, x, axes, true), 0);
  const Var high = maximum(reduce(Kind::kMax, x, axes, true), 0);
  const Var scale = select(equal(low, high), 1, (high - low) / 255);
  const Var lowest = apply(Fn::kRound, low / scale);
  return clamp(apply(Fn::kRound, x * (1 / scale)), lowest, lowest + 255) * scale;
}

}  // namespace skiff::tflite

// Quantisation. An operator on quantised tensors is its float form between Dequantize and Quantize,
// so the QDQ and the QLinear way of writing a model meet in one graph.
#include "base/math.h"
#include "builder/activations.h"
#include "builder/axes.h"
#include "builder/quantization.h"
#include "formats/onnx/lower/block_weights.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/narrow/conversions.h"

namespace skiff::onnx {
namespace {

/// A scale or a zero point, shaped to broadcast to x.
Var spread(Var values, Var x, int64_t axis) {
  if (!values) return values;
  if (values.type().is_fixed() && values.type().shape.elements() == 1) return as_scalar(values);
  return values.rank() == 1 ? along_axis(values, x, axis) : values;
}

/// The same for QuantizeLinear and DequantizeLinear, where one value may serve a block.
Var spread_blocks(const Call& node, Var values, Var x) {
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  require(block >= 0, "block_size cannot be {}", block);
  if (!values || block == 0) return spread(values, x, axis);
  return take(values, iota(dim(x, axis)) / node.builder().integers({block}), axis);
}

op::Quantize whole_range(DType dtype) {
  if (is_float(dtype) || dtype == DType::kBool || size_of(dtype) > 4) {
    unsupported("quantising to {} is not supported", dtype);
  }
  const int64_t count = int64_t{1} << bit_width(dtype);
  const int64_t least = is_signed_integer(carrier_of(dtype)) ? -count / 2 : 0;
  return {carrier_of(dtype), least, least + count - 1};
}

/// `scale` and `zeros?` broadcast to x.
Var to_quantized(Var x, Var scale, Var zeros, DType dtype, bool saturate = true) {
  if (!is_narrow_float(dtype)) {
    return relabelled(x.builder().add(whole_range(dtype), {x, scale, widened(zeros)}), dtype);
  }
  const Var steps = x / scale;
  return converted(zeros ? steps + converted(zeros, x.dtype()) : steps, dtype, {saturate});
}

/// The reverse, to the scale's type.
Var from_quantized(Var x, Var scale, Var zeros) {
  if (!is_narrow_float(x.dtype())) {
    return x.builder().add(op::Dequantize{}, {widened(x), scale, widened(zeros)});
  }
  const Var steps = zeros ? widened(x) - converted(zeros, DType::kFloat32) : widened(x);
  return cast(steps * cast(scale, DType::kFloat32), scale.dtype());
}

Var quantize_linear(const Call& node) {
  const Var zeros = node.optional(2);
  const DType dtype = node.dtype("output_dtype", zeros ? zeros.dtype() : DType::kUInt8);
  require(!zeros || dtype == zeros.dtype(), "output_dtype {} is not the type of the zero point",
          node.integer("output_dtype", 0));
  const Var scale = widened(node[1]);
  const DType precision =
      node.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::kFloat32);
  const Var x = cast(node[0], precision);
  return to_quantized(x, spread_blocks(node, cast(scale, precision), x),
                      spread_blocks(node, zeros, x), dtype, node.flag("saturate", true));
}

Var dequantize_linear(const Call& node) {
  Var scale = widened(node[1]);
  scale = cast(scale, node.dtype("output_dtype", scale.dtype()));
  const Var zeros = quantized_values(node.item(2));
  const int64_t block = node.integer("block_size", 0);
  if (block > 0 && are_block_weights(node.item(0), scale, zeros)) {
    return dequantize_blocks(node.item(0), scale, zeros, node.integer("axis", 1), block);
  }
  const Var x = quantized_values(node.item(0));
  return from_quantized(x, spread_blocks(node, scale, x), spread_blocks(node, zeros, x));
}

/// The input in `slot`, with the scale and the zero point that follow it.
Var real(const Call& node, size_t slot, int64_t axis = 1) {
  return dequantize(node[slot], node[slot + 1], node.optional(slot + 2), axis);
}

/// y with the scale in `slot` and the zero point that follows it; without one, of `like`'s type.
Var requantize(const Call& node, Var y, size_t slot, Var like) {
  const Var zero_point = node.optional(slot + 1);
  return to_quantized(y, spread(node[slot], y, -2), spread(zero_point, y, -2),
                      (zero_point ? zero_point : like).dtype());
}

/// The scale of an int32 bias is the product of the two operands' scales.
Var real_bias(const Call& node, size_t slot) {
  if (!node.optional(slot)) return {};
  return dequantize(node[slot], as_scalar(node[1]) * node[4], Var(), -1);
}

/// Runs `function` on channels-first data, whatever the node's layout.
template <class Function>
Var channels_first(const Call& node, Var x, const Function& function) {
  return node.flag("channels_last") ? move_axis(function(move_axis(x, -1, 1)), 1, -1) : function(x);
}

Var qlinear_conv(const Call& node) {
  const Var y = channels_first(node, real(node, 0), [&](Var x) {
    return convolve(node, x, real(node, 3, 0), real_bias(node, 8));
  });
  return requantize(node, y, 6, node[0]);
}

Var qlinear_average_pool(const Call& node) {
  const Var y =
      channels_first(node, real(node, 0), [&](Var x) { return average_pool(node, x, true); });
  return requantize(node, y, 3, node[0]);
}

Var qlinear_global_average_pool(const Call& node) {
  const Var y = channels_first(node, real(node, 0), [](Var x) {
    return reduce(op::Reduce::Kind::kMean, x, axes_from(x, 2), true);
  });
  return requantize(node, y, 3, node[0]);
}

Var qlinear_concat(const Call& node) {
  Vars parts = {real(node, 2)};
  for (size_t slot = 5; slot < node.input_count(); slot += 3) parts.push_back(real(node, slot));
  return requantize(node, concat(parts, node.integer("axis")), 0, node[2]);
}

Var quantized_gemm(const Call& node) {
  Var bias = real_bias(node, 6);
  // Here alpha scales the bias too.
  if (bias && node.number("alpha", 1) != 1) bias = bias * node.number("alpha", 1);
  const Var y = gemm(node, real(node, 0), real(node, 3, node.flag("transB") ? 0 : 1), bias, 1);
  return node.optional(7) ? requantize(node, y, 7, node[0]) : y;
}

/// The input in `slot` less its zero point, which is two slots on. It is in float32, with weights
/// that stay bytes until the model is lowered.
Var centred_floats(const Call& node, size_t slot, int64_t axis) {
  return dequantize(node[slot], node.builder().scalar(1), node.optional(slot + 2), axis);
}

/// The same in another type. Weights are not folded either, as mostly nothing reads this form.
Var centred(const Call& node, size_t slot, int64_t axis, DType dtype) {
  if (slot == 1 && node[slot].constant()) return cast(centred_floats(node, slot, axis), dtype);
  const Var x = cast(node[slot], dtype);
  const Var zero_point = spread(node.optional(slot + 2), x, axis);
  return zero_point ? x - cast(zero_point, dtype) : x;
}

// These two promise exact int32 sums, which float32 cannot hold. But dynamic quantisation casts
// them to float32 at once, and then the fast kernels can make them.
Items conv_integer(const Call& node) {
  const DType exact = DType::kFloat64;
  const Var sums = convolve(node, centred(node, 0, 1, exact), centred(node, 1, 0, exact), Var());
  return {
      {.tensor = cast(sums, DType::kInt32),
       .in_floats = convolve(node, centred_floats(node, 0, 1), centred_floats(node, 1, 0), Var())}};
}

Items matmul_integer(const Call& node) {
  return {
      {.tensor = matmul(centred(node, 0, -2, DType::kInt32), centred(node, 1, -1, DType::kInt32)),
       .in_floats = matmul(centred_floats(node, 0, -2), centred_floats(node, 1, -1))}};
}

Var matmul_integer_to_float(const Call& node) {
  return matmul(dequantize(node[0], node[2], node.optional(4), -2),
                dequantize(node[1], node[3], node.optional(5), -1), node.optional(6));
}

Var dynamic_quantize_matmul(const Call& node) {
  return matmul(round_dynamically(node[0]), real(node, 1, -1), node.optional(4));
}

Var qlinear_softmax(const Call& node) {
  // Unlike Softmax, it has the same default axis in every opset.
  const Var y = softmax(real(node, 0), node.integer("axis", -1), node.integer("opset"), false);
  return requantize(node, y, 3, node[0]);
}

constexpr OperatorImporter kQuantized[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", [](const Call& n) { return quantize_dynamically(n[0]); }},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul",
     [](const Call& n) { return requantize(n, matmul(real(n, 0, -2), real(n, 3, -1)), 6, n[0]); }},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.QGemm", quantized_gemm},
    {"com.microsoft.QLinearAdd",
     [](const Call& n) { return requantize(n, real(n, 0) + real(n, 3), 6, n[0]); }},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool},
    {"com.microsoft.QLinearLeakyRelu",
     [](const Call& n) {
       return requantize(n, leaky_relu(real(n, 0), n.number("alpha", 0.01F)), 3, n[0]);
     }},
    {"com.microsoft.QLinearMul",
     [](const Call& n) { return requantize(n, real(n, 0) * real(n, 3), 6, n[0]); }},
    {"com.microsoft.QLinearSigmoid",
     [](const Call& n) { return requantize(n, apply(Fn::kSigmoid, real(n, 0)), 3, n[0]); }},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QLinearWhere",
     [](const Call& n) { return requantize(n, select(n[0], real(n, 1), real(n, 4)), 7, n[1]); }},
    {"com.microsoft.QuantizeLinear", quantize_linear},
};

}  // namespace

Var dequantize(Var x, Var scale, Var zero_point, int64_t axis) {
  return from_quantized(x, spread(scale, x, axis), spread(zero_point, x, axis));
}

OperatorImporters quantized_importers() { return kQuantized; }

}  // namespace skiff::onnx

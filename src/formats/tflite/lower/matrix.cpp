// Dense layers and matrix products, and the weights and biases of every layer.
#include "base/convert.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/quantization.h"

namespace skiff::tflite {
namespace {

/// The first converters wrote dynamic-range weights as int8, and called them uint8.
Item as_signed(const Item& weights) {
  if (weights.levels.empty() || weights.levels[0].dtype() != DType::kUInt8) return weights;
  Builder& builder = weights.var.builder();
  Item result = weights.with({});
  result.levels = {cast(weights.levels[0], DType::kInt8), weights.levels[1],
                   builder.scalar(0, DType::kInt8)};
  result.var = builder.add_multi(op::Dequantize{}, result.levels)[0];
  return result;
}

/// Rows along the last axis, or along the channels of an image.
Var dense_input(const Call& call, Var x, int64_t axis) {
  return is_hybrid(call, 0, 1)
             ? round_over_range(x, {axis}, call.flag(3) || call.input(1).type == kInt4)
             : x;
}

/// 0 activation, 1 format of the weights, 2 keep the input's axes, 3 asymmetric, 5 a scheme of its
/// own
Item fully_connected(const Call& call) {
  if (call.flag(1) || !call.op.options.bytes(5).empty())
    unsupported("the format of its weights is not supported");
  const Item weights = weights_of(call, 0, 1);
  const Var bias = bias_of(call, 0, 1, 2);
  const Item& x = call.item(0);
  require(weights.rank() == 2, "expected a matrix of weights, found {}", weights.var.type());
  if (call.flag(2) && x.order == channels_first(4) && weights.is_constant()) {
    const Var filters = weights.regrouped({0, 1, -1, -1}).in_file_order();
    const Var y = call.builder().add(op::Conv{Window::of({1, 1})},
                                     {dense_input(call, x.var, 1), filters, bias});
    return x.with(activated(y, call.choice(0)));
  }
  Var rows = call[0];
  if (!call.flag(2) &&
      (rows.rank() != 2 || rows.size(1) != weights.size(1) || rows.size(1) == kFree)) {
    rows = reshape(
        rows, concat({call.builder().integers({-1}), dim(weights.var, weights.position(1))}, 0));
  }
  const Var y = call.builder().add(op::MatMul{},
                                   {dense_input(call, rows, -1), weights.in_order({1, 0}), bias});
  return {activated(y, call.choice(0))};
}

Var matrices(const Item& item, bool is_transposed) {
  Shape order = file_order(item.rank());
  require(order.rank() >= 2, "expected matrices, found {}", item.var.type());
  if (is_transposed) std::swap(order[order.rank() - 1], order[order.rank() - 2]);
  return item.in_order(order);
}

/// 0 and 1 whether each operand is transposed, 2 asymmetric
Var batch_matmul(const Call& call) {
  Var a = matrices(call.item(0), call.flag(0));
  if (is_hybrid(call, 0, 1)) a = round_over_range(a, {-1}, call.flag(2));
  Item b = call.item(1);
  // The integer kernels take one matrix of weights.
  while (b.is_constant() && b.rank() > 2 && b.rank() <= a.rank() && b.size(0) == 1) {
    b = b.regrouped(file_order(b.rank()).slice(1, b.rank()));
  }
  const Var y = call.builder().add(op::MatMul{}, {a, matrices(b, call.flag(1))});
  if (call.output().dtype() != DType::kInt32 || call.input(0).quantization.scales.size() != 1 ||
      call.input(1).quantization.scales.size() != 1)
    return y;
  const float unit = call.input(0).quantization.scales[0] * call.input(1).quantization.scales[0];
  return cast(apply(Fn::kRound, y / unit), DType::kInt32);
}

Var embedding_lookup(const Call& call) {
  const Item table = is_float(call.output().dtype()) && call.input(1).type != kUInt4
                         ? as_signed(call.item(1))
                         : call.item(1);
  return take_rows(table, call[0]);
}

constexpr OperatorImporter kMatrixImporters[] = {
    {"BATCH_MATMUL", batch_matmul},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"FULLY_CONNECTED", fully_connected},
};

}  // namespace

bool is_hybrid(const Call& call, size_t input, size_t weights) {
  return is_float(call.input(input).dtype()) && call.input(weights).is_quantized();
}

Item weights_of(const Call& call, size_t input, size_t weights) {
  const Item& item = call.item(weights);
  if (is_hybrid(call, input, weights) && call.input(weights).type != kUInt4) return as_signed(item);
  const DType dtype = call.item(input).var.dtype();
  return is_float(item.var.dtype()) && item.var.dtype() != dtype ? item.with(cast(item.var, dtype))
                                                                 : item;
}

Var bias_of(const Call& call, size_t input, size_t weights, size_t bias) {
  if (!call.has(bias) || call.item(bias).var.type().shape.elements() == 0) return {};
  const Var values = flatten(call.plain(bias));
  const DType dtype = call.item(input).var.dtype();
  const std::vector<float>& unit = call.input(input).quantization.scales;
  std::vector<float> scales = call.input(weights).quantization.scales;
  if (is_float(values.dtype()) || unit.empty() || scales.empty()) return cast(values, dtype);
  for (float& scale : scales) scale *= unit[0];
  return cast(values, DType::kFloat32) *
         call.builder().constant(Tensor::copy_of({std::ssize(scales)}, scales));
}

OperatorImporters matrix_importers() { return kMatrixImporters; }

}  // namespace skiff::tflite

// The operators on weights that stay small, as the plain ones on floats.
#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "base/math.h"
#include "ir/packing.h"
#include "reference/evaluate.h"
#include "reference/kernels.h"

namespace skiff::reference {
namespace {

void round_block(std::span<float> block) {
  if (!std::all_of(block.begin(), block.end(), [](float x) { return std::isfinite(x); })) {
    return std::fill(block.begin(), block.end(), NAN);
  }
  float largest = 0;
  for (const float x : block) largest = std::max(largest, std::abs(x));
  const float inverse = largest < kLeastRoundedBlock ? 0 : 127 / largest;
  for (float& x : block) x = std::nearbyint(x * inverse) * (largest / 127);
}

void round_blocks(std::span<float> values, const PackedMatrix& matrix) {
  for (; !values.empty(); values = values.subspan(matrix.depth)) {
    for (int64_t k = 0; k < matrix.depth; k += matrix.block) {
      round_block(values.subspan(k, std::min(matrix.block, matrix.depth - k)));
    }
  }
}

void round_tensor(std::span<float> values) {
  float least = 0;
  float most = 0;
  for (const float x : values) {  // a NaN has no part in the range
    least = x < least ? x : least;
    most = x > most ? x : most;
  }
  const auto [scale, zero] = DynamicQuantization::of(least, most);
  for (float& x : values) {
    const float level = std::nearbyint(x / scale);
    x = (level > -zero ? std::min(level, 255 - zero) : -zero) * scale;
  }
}

}  // namespace

Tensor compute(const op::PackedMatMul& product, const Call& call) {
  using enum op::PackedMatMul::Rounding;
  std::vector<Tensor> operands{call.input(0).clone(), unpack_weights(product, call.input(1))};
  if (product.rounding == kBlocks) round_blocks(operands[0].values<float>(), product.matrix);
  if (product.rounding == kTensor) round_tensor(operands[0].values<float>());
  for (size_t slot = op::kBiasSlot; slot < call.node.inputs.size(); ++slot) {
    operands.push_back(call.has(slot) ? call.input(slot) : Tensor());
  }
  return evaluate(unpacked_op(product), operands)[0];
}

Tensor compute(const op::PackedGather& gather, const Call& call) {
  const PanelLayout layout(gather.matrix);
  Tensor rows(DType::kFloat32, call.output().shape);
  float* next = rows.values<float>().data();
  for (const int64_t index : to_integers(call.input(1))) {
    require(index >= -layout.columns && index < layout.columns,
            "index {} is outside axis 0 of shape {}", index, Shape{layout.columns, layout.depth});
    unpack_column(layout, call.input(0).data(), index < 0 ? index + layout.columns : index, next);
    next += layout.depth;
  }
  return rows;
}

Tensor compute(const op::DequantizeBlocks& blocks, const Call& call) {
  const Shape& shape = blocks.shape;
  std::vector<double> values = to_doubles(
      unpack_codes(call.input(0), {blocks.bits, blocks.is_signed}, shape, blocks.stride));
  const std::vector<double> scales = to_doubles(call.input(1));
  const std::vector<double> zeros = call.has(2) ? to_doubles(call.input(2)) : std::vector{0.0};
  const Shape strides = dense_strides(call.input(1).shape());
  Shape index = Shape::filled(shape.rank(), 0);
  for (double& value : values) {
    Shape block = index;
    block[static_cast<int>(blocks.axis)] /= blocks.block;
    const int64_t at = dot(block, strides);
    value = (value - zeros[zeros.size() == 1 ? 0 : at]) * scales[at];
    advance(index, shape);
  }
  return from_doubles(call.output().dtype, shape, values);
}

}  // namespace skiff::reference

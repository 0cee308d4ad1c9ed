// The element-wise operators. They work a block at a time, so that folding a large weight needs no
// memory but its result.
#include <cmath>
#include <functional>

#include "base/convert.h"
#include "base/math.h"
#include "reference/functions.h"
#include "reference/kernels.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

/// Computes a block of the result from the same block of each operand.
using BlockKernel = std::function<Tensor(std::span<const Tensor> operands, const Shape& block)>;

/// The shape of the blocks: as many whole inner axes as fit, and a part of the next.
Shape block_shape(const Shape& shape) {
  constexpr int64_t kBlockElements = 4096;
  Shape block = shape;
  int64_t room = kBlockElements;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    block[axis] = std::clamp<int64_t>(room, 1, shape[axis]);
    room /= shape[axis];
  }
  return block;
}

Tensor by_blocks(const Type& type, std::span<const Tensor> operands, const BlockKernel& kernel) {
  const Shape& shape = type.shape;
  Tensor y(type.dtype, shape);
  if (y.elements() == 0) return y;
  const Shape whole_block = block_shape(shape);
  Shape grid = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    grid[axis] = ceil_div(shape[axis], whole_block[axis]);
  }

  std::vector<Tensor> parts(operands.size());
  Shape cell = Shape::filled(shape.rank(), 0);
  int64_t next = 0;
  do {
    Shape start = cell;
    Shape block = whole_block;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      start[axis] *= whole_block[axis];
      block[axis] = std::min(block[axis], shape[axis] - start[axis]);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const Shape strides = broadcast_strides(operands[i].shape(), shape);
      parts[i] = strided(operands[i], block, dot(start, strides), strides);
    }
    const Tensor result = kernel(parts, block);
    copy_elements(result, 0, y, next, result.elements());
    next += result.elements();
  } while (advance(cell, grid));
  return y;
}

Tensor map_block(const Expr& expr, std::span<const Tensor> operands, const Shape& block) {
  std::vector<Tensor> values;
  values.reserve(expr.terms.size());
  for (const Term& term : expr.terms) {
    if (term.fn == Fn::kInput) {
      values.push_back(operands[term.args[0]]);
    } else if (term.fn == Fn::kConstant) {
      values.push_back(expanded(from_doubles(term.dtype, {}, {&term.value, 1}), block));
    } else {
      const std::array<const Tensor*, 3> arguments{&values[term.args[0]], &values[term.args[1]],
                                                   &values[term.args[2]]};
      values.push_back(apply(term, {arguments.data(), static_cast<size_t>(info(term.fn).arity)}));
    }
  }
  return values.back();
}

/// x, scale and zero point.
std::array<Tensor, 3> quantization_operands(const Call& call) {
  return {call.input(0), call.input(1),
          call.has(2) ? call.input(2) : Tensor::zeros(DType::kInt8, {})};
}

}  // namespace

Tensor map(const Expr& expr, std::span<const Tensor> operands, const Shape& shape) {
  return by_blocks({expr.dtype(), shape}, operands,
                   [&](std::span<const Tensor> parts, const Shape& block) {
                     return map_block(expr, parts, block);
                   });
}

Tensor compute(const op::Map& map, const Call& call) {
  std::vector<Tensor> operands;
  for (size_t slot = 0; slot < call.node.inputs.size(); ++slot)
    operands.push_back(call.input(slot));
  return reference::map(map.expr, operands, call.output().shape);
}

Tensor compute(const op::Quantize& quantize, const Call& call) {
  const auto kernel = [&](std::span<const Tensor> parts, const Shape& block) {
    std::vector<double> y = to_doubles(parts[0]);
    const std::vector<double> scales = to_doubles(parts[1]);
    const std::vector<double> zero_points = to_doubles(parts[2]);
    for (size_t i = 0; i < y.size(); ++i) y[i] /= scales[i];
    // The quotient has the scale's precision, which decides what is a tie.
    if (is_float(parts[1].dtype())) y = to_doubles(from_doubles(parts[1].dtype(), block, y));
    for (size_t i = 0; i < y.size(); ++i) {
      const double steps = quantize.ties_away ? std::round(y[i]) : std::nearbyint(y[i]);
      // fmax drops a NaN, which so gets the lowest level.
      y[i] = std::fmin(std::fmax(steps + zero_points[i], static_cast<double>(quantize.min)),
                       static_cast<double>(quantize.max));
    }
    return from_doubles(quantize.dtype, block, y);
  };
  return by_blocks(call.output(), quantization_operands(call), kernel);
}

Tensor compute(const op::Dequantize& /*dequantize*/, const Call& call) {
  const auto kernel = [&](std::span<const Tensor> parts, const Shape& block) {
    std::vector<double> y = to_doubles(parts[0]);
    const std::vector<double> scales = to_doubles(parts[1]);
    const std::vector<double> zero_points = to_doubles(parts[2]);
    for (size_t i = 0; i < y.size(); ++i) y[i] = (y[i] - zero_points[i]) * scales[i];
    return from_doubles(call.output().dtype, block, y);
  };
  return by_blocks(call.output(), quantization_operands(call), kernel);
}

}  // namespace skiff::reference

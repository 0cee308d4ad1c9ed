// Shape rules of the operators on weights that stay small.
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

void expect_packed(const Operands& in, size_t slot, const PackedMatrix& matrix) {
  require(in[slot].is_fixed(), "packed weights must have a fixed size");
  in.expect(slot, DType::kUInt8, {PanelLayout(matrix).bytes}, "packed weights");
}

void check_rounding(const op::PackedMatMul& product) {
  const PackedMatrix& matrix = product.matrix;
  if (product.rounding == op::PackedMatMul::Rounding::kNone) return;
  require(matrix.has_codes(), "only a product with integers rounds its input");
  if (product.rounding == op::PackedMatMul::Rounding::kBlocks) {
    return require(product.window.rank() == 0, "a window cannot be rounded by blocks");
  }
  require(matrix.element == PackedMatrix::Element::kUInt8 && matrix.block == matrix.depth &&
              matrix.zeros != PackedMatrix::Zeros::kFloats && matrix.depth > 16 &&
              matrix.depth <= kMaxDynamicDepth,
          "dynamic quantisation needs one block of 17 to {} bytes", kMaxDynamicDepth);
}

Type packed_product_type(const op::PackedMatMul& product, const Operands& in) {
  const PackedMatrix& matrix = product.matrix;
  const Window& window = product.window;
  Type type = in[0];
  if (window.rank() > 0) {
    const int64_t taps = window.kernel.elements();
    require(window.rank() <= 2 && taps > 0 && matrix.depth % taps == 0,
            "a {} window cannot have {} weights", window.kernel, matrix.depth);
    const Shape input = in.shape(0, window.rank() + 2, "an input");
    return {type.dtype, convolved_shape(window, input, matrix.depth / taps, matrix.columns)};
  }
  if (!type.ranked) return type;
  require(type.shape.rank() > 0 && may_equal(type.shape.back(), matrix.depth),
          "cannot multiply matrices of shapes {} and {}", type.shape,
          Shape{matrix.depth, matrix.columns});
  type.shape[type.shape.rank() - 1] = matrix.columns;
  return type;
}

}  // namespace

Types infer(const op::PackedMatMul& product, const Operands& in) {
  require(in[0].dtype == DType::kFloat32, "expected float32, found {}", in[0]);
  expect_packed(in, 1, product.matrix);
  check_rounding(product);
  return with_bias_and_epilogue(in, packed_product_type(product, in), product.matrix.columns);
}

Types infer(const op::PackedGather& gather, const Operands& in) {
  expect_packed(in, 0, gather.matrix);
  in.expect_integer(1, "indices");
  if (!in[1].ranked) return {Type::unranked(DType::kFloat32)};
  Shape shape = in[1].shape;
  shape.push_back(gather.matrix.depth);
  return {{DType::kFloat32, shape}};
}

Types infer(const op::DequantizeBlocks& blocks, const Operands& in) {
  const Shape& shape = blocks.shape;
  require(shape.is_fixed() && blocks.axis >= 0 && blocks.axis < shape.rank() && blocks.block > 0 &&
              blocks.stride >= shape.back(),
          "shape {} cannot have blocks of {} along axis {}", shape, blocks.block, blocks.axis);
  const int64_t rows = shape.slice(0, shape.rank() - 1).elements();
  const int64_t bytes = ceil_div(checked_mul(checked_mul(rows, blocks.stride), blocks.bits), 8);
  require(size_of(in[0].dtype) == 1 && in.length(0) == bytes,
          "expected {} bytes of {}-bit weights, found {}", bytes, blocks.bits, in[0]);
  const auto axis = static_cast<int>(blocks.axis);
  Shape factors = shape;
  factors[axis] = ceil_div(shape[axis], blocks.block);
  in.expect_float(1);
  in.expect(1, in[1].dtype, factors, "scales");
  if (in.has(2) && in.length(2) != 1) in.expect(2, in[2].dtype, factors, "zero points");
  return {{in[1].dtype, shape}};
}

}  // namespace skiff::rules

// Matrix products and the determinant.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/composites.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// One step of Gaussian elimination with pivoting. It takes the product of the pivots so far
/// [...,1,1] and a matrix [...,n,n], and returns the next product and what is left [...,n-1,n-1].
Vars eliminate(Var product, Var matrix) {
  const auto first = [](Var x, int64_t axis) { return slice(x, {0}, {1}, {axis}); };
  const auto rest = [](Var x, int64_t axis) { return slice(x, {1}, {kEnd}, {axis}); };
  const Var best =
      reduce(op::Reduce::Kind::kArgMax, apply(Fn::kAbs, first(matrix, -1)), {-2}, true);
  const Var is_best = equal(unsqueeze(iota(dim(matrix, -2)), {1}), best);
  const Var row = reduce(op::Reduce::Kind::kSum, select(is_best, matrix, 0), {-2}, true);
  const Var pivot = first(row, -1);
  const Var others = rest(select(is_best, first(matrix, -2), matrix), -2);
  const Var factors = first(others, -1) / select(equal(pivot, 0), 1, pivot);
  return {product * select(equal(best, 0), pivot, -pivot), rest(others - factors * row, -1)};
}

Var determinant(const Call& node) {
  const Var x = node[0];
  const Var shape = concat({dims(x, 0, -2), node.builder().integers({1, 1})}, 0);
  const Vars results = node.builder().loop(
      dim(x, -1), Var(), {filled(node.builder(), shape, 1, x.dtype()), x}, [](const Vars& in) {
        const Vars next = eliminate(in[2], in[3]);
        return Vars{in[1], next[0], next[1]};
      });
  return squeeze(results[0], {-2, -1});
}

Var scaled(Var x, float factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::kFloat64) * factor, x.dtype());
}

constexpr Lowering kMatrix[] = {
    {"Det", determinant},
    {"Einsum", [](const Call& n) { return einsum(n.text("equation"), n.inputs()); }},
    {"Gemm", [](const Call& n) { return gemm(n, n[0], n[1], n.optional(2)); }},
    {"MatMul", [](const Call& n) { return matmul(n[0], n[1]); }},
};

}  // namespace

Var matmul(Var a, Var b, Var bias) { return a.builder().add(op::MatMul{}, {a, b, bias}); }

Var gemm(const Call& node, Var a, Var b, Var c) {
  for (const Var operand : {a, b}) {
    require(!operand.ranked() || operand.rank() == 2, "expected a matrix, found {}",
            operand.type());
  }
  if (node.flag("transA")) a = transpose(a, {1, 0});
  if (node.flag("transB")) b = transpose(b, {1, 0});
  const float alpha = node.number("alpha", 1);
  const float beta = node.number("beta", 1);
  if (!c || beta == 0) return scaled(matmul(a, b), alpha);
  c = scaled(c, beta);
  const bool is_row = c.ranked() && c.rank() == 1 && c.size(0) != kFree && c.size(0) == b.size(1);
  return is_row && alpha == 1 ? matmul(a, b, c) : scaled(matmul(a, b), alpha) + c;
}

Lowerings matrix_lowerings() { return kMatrix; }

}  // namespace skiff::onnx

// MatMul, Gemm, Einsum and the determinant.
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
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

constexpr OperatorImporter kMatrix[] = {
    {"Det", determinant},
    {"Einsum", [](const Call& n) { return einsum(n.text("equation"), n.inputs()); }},
    {"Gemm", [](const Call& n) { return gemm(n, n[0], n[1], n.optional(2), n.number("beta", 1)); }},
    {"MatMul", [](const Call& n) { return matmul(n[0], n[1]); }},
};

}  // namespace

Var matmul(Var a, Var b, Var bias) { return a.builder().add(op::MatMul{}, {a, b, bias}); }

Var gemm(const Call& node, Var a, Var b, Var c, float beta) {
  node.ignore("broadcast");  // without it, c already has the product's shape
  const auto expect_matrix = [](Var x) {
    require(!x.ranked() || x.rank() == 2, "expected a matrix, found {}", x.type());
  };
  // From opset 29, a may be one row or a batch of matrices.
  const bool any_rank = node.opset() >= 29;
  if (!any_rank) expect_matrix(a);
  expect_matrix(b);
  if (node.integer("transA", 0) != 0 && !(any_rank && a.rank() == 1)) {
    a = any_rank ? move_axis(a, -1, -2) : transpose(a, {1, 0});
  }
  if (node.integer("transB", 0) != 0) b = node.transposed(b);
  const float alpha = node.number("alpha", 1);
  if (!c || beta == 0) return scaled(matmul(a, b), alpha);
  c = scaled(c, beta);
  const bool is_row = c.ranked() && c.rank() == 1 && c.size(0) != kFree && c.size(0) == b.size(1);
  return is_row && alpha == 1 ? matmul(a, b, c) : scaled(matmul(a, b), alpha) + c;
}

OperatorImporters matrix_importers() { return kMatrix; }

}  // namespace skiff::onnx

// MatMul, and the layers that are made of it.
#include "builder/activations.h"
#include "builder/compositions.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

Var matmul(Var a, Var b, Var bias = Var()) { return a.builder().add(op::MatMul{}, {a, b, bias}); }

Var transposed_if(bool transposed, Var x) {
  return transposed && x.rank() > 1 ? move_axis(x, -1, -2) : x;
}

Var transposing_matmul(const Call& c, std::string_view transpose_x, std::string_view transpose_y) {
  if (c.integer("head_number", 1) > 1) unsupported("it multiplies several heads at once");
  const Var y = weights(c, "Y", c.x(), 1);
  const Var result =
      matmul(transposed_if(c.flag(transpose_x), c.x()), transposed_if(c.flag(transpose_y), y));
  const double alpha = c.number("alpha", 1);
  return alpha == 1 ? result : result * alpha;
}

/// x with its axes from `columns` on as one.
Var rows_of(Var x, int64_t columns) {
  return x.ranked() && columns == x.rank() - 1 ? x : merge_axes(x, columns, -1);
}

Var flattening_matmul(const Call& c) {
  const Var x = rows_of(c.x(), c.integer("x_num_col_dims", 1));
  const Var y = weights(c, "Y", x, 1);
  const int64_t columns = c.integer("y_num_col_dims", 1);
  if (y.rank() == 2 && columns == 1) return matmul(x, y);
  const Var matrix = c.builder().add(op::Reshape{op::Reshape::Kind::kMatrix},
                                     {y, c.builder().integers({columns})});
  return reshape(matmul(x, matrix), concat({dims(x, 0, -1), dims(y, columns)}, 0));
}

Var fully_connected(const Call& c) {
  const Var x = rows_of(c.input("Input"), c.integer("in_num_col_dims", 1));
  Var w = weights(c, "W", x, 1);
  if (c.flag("padding_weights")) w = slice(w, {0, 0}, {-4, -4}, {0, 1});
  const Var y = matmul(x, w, c.has("Bias") ? flatten(c.input("Bias")) : Var());
  const std::string activation = c.text("activation_type");
  if (activation == "relu") return relu(y);
  if (!activation.empty()) unsupported("its activation is '{}'", activation);
  return y;
}

Var linear(const Call& c) {
  const Var w = transposed_if(c.flag("transpose_weight"), c.input("weight"));
  return matmul(c.input("input"), w) + c.input("bias");
}

Var add_matmul(const Call& c) {
  return c.input("Input") * c.number("Beta", 1) +
         matmul(c.x(), c.input("Y")) * c.number("Alpha", 1);
}

Var bilinear(const Call& c) {
  const Var y = einsum("bi,oij,bj->bo", {c.x(), c.input("Weight"), c.input("Y")});
  return c.has("Bias") ? y + c.input("Bias") : y;
}

/// Gauss-Jordan elimination of [matrix | identity], with a trip for each column.
Var inverse(const Call& c) {
  Builder& b = c.builder();
  const Var x = c.input("Input");
  const Var size = dim(x, -1);
  const Var rows = unsqueeze(iota(size), {1});
  const Var matrices = merge_axes(unsqueeze(x, {0}), 0, -3);
  const Var identity = expand(cast(equal(rows, iota(size)), x.dtype()), shape_of(matrices));
  const auto eliminate = [&](const Vars& state) {
    const Var column = unsqueeze(state[0], {0});
    const Var before = state[2];
    const Var sizes = select(less(rows, column), -1, magnitude(take(before, column, 2)));
    const Var is_pivot = equal(rows, reduce(ReduceKind::kArgMax, sizes, {1}, true));
    const Var pivot_row = reduce(ReduceKind::kSum, select(is_pivot, before, 0), {1}, true);
    const Var unit_row = pivot_row / take(pivot_row, column, 2);
    const Var swapped = select(is_pivot, take(before, column, 1), before);
    const Var cleared = swapped - take(swapped, column, 2) * unit_row;
    return Vars{state[1], select(equal(rows, column), unit_row, cleared)};
  };
  const Var solved = b.loop(size, Var(), {concat({matrices, identity}, 2)}, eliminate)[0];
  return reshape(slice(solved, size, {kEnd}, {2}), shape_of(x));
}

constexpr OperatorImporter kMatrices[] = {
    {"addmm", add_matmul},
    {"baddbmm", add_matmul},
    {"bilinear_tensor_product", bilinear},
    {"bmm", [](const Call& c) { return matmul(c.x(), c.input("Y")); }},
    {"dot",
     [](const Call& c) {
       return reduce(ReduceKind::kSum, c.x() * c.input("Y"), {-1}, !c.program().has_scalars);
     }},
    {"einsum", [](const Call& c) { return einsum(c.text("equation"), c.inputs("Operands")); }},
    {"fc", fully_connected},
    {"inverse", inverse, "Output"},
    {"linear_v2", linear, "out"},
    {"matmul", [](const Call& c) { return transposing_matmul(c, "transpose_X", "transpose_Y"); }},
    {"matmul_v2", [](const Call& c) { return transposing_matmul(c, "trans_x", "trans_y"); }},
    {"mul", flattening_matmul},
    {"mv", [](const Call& c) { return matmul(c.x(), c.input("Vec")); }},
};

}  // namespace

OperatorImporters matrix_importers() { return kMatrices; }

}  // namespace skiff::paddle

// MatMul as a GEMM. The right operand is packed from wherever it lies, so a Transpose of it is
// free.
#include "cpu/gemm/matmul.h"

#include "backend/matmul_shapes.h"
#include "cpu/gemm/gemm.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

void plan_any_matmul(Planner& planner, const Node& last, GemmPlanner plan_gemm) {
  const GemmChain chain(planner, last);
  const Node& node = *chain.gemm;
  const Folding matrices = Folding::matrices(planner.graph.shape(node.output()));
  const Shape left = left_folding(planner.graph, node, matrices).shape;
  const bool shares_right = with_matrix(planner.graph.shape(node.inputs[1]), 1, 1).elements() == 1;
  const Folding folding = shares_right ? join_batch(planner, node, matrices, left) : matrices;
  const Grid input = planner.read(node.inputs[0], folding.of(left));
  const ConvSizes sizes(folding, 1, left.back());
  plan_gemm(planner, chain, {"matmul", sizes, folding, input, matmul_weights(planner, node)});
}

}  // namespace

Folding left_folding(const Graph& graph, const Node& node, const Folding& result) {
  const Shape& left = graph.shape(node.inputs[0]);
  return result.of(with_matrix(result.shape, left[left.rank() - 2], left.back()));
}

WeightSource matmul_weights(Planner& planner, const Node& node) {
  const ValueId id = node.inputs[1];
  const Shape& own = planner.graph.shape(id);
  const Shape batch = with_matrix(own, 1, 1);
  const Grid grid = *fold({{}, {}, own, planner.strides(id)}, Folding::matrices(own));
  const Grid numbers =
      *fold({{}, {}, batch, dense_strides(batch)},
            Folding::matrices(with_matrix(planner.graph.shape(node.output()), 1, 1)));
  const auto layout = MatrixLayout::plain(own[own.rank() - 2], grid.row_stride, grid.column_stride);
  return {id, "matrix", own.back(), layout, grid, numbers};
}

void plan_f32_matmul(Planner& planner, const Node& node) {
  plan_any_matmul(planner, node, plan_f32_gemm);
}

void plan_int8_matmul(Planner& planner, const Node& node) {
  plan_any_matmul(planner, node, plan_int8_gemm);
}

}  // namespace skiff::cpu

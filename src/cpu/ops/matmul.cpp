// MatMul, and attention: softmax(Q K) V, in which the scores never leave a core's cache.
// The right operand is packed from wherever it lies, so a Transpose before it is free.
#include "cpu/ops/matmul.h"

#include "backend/matrices.h"
#include "cpu/ops/epilogue.h"
#include "cpu/ops/ops.h"
#include "cpu/ops/product.h"

namespace skiff::cpu {
namespace {

class RightOperand {
 public:
  RightOperand(Planner& planner, const Node& node)
      : RightOperand(planner, node.inputs[1], RightMatrices(planner, node)) {}

  const PanelShape& shape() const { return matrices_.shape; }
  /// An area of the product, whose rows on the left lie `stride` apart.
  void multiply(const Task& task, const Area& area, const float* left, int64_t stride,
                const Destination& to) const {
    matrices_.multiply(task, numbers_.offset(area.batch), {left, stride, shape().depth},
                       area.rows.count, area.columns, to);
  }

 private:
  RightOperand(Planner& planner, ValueId id, const RightMatrices& own)
      : matrices_(planner, id, "matrix",
                  {planner.kernels(), own.depth, planner.graph.shape(id).back(), own.depth},
                  {{own.depth}, {own.grid.row_stride}, own.grid.column_stride}, own.grid),
        numbers_(own.numbers) {}

  PackedMatrices matrices_;
  Grid numbers_;
};

}  // namespace

Folding left_folding(const Graph& graph, const Node& node, const Folding& result) {
  const Shape& left = graph.shape(node.inputs[0]);
  return result.of(with_matrix(result.shape, left[left.rank() - 2], left.back()));
}

Folding fold_matrices(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const Folding matrices = Folding::matrices(graph.shape(node.output()));
  Folding joined = matrices;
  joined.first_row_axis = 0;
  const bool joins = with_matrix(graph.shape(node.inputs[1]), 1, 1).elements() == 1 &&
                     planner.folds(node.inputs[0], left_folding(graph, node, joined)) &&
                     Epilogue::folds(planner, node, joined);
  return joins ? joined : matrices;
}

RightMatrices::RightMatrices(Planner& planner, const Node& node) {
  const Shape& own = planner.graph.shape(node.inputs[1]);
  const Shape batch = with_matrix(own, 1, 1);
  depth = own[own.rank() - 2];
  grid = *fold({{}, {}, own, planner.strides(node.inputs[1])}, Folding::matrices(own));
  numbers = *fold({{}, {}, batch, dense_strides(batch)},
                  Folding::matrices(with_matrix(planner.graph.shape(node.output()), 1, 1)));
}

void plan_matmul(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const Folding folding = fold_matrices(planner, node);
  const Grid left = planner.read(node.inputs[0], left_folding(graph, node, folding));
  const RightOperand right(planner, node);
  const Tiling tiling = tile_product(planner, right.shape(), folding.batches(), folding.rows());

  auto body = [=, output = Output(planner, node, folding)](const Task& task) {
    const Area area = tiling.area(task.index);
    right.multiply(task, area, left.at(task, area.batch, area.rows.first), left.row_stride,
                   output.destination(task, area));
    output.finish(task, area);
  };
  planner.add({"matmul", tiling.tasks(), 0, true, std::move(body)});
}

Nodes match_attention(const Region& region, const Node& node) {
  const Node* softmax = region.private_producer(node.inputs[0]);
  if (softmax == nullptr || !softmax->is<op::Softmax>()) return {};
  const Node* scores = region.private_producer(softmax->inputs[0]);
  if (scores == nullptr || !scores->is<op::MatMul>() || integers_of(scores->op) != nullptr)
    return {};
  const Shape& shape = region.graph.shape(scores->output());
  const auto [axis, log] = *softmax->as<op::Softmax>();
  const bool same_batch =
      with_matrix(shape, 1, 1) == with_matrix(region.graph.shape(node.output()), 1, 1);
  return axis == shape.rank() - 1 && !log && same_batch ? Nodes{softmax, scores} : Nodes{};
}

void plan_attention(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const Node& scoring = *match_attention(planner, node).back();
  const Folding scores = Folding::matrices(graph.shape(scoring.output()));
  const Grid queries = planner.read(scoring.inputs[0], left_folding(graph, scoring, scores));
  const RightOperand keys(planner, scoring);
  const RightOperand values(planner, node);
  const Kernels* kernels = &planner.kernels();

  const int64_t stride = round_up(scores.columns(), kMaxLanes);
  constexpr int64_t kQueries = 48;
  Tiling tiling{scores.batches(), {scores.rows(), keys.shape().tile_rows()}};
  tiling.rows.refine(ceil_div(scores.rows(), kQueries));
  tiling.refine(planner.tasks_for(2 * keys.shape().cycles(scores.batches() * scores.rows())));

  auto body = [=, masking = Epilogue(planner, scoring, scores),
               output =
                   Output(planner, node, scores.of(graph.shape(node.output())))](const Task& task) {
    Area area = tiling.area(task.index);
    const int64_t rows = area.rows.count;
    float* block = task.scratch;
    area.columns = {0, keys.shape().columns};
    keys.multiply(task, area, queries.at(task, area.batch, area.rows.first), queries.row_stride,
                  masking.destination(task, area, block, stride));
    masking.finish(task, area, block, stride);
    kernels->row.softmax_rows(block, stride, false, {block, stride, rows, area.columns.count});

    area.columns = {0, values.shape().columns};
    values.multiply(task, area, block, stride, output.destination(task, area));
    output.finish(task, area);
  };
  planner.add({"attention", tiling.tasks(), (kQueries + 2 * tiling.rows.unit) * stride, true,
               std::move(body)});
}

}  // namespace skiff::cpu

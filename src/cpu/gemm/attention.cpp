// Attention: softmax(Q K) V, in which the scores never leave a core's cache.
#include "cpu/gemm/f32_output.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/gemm/matmul.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {

void plan_attention(Planner& planner, const Node& composite) {
  const Graph& graph = planner.graph;
  const Node& scoring = parts_of(composite).front();
  const Node& mixing = parts_of(composite).back();
  const Folding scores = Folding::matrices(graph.shape(scoring.output()));
  const Grid queries = planner.read(scoring.inputs[0], left_folding(graph, scoring, scores));
  const F32Weights keys(planner, matmul_weights(planner, scoring));
  const F32Weights values(planner, matmul_weights(planner, mixing));
  const F32Kernels* kernels = &planner.kernels();

  const int64_t stride = round_up(scores.columns(), kMaxLanes);
  constexpr int64_t kQueries = 48;
  Tiling tiling{scores.batches(), {scores.rows(), keys.shape.tile_rows()}};
  tiling.rows.refine(ceil_div(scores.rows(), kQueries));
  tiling.refine(planner.tasks_for(2 * keys.shape.cycles(scores.batches() * scores.rows())));
  const auto scratch = planner.scratch<float>(tiling.rows.most() * stride);

  auto body = [=, masking = Epilogue(planner, scoring, scores),
               output = F32Output(planner, mixing, scores.of(graph.shape(mixing.output())))](
                  const Task& task) {
    Area area = tiling.area(task.index);
    const int64_t rows = area.rows.count;
    float* block = task.at(scratch);
    area.columns = {0, keys.shape.columns};
    const GemmLhs left{queries.at(task, area.batch, area.rows.first), queries.row_stride,
                       keys.shape.depth};
    keys.multiply(task, keys.numbers.offset(area.batch), left, rows, area.columns,
                  masking.destination(task, area, block, stride));
    masking.finish(task, area, block, stride);
    kernels->row.softmax_rows(block, stride, false, {block, stride, rows, area.columns.count});

    area.columns = {0, values.shape.columns};
    values.multiply(task, values.numbers.offset(area.batch), {block, stride, values.shape.depth},
                    rows, area.columns, output.destination(task, area));
    output.finish(task, area);
  };
  planner.add({"attention", tiling.tasks(), true, std::move(body)});
}

}  // namespace skiff::cpu

// The GEMM method for float tensors, with weights of 32 or 16 bits. The input is read in place, and
// the micro-kernel writes the result itself.
#include "cpu/conv/indirection.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/gemm/gemm.h"

namespace skiff::cpu {
namespace {

struct F32Gemm {
  using Element = float;
  static constexpr int64_t kColumns = kUnblocked;

  F32Gemm(Planner& planner, const Node& node, const GemmProblem& problem)
      : sizes(problem.sizes),
        input(problem.input),
        weights(planner, problem.weights),
        tiling(tile_gemm(planner, weights.shape, sizes.images * sizes.groups, sizes.pixels())),
        output(planner, node, problem.folding) {
    if (sizes.is_pointwise()) return;
    zeros = planner.zeros<float>(sizes.inputs);
    table = planner.scratch<const float*>(sizes.taps() * tiling.rows.most());
  }

  GemmLhs lhs(const Task& task, const Area& area) const {
    if (sizes.is_pointwise()) return {input.at(task, area), input.row_stride, sizes.inputs};
    return point_at_windows(sizes, area.rows, input.at(task, area.batch, 0, area.columns.first),
                            input.row_stride, task.at(zeros), task.at(table));
  }

  void multiply(const Task& task, const GemmLhs& rows, int64_t matrix, Range block,
                const Area& area) const {
    weights.multiply(task, matrix, rows, area.rows.count, block, output.destination(task, area));
    output.finish(task, area);
  }

  ConvSizes sizes;
  Grid input;
  F32Weights weights;
  Tiling tiling;
  F32Output output;
  Address zeros;
  Scratch<const float*> table;
};

}  // namespace

void plan_f32_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem) {
  add_gemm(planner, problem, F32Gemm(planner, *chain.gemm, problem));
}

}  // namespace skiff::cpu

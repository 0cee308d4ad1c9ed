// The driver of every Conv and MatMul that runs as a GEMM, in any element type. Rows are output
// pixels, and a MatMul is a 1 x 1 convolution of images with one row.
#pragma once

#include "cpu/conv/geometry.h"
#include "cpu/gemm/int8_output.h"
#include "cpu/gemm/weights.h"

namespace skiff::cpu {

struct GemmProblem {
  const char* kernel;  ///< for profiles
  ConvSizes sizes;
  Folding folding;  ///< of the result
  Grid input;
  WeightSource weights;
};

/// A result's folding with its whole batch as one tall matrix, if no operand needs a copy for that.
/// Small matrices then share a pass over the weights.
inline Folding join_batch(Planner& planner, const Node& node, const Folding& result,
                          const Shape& left) {
  const Folding joined{result.shape, result.order, 0, result.first_column_axis};
  const auto folds = [&](ValueId id) { return planner.folds(id, joined); };
  const bool joins = planner.folds(node.inputs[0], joined.of(left)) &&
                     std::all_of(node.inputs.begin() + op::kBiasSlot + 1, node.inputs.end(), folds);
  return joins ? joined : result;
}

/// A task readies its rows of the left operand once, and takes each block of columns through them.
/// A Method has what differs between types and algorithms:
///
///   Element           the type of the operands
///   kColumns          the most columns in a block
///   tiling            the tasks, with a batch for each group of each image. The rows are in the
///                     method's own unit: pixels, bands of them, or Winograd's tiles
///   lhs(task, input)  readies an area of the input: points at it, packs it or transforms it
///   multiply(task, lhs, matrix, block, output)
///                     computes and finishes an area of the output, from a block of one matrix
template <class Method>
void add_gemm(Planner& planner, const GemmProblem& problem, Method method) {
  const int64_t tasks = method.tiling.tasks();
  auto body = [method = std::move(method), sizes = problem.sizes,
               numbers = problem.weights.numbers](const Task& task) {
    const Area part = method.tiling.area(task.index);
    if (part.rows.count == 0) return;
    const int64_t image = part.batch / sizes.groups;
    const int64_t group = part.batch % sizes.groups;
    const auto lhs = method.lhs(task, {image, part.rows, {group * sizes.inputs, sizes.inputs}});
    for_blocks(part.columns, Method::kColumns, [&](Range block) {
      method.multiply(task, lhs, numbers.offset(image) + group, block,
                      {image, part.rows, {group * sizes.outputs + block.first, block.count}});
    });
  };
  planner.add(
      {problem.kernel, tasks, true, std::move(body), kPrecisionOf<typename Method::Element>});
}

/// Each picks its type's method for any problem.
using GemmPlanner = void (*)(Planner&, const GemmChain&, const GemmProblem&);
void plan_f32_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem);
void plan_int8_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem);

/// Plans the chain and returns true, if skipping zeros pays for it.
bool try_int8_sparse_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem);

}  // namespace skiff::cpu

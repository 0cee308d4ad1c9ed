// The GEMM method for a 1 x 1 convolution in int8 whose input is never negative, as after a ReLU,
// and so has many zeros to skip: see kernels/int8/sparse_gemm.cpp.
#include "cpu/gemm/gemm.h"
#include "cpu/movement/copy.h"

namespace skiff::cpu {
namespace {

/// Their sums stay in L1 beside one list's share of the weights.
constexpr int64_t kSparseRows = 64;
/// With fewer of either, the lists cost more than they saved on a Zen 1.
constexpr int64_t kFewestSparseColumns = 32;
constexpr int64_t kFewestSparseChannels = 56;

/// For each block of columns, SparseGemmRhs::data.
Address pack_sparse(Planner& planner, ValueId id, const ConvSizes& sizes) {
  const Int8SparseKernels& kernels = planner.int8_kernels().sparse;
  const int64_t depth = sizes.inputs;
  const auto pack = [&](const int8_t* source, int8_t* packed, int64_t block) {
    const int64_t first = block * kBlockColumns;
    const int64_t count = std::min(kBlockColumns, sizes.outputs - first);
    const int64_t width = round_up(count, Int8SparseKernels::kColumns);
    int8_t* weights = packed + first * depth;
    if (count < width) std::fill_n(weights, width * depth, 0);
    transpose(source + first * depth, depth, count, depth, weights, width);
    kernels.arrange(weights, width * depth);
  };
  return planner.pack<int8_t, int8_t>(id, "cpu int8 sparse",
                                      round_up(sizes.outputs, Int8SparseKernels::kColumns) * depth,
                                      ceil_div(sizes.outputs, kBlockColumns), pack);
}

Tiling tile_sparse(const Planner& planner, const ConvSizes& sizes, int64_t weight_bytes) {
  Tiling tiling{sizes.images, {sizes.pixels()}, {sizes.outputs, kBlockColumns}};
  tiling.rows.refine(ceil_div(sizes.pixels(), kSparseRows));
  // About 20 weights in a cycle, where half of the input is zero.
  share_gemm(planner, tiling, (sizes.pixels() + 4) * weight_bytes / 20, weight_bytes);
  return tiling;
}

struct Int8SparseGemm {
  using Element = int8_t;
  static constexpr int64_t kColumns = kBlockColumns;

  Int8SparseGemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem)
      : kernels(&planner.int8_kernels().sparse),
        depth(problem.sizes.inputs),
        weight_bytes(round_up(problem.sizes.outputs, Int8SparseKernels::kColumns) * depth),
        tiling(tile_sparse(planner, problem.sizes, weight_bytes)),
        input(problem.input),
        weights(pack_sparse(planner, problem.weights.id, problem.sizes)),
        values(planner.scratch<uint8_t>(SparseGemmLhs::room(tiling.rows.most(), depth))),
        places(planner.scratch<uint8_t>(SparseGemmLhs::room(tiling.rows.most(), depth))),
        ends(planner.scratch<int32_t>(tiling.rows.most() *
                                      ceil_div(depth, Int8SparseKernels::kDepth))),
        sums(planner.scratch<int32_t>(tiling.rows.most() * kColumns)),
        output(planner, chain, problem.folding, tiling.rows.most() * kColumns) {}

  SparseGemmLhs lhs(const Task& task, const Area& area) const {
    const SparseGemmLhs lists{task.at(values), task.at(places), task.at(ends)};
    kernels->list({input.at<int8_t>(task, area), input.row_stride, area.rows.count, depth}, lists);
    return lists;
  }

  void multiply(const Task& task, const SparseGemmLhs& lists, int64_t /*matrix*/, Range block,
                const Area& area) const {
    const int64_t stride = round_up(block.count, Int8SparseKernels::kColumns);
    const int64_t start = block.first * depth;
    kernels->multiply(lists,
                      {task.at<int8_t>(weights) + start, depth, weight_bytes - start,
                       output.bias(task, block.first)},
                      {task.at(sums), stride, area.rows.count, block.count});
    output.finish(task, area, task.at(sums), stride);
  }

  const Int8SparseKernels* kernels;
  int64_t depth;
  int64_t weight_bytes;
  Tiling tiling;
  Grid input;
  Address weights;
  Scratch<uint8_t> values;
  Scratch<uint8_t> places;
  Scratch<int32_t> ends;
  Scratch<int32_t> sums;
  Int8Output output;
};

}  // namespace

bool try_int8_sparse_gemm(Planner& planner, const GemmChain& chain, const GemmProblem& problem) {
  const ConvSizes& sizes = problem.sizes;
  if (planner.int8_kernels().sparse.multiply == nullptr || !chain.gemm->is<op::Conv>() ||
      !sizes.is_pointwise() || sizes.groups > 1 || chain.math().zero != INT8_MIN ||
      chain.math().second_zero != 0 || !planner.graph.is_constant(problem.weights.id) ||
      sizes.outputs < kFewestSparseColumns || sizes.inputs < kFewestSparseChannels ||
      SparseGemmLhs::room(kSparseRows, sizes.inputs) > INT32_MAX) {
    return false;
  }
  add_gemm(planner, {"conv_sparse", sizes}, Int8SparseGemm(planner, chain, problem));
  return true;
}

}  // namespace skiff::cpu

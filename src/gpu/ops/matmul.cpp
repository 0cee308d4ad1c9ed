// MatMul as a GEMM: its rows are the pixels, and its batches the groups.
#include "backend/matmul_shapes.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"

namespace skiff::gpu {

bool fuses_into_matmul(GpuLowering& lowering, const Node& map) {
  const Node* reader = lowering.sole_reader(map.output());
  const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
  return !lowering.target.family().few_programs && reader != nullptr && reader->is<op::MatMul>() &&
         reader->inputs[0] == map.output() && lowering.in_half(map) == lowering.in_half(*reader) &&
         map.inputs.size() == 1 && terms.size() == 3 && terms[2].fn == Fn::kMul &&
         !lowering.view(map.inputs[0]).storage->is_image() &&
         with_matrix(lowering.graph.shape(map.output()), 1, 1) ==
             with_matrix(lowering.graph.shape(reader->output()), 1, 1);
}

void lower_matmul(GpuLowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph;
  const Shape& shape = graph.shape(node.output());
  const int last = shape.rank() - 1;
  const int64_t m = shape[last - 1];
  const int64_t n = shape[last];
  const int64_t k = graph.shape(node.inputs[0]).back();
  const int64_t batches = shape.elements() / (m * n);
  // With one constant matrix for all batches, they are just more rows.
  const bool dense =
      has_constant_weights(graph, node) && graph.shape(node.inputs[1]).elements() == k * n;
  const Axes axes = dense ? Axes{{}, {}, axes_between(0, last), last}
                          : Axes{axes_between(0, last - 1), {}, {last - 1}, last};
  const auto see = [&](const GpuView& view) { return access(view, axes); };

  const Node* scaling = lowering.deferred(node.inputs[0]);
  const GpuView input = lowering.view((scaling != nullptr ? *scaling : node).inputs[0]);
  ImplicitGemm gemm{.size = {dense ? 1 : batches, dense ? batches * m : m, k, n},
                    .input = see(input.broadcast(with_matrix(shape, m, k))),
                    .output = see(lowering.place(node.output(), {last, false})),
                    .epilogue = function_of(lowering, node, see)};
  if (scaling != nullptr) gemm.gate = function_of(lowering, *scaling, see);
  if (dense) {
    return add_gemm(lowering, node, std::move(gemm),
                    GemmWeights{.weights = graph.constant(node.inputs[1]),
                                .bias = bias_of(graph, node),
                                .outputs = {n, 1},
                                .inputs = {k, n}},
                    scaling);
  }
  std::optional<Accessor> bias;
  if (node.has(op::kBiasSlot))
    bias = access(lowering.view(node.inputs[op::kBiasSlot]), {.lanes = 0});
  add_gemm(lowering, node, std::move(gemm),
           see(lowering.view(node.inputs[1]).broadcast(with_matrix(shape, k, n))), bias, scaling);
}

}  // namespace skiff::gpu

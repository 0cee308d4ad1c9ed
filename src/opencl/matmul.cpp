// MatMul as a product: its rows are the pixels, and its batches the groups.
#include "opencl/kernel_table.h"
#include "opencl/product.h"

namespace skiff::opencl {
namespace {

/// `shape` with its last two sizes replaced.
Shape with_matrix(Shape shape, int64_t rows, int64_t columns) {
  shape[shape.rank() - 2] = rows;
  shape[shape.rank() - 1] = columns;
  return shape;
}

}  // namespace

void lower_matmul(Lowering& lowering, const Node& node) {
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
  const auto see = [&](const View& view) { return access(view, axes); };

  Product product{.size = {dense ? 1 : batches, dense ? batches * m : m, k, n},
                  .input = see(lowering.view(node.inputs[0]).broadcast(with_matrix(shape, m, k))),
                  .output = see(lowering.place(node.output(), {last, false})),
                  .epilogue = function_of(lowering, node, see)};
  if (dense) {
    return add_product(lowering, node, std::move(product),
                       Filter{.weights = graph.constant(node.inputs[1]),
                              .bias = bias_of(graph, node),
                              .outputs = {n, 1},
                              .inputs = {k, n}});
  }
  std::optional<Access> bias;
  if (node.has(op::kBiasSlot))
    bias = access(lowering.view(node.inputs[op::kBiasSlot]), {.lanes = 0});
  add_product(lowering, node, std::move(product),
              see(lowering.view(node.inputs[1]).broadcast(with_matrix(shape, k, n))), bias);
}

}  // namespace skiff::opencl

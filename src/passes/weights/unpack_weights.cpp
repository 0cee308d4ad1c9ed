// Packed layers as plainer ones: for the devices and the tools that know only those, and for a
// caller who asks for floats.
#include <map>

#include "base/error.h"
#include "builder/quantization.h"
#include "builder/shaping.h"
#include "ir/nested.h"
#include "ir/packing.h"
#include "passes/passes.h"
#include "passes/weights/weights.h"

namespace skiff::passes {
namespace {

bool has_matrix(const Graph& whole, bool (*test)(const PackedMatrix&)) {
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const PackedMatrix* matrix = packed_matrix_of(node.op);
      found = found || (matrix != nullptr && test(*matrix));
    }
  });
  return found;
}

/// Layers that share their packed weights share their floats too.
class WeightUnpacker {
 public:
  Vars operator()(const Node& node, Vars in) {
    Builder& b = in[0].builder();
    const auto* product = node.as<op::PackedMatMul>();
    if (product == nullptr) return {take(floats(node, in[0]), in[1], 0)};
    if (product->rounding == op::PackedMatMul::Rounding::kTensor) in[0] = round_dynamically(in[0]);
    in[1] = floats(node, in[1]);
    return b.add_multi(unpacked_op(*product), in);
  }

 private:
  struct Entry {
    PackedMatrix matrix;
    Shape kernel;
    Tensor floats;
  };

  Var floats(const Node& node, Var weights) {
    const Tensor packed = weights.constant();
    if (!packed) unsupported("packed weights must be constants");
    const auto* product = node.as<op::PackedMatMul>();
    const PackedMatrix& matrix = *packed_matrix_of(node.op);
    const Shape kernel = product != nullptr ? product->window.kernel : Shape();
    Entry& entry = known_[{packed.data(), product != nullptr}];
    if (entry.matrix != matrix || entry.kernel != kernel) {
      entry = {matrix, kernel,
               product != nullptr ? skiff::unpack_weights(*product, packed)
                                  : unpack_table(matrix, packed)};
    }
    return weights.builder().constant(entry.floats);
  }

  std::map<std::pair<const void*, bool>, Entry> known_;
};

/// The node on its own codes, if they can stay, with any dynamic rounding spelt out before it.
std::optional<Vars> on_packed_codes(const Node& node, Vars in) {
  const PackedMatrix& matrix = *packed_matrix_of(node.op);
  Op op = node.op;
  auto* product = std::get_if<op::PackedMatMul>(&op);
  // A GPU takes its inputs four at a time, and these must share a block.
  if (!matrix.has_codes() || (matrix.block % 4 != 0 && matrix.block != matrix.depth) ||
      (product != nullptr && product->window.rank() > 0)) {
    return std::nullopt;
  }
  if (product != nullptr) {
    if (product->rounding == op::PackedMatMul::Rounding::kTensor) in[0] = round_dynamically(in[0]);
    product->rounding = op::PackedMatMul::Rounding::kNone;
  }
  return in[0].builder().add_multi(op, in);
}

void unpack_matrices(Graph& graph, bool keeps_codes) {
  if (!has_packed_weights(graph)) return;
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  WeightUnpacker unpack;
  const auto rewrite = [&](const Node& node, const Vars& in) -> std::optional<Vars> {
    if (packed_matrix_of(node.op) == nullptr) return std::nullopt;
    const std::optional<Vars> kept = keeps_codes ? on_packed_codes(node, in) : std::nullopt;
    return kept ? *kept : unpack(node, in);
  };
  graph = b.finish(b.replay(graph, inputs, rewrite));
}

}  // namespace

void unpack_weights(Graph& graph) { unpack_matrices(graph, false); }

void unpack_all_but_codes(Graph& graph) { unpack_matrices(graph, true); }

void keep_inputs_exact(Graph& graph) {
  using ProductRounding = op::PackedMatMul::Rounding;
  for (Node& node : graph.nodes) {
    auto* product = std::get_if<op::PackedMatMul>(&node.op);
    if (product != nullptr && product->rounding == ProductRounding::kBlocks) {
      product->rounding = ProductRounding::kNone;
    }
    change_subgraphs(node, keep_inputs_exact);
  }
}

bool has_packed_weights(const Graph& graph) {
  return has_matrix(graph, [](const PackedMatrix& /*matrix*/) { return true; });
}

bool has_packed_codes(const Graph& graph) {
  return has_matrix(graph, [](const PackedMatrix& matrix) { return matrix.has_codes(); });
}

}  // namespace skiff::passes

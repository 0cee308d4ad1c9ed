// Packed weights as plain ones, for the devices and the tools that know only those.
#include <map>

#include "base/error.h"
#include "builder/quantization.h"
#include "builder/shaping.h"
#include "ir/nested.h"
#include "ir/packing.h"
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

void unpack_where(Graph& graph, bool (*test)(const PackedMatrix&)) {
  if (!has_matrix(graph, test)) return;
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  WeightUnpacker unpack;
  graph = b.finish(b.replay(graph, inputs, [&](const Node& node, const Vars& in) {
    const PackedMatrix* matrix = packed_matrix_of(node.op);
    return matrix != nullptr && test(*matrix) ? std::optional(unpack(node, in)) : std::nullopt;
  }));
}

bool is_any_matrix(const PackedMatrix& /*matrix*/) { return true; }

}  // namespace

void unpack_weights(Graph& graph) { unpack_where(graph, is_any_matrix); }

void unpack_float_weights(Graph& graph) {
  unpack_where(graph, [](const PackedMatrix& matrix) { return !matrix.has_codes(); });
}

bool has_packed_weights(const Graph& graph) { return has_matrix(graph, is_any_matrix); }

bool has_packed_codes(const Graph& graph) {
  return has_matrix(graph, [](const PackedMatrix& matrix) { return matrix.has_codes(); });
}

}  // namespace skiff::passes

#include "ir/cost.h"

#include "base/builtins.h"

namespace skiff {

int64_t count_macs(const Graph& graph, const Node& node) {
  int64_t macs = 0;
  for (const Node& part : parts_of(node)) {
    macs += std::min(count_macs(graph, part, graph.shape(part.output())), INT64_MAX - macs);
  }
  return macs;
}

int64_t count_macs(const Graph& graph, const Node& node, const Shape& output) {
  const auto elements = [&](size_t slot) { return graph.shape(node.inputs[slot]).elements(); };
  const auto per_filter = [&] {
    const Shape& weights = graph.shape(node.inputs[1]);
    return weights.slice(1, weights.rank()).elements();
  };
  const auto product = [](int64_t a, int64_t b) {
    int64_t result = 0;
    return multiply_overflows(a, b, result) ? INT64_MAX : result;
  };
  const int64_t outputs = output.elements();
  if (node.is<op::Conv>()) return product(outputs, per_filter());
  if (node.is<op::ConvTranspose>()) return product(elements(0), per_filter());
  if (node.is<op::MatMul>()) return product(outputs, graph.shape(node.inputs[0]).back());
  if (const auto* packed = node.as<op::PackedMatMul>())
    return product(outputs, packed->matrix.depth);
  if (node.is<op::Attention>()) {
    return product(outputs + elements(0), graph.shape(node.inputs[1])[2]);
  }
  if (node.is<op::Rnn>()) {
    return product(graph.shape(node.inputs[0]).slice(0, 2).elements(), elements(1) + elements(2));
  }
  return 0;
}

int64_t count_bytes(const Graph& graph, const Node& node) {
  int64_t bytes = 0;
  for (const ValueId id : node.outputs) bytes += graph.type(id).bytes();
  // These read no more of their input than they write.
  if (node.is<op::Slice>() || node.is<op::Gather>() || node.is<op::PackedGather>())
    return 2 * bytes;
  for (const ValueId id : node.inputs) {
    if (id != kNone) bytes += graph.type(id).bytes();
  }
  return bytes;
}

}  // namespace skiff

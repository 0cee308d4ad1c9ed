// PyTorch's x.view(batch, tokens, 12, 64) is exported as six nodes that work out the shape, and
// those are more than half of a transformer's. Each new input shape would have to fold them again.
#include <optional>

#include "ir/geometry.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

struct AxisOf {
  ValueId value;
  int64_t axis;

  bool operator==(const AxisOf&) const = default;
};

class SizeTracer {
 public:
  explicit SizeTracer(const Graph& graph) : graph_(graph), uses_(graph) {}

  const Node* producer(ValueId id) const {
    return uses_.producer[id] < 0 ? nullptr : &graph_.nodes[uses_.producer[id]];
  }

  /// The axis whose size a single integer is.
  std::optional<AxisOf> measured_by(ValueId id) const {
    const Node* node = producer(id);
    if (node != nullptr && node->is<op::Reshape>()) node = producer(node->inputs[0]);
    if (node == nullptr || !node->is<op::Gather>() || !graph_.is_constant(node->inputs[1]) ||
        graph_.shape(node->inputs[1]).elements() != 1) {
      return std::nullopt;
    }
    const Node* shape = producer(node->inputs[0]);
    if (shape == nullptr || !shape->is<op::ShapeOf>()) return std::nullopt;
    const int rank = rank_of(shape->inputs[0]);
    const int64_t axis = constant_list(graph_, node->inputs[1])[0];
    if (axis < -rank || axis >= rank) return std::nullopt;
    return AxisOf{shape->inputs[0], axis < 0 ? axis + rank : axis};
  }

  /// An earlier axis that surely has the same size. Two axes with one origin are equal.
  AxisOf origin(AxisOf of) const {
    constexpr int kFarthest = 64;
    for (int step = 0; step < kFarthest; ++step) {
      const Node* node = producer(of.value);
      const std::optional<AxisOf> earlier = node != nullptr ? before(*node, of.axis) : std::nullopt;
      if (!earlier) break;
      of = *earlier;
    }
    return of;
  }

  /// 0 if it is unknown.
  int rank_of(ValueId id) const { return graph_.shape(id).rank(); }

 private:
  std::optional<AxisOf> before(const Node& node, int64_t axis) const {
    if (!node.has(0)) return std::nullopt;
    const ValueId x = node.inputs[0];
    const int rank = rank_of(node.output());
    if (node.is<op::Map>()) return only_wide_operand(node, axis - rank);
    if (node.is<op::Reshape>()) {
      const bool copies = node.as<op::Reshape>()->kind == op::Reshape::Kind::kShape &&
                          graph_.is_constant(node.inputs[1]) && axis < rank_of(x) &&
                          constant_list(graph_, node.inputs[1])[axis] == 0;
      return copies ? std::optional(AxisOf{x, axis}) : std::nullopt;
    }
    if (rank_of(x) != rank) return std::nullopt;
    if (const auto* transpose = node.as<op::Transpose>()) {
      if (transpose->permutation.rank() == 0) return AxisOf{x, rank - 1 - axis};
      return AxisOf{x, (transpose->permutation[axis] + rank) % rank};
    }
    const auto* packed = node.as<op::PackedMatMul>();
    const bool keeps_rows = (packed != nullptr && packed->window.rank() == 0) ||
                            node.is<op::Attention>() ||
                            (node.is<op::MatMul>() && rank_of(node.inputs[1]) == 2);
    const bool keeps_all = node.is<op::Norm>() || node.is<op::Softmax>() || is_quantization(node);
    return keeps_all || (keeps_rows && axis < rank - 1) ? std::optional(AxisOf{x, axis})
                                                        : std::nullopt;
  }

  /// The one operand of a Map that does not broadcast along an axis, which counts from the end.
  std::optional<AxisOf> only_wide_operand(const Node& map, int64_t axis) const {
    std::optional<AxisOf> wide;
    for (const ValueId id : map.inputs) {
      const int64_t own = rank_of(id) + axis;
      if (own < 0 || graph_.shape(id)[own] == 1) continue;
      if (wide) return std::nullopt;
      wide = AxisOf{id, own};
    }
    return wide;
  }

  const Graph& graph_;
  const Uses uses_;
};

std::optional<Shape> constant_target(const Graph& graph, const SizeTracer& tracer,
                                     const Node& reshape) {
  const op::Reshape::Kind kind = reshape.as<op::Reshape>()->kind;
  if (kind != op::Reshape::Kind::kShape && kind != op::Reshape::Kind::kExact) return std::nullopt;
  const Node* list = tracer.producer(reshape.inputs[1]);
  if (list == nullptr || !list->is<op::Concat>()) return std::nullopt;
  const ValueId x = reshape.inputs[0];
  Shape target;
  for (const ValueId piece : list->inputs) {
    if (graph.is_constant(piece)) {
      for (const int64_t size : constant_list(graph, piece)) {
        if (size == 0 && kind == op::Reshape::Kind::kExact) return std::nullopt;
        target.push_back(size);
      }
      continue;
    }
    const std::optional<AxisOf> measured = tracer.measured_by(piece);
    if (!measured || target.rank() >= tracer.rank_of(x) ||
        tracer.origin(*measured) != tracer.origin({x, target.rank()})) {
      return std::nullopt;
    }
    target.push_back(0);
  }
  return target;
}

}  // namespace

void keep_own_sizes(Graph& graph) {
  const SizeTracer tracer(graph);
  for (Node& node : graph.nodes) {
    if (!node.is<op::Reshape>()) continue;
    const std::optional<Shape> target = constant_target(graph, tracer, node);
    if (!target) continue;
    const std::span sizes(target->begin(), target->end());
    node.op = op::Reshape{op::Reshape::Kind::kShape};
    node.inputs[1] = graph.add_constant(Tensor::copy_of({target->rank()}, sizes));
  }
}

}  // namespace skiff::passes

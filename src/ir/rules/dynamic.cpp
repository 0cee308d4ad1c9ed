// Shape rules of the operators that the runtime runs itself.
#include "ir/custom.h"
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

/// What is known of a value that is either `a` or `b`.
Type either(const Type& a, const Type& b) {
  require(a.dtype == b.dtype, "one path gives {} where the other gives {}", a, b);
  if (!a.ranked || !b.ranked || a.shape.rank() != b.shape.rank()) return Type::unranked(a.dtype);
  Type result = a;
  for (int axis = 0; axis < a.shape.rank(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) result.shape[axis] = kFree;
  }
  return result;
}

/// Checks that the operands from `first` on line up with the same inputs of `graph`.
void check_arguments(const Operands& in, size_t first, const Graph& graph, size_t first_input) {
  require(graph.inputs.size() + first == in.count() + first_input,
          "a sub-graph with {} inputs does not suit {} operands", graph.inputs.size(), in.count());
  for (size_t slot = first; slot < in.count(); ++slot) {
    const DType expected = graph.dtype(graph.inputs[slot - first + first_input]);
    require(in[slot].dtype == expected, "a sub-graph expects {}, found {}", expected, in[slot]);
  }
}

}  // namespace

Types infer(const op::NonZero& /*non_zero*/, const Operands& in) {
  return {{DType::kInt64, {in[0].ranked ? in[0].shape.rank() : kFree, kFree}}};
}

Types infer(const op::Nms& /*nms*/, const Operands& in) {
  in.expect_float(0);
  in.expect(0, in[0].dtype, {kFree, kFree, 4}, "boxes");
  const Shape boxes = in.shape(0, 3, "boxes");
  in.expect(1, in[0].dtype, {boxes[0], kFree, boxes[1]}, "scores");
  for (size_t slot = 2; slot < 5; ++slot) in.expect_single(slot, "a limit or threshold");
  return {{DType::kInt64, {kFree, 3}}, {in[1].dtype, {kFree}}};
}

Types infer(const op::Random& /*random*/, const Operands& in) {
  in.expect_integer(0, "sizes");
  in.expect(1, DType::kInt64, {}, "a key");
  if (!in.decided()) return {free_type(DType::kFloat32, in.length(0))};
  const Shape shape = constant_list(in.graph, in.node.inputs[0]);
  for (const int64_t size : shape) require(size >= 0, "a size cannot be {}", size);
  return {{DType::kFloat32, shape}};
}

Types infer(const op::Custom& custom, const Operands& in) {
  const std::vector<DType>& inputs = custom.node->input_types;
  require(in.count() == std::max<size_t>(inputs.size(), 1), "expected {} operands, found {}",
          inputs.size(), in.count());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!in.has(slot)) continue;
    require(in[slot].dtype == type_in_graph(inputs[slot]), "expected {}, found {}", inputs[slot],
            in[slot]);
  }
  Types outputs = custom.node->output_types;
  for (Type& type : outputs) type.dtype = type_in_graph(type.dtype);
  return outputs;
}

Types infer(const op::If& branch, const Operands& in) {
  const Graph& a = *branch.then_branch;
  const Graph& b = *branch.else_branch;
  in.expect_single(0, "the condition");
  check_arguments(in, 1, a, 0);
  check_arguments(in, 1, b, 0);
  require(a.outputs.size() == b.outputs.size(), "the branches give {} and {} results",
          a.outputs.size(), b.outputs.size());
  Types outputs;
  for (size_t i = 0; i < a.outputs.size(); ++i) {
    outputs.push_back(either(a.type(a.outputs[i]), b.type(b.outputs[i])));
  }
  return outputs;
}

Types infer(const op::Loop& loop, const Operands& in) {
  const Graph& body = *loop.body;
  in.expect_single(0, "the trip count");
  in.expect_single(1, "the condition");
  check_arguments(in, 2, body, 2);
  require(body.outputs.size() > loop.carried && in.count() >= 2 + loop.carried,
          "the body does not give its condition and {} carried values", loop.carried);
  require(loop.joined < body.outputs.size() - loop.carried, "the body has not {} values to join",
          loop.joined);
  Types outputs;
  for (size_t i = 1; i < body.outputs.size(); ++i) {
    const Type& type = body.type(body.outputs[i]);
    if (i <= loop.carried) {
      outputs.push_back(either(in[i + 1], type));
      continue;
    }
    Type stacked = type;
    if (type.ranked && i + loop.joined >= body.outputs.size()) {
      require(type.shape.rank() > 0, "values of rank 0 cannot be joined");
      stacked.shape[0] = kFree;
    } else if (type.ranked) {
      stacked.shape = {kFree};
      for (const int64_t size : type.shape) stacked.shape.push_back(size);
    }
    outputs.push_back(stacked);
  }
  return outputs;
}

}  // namespace skiff::rules

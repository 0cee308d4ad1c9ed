#include "ir/shape_rules.h"

#include "base/components.h"
#include "ir/rules/rules.h"

namespace skiff {
namespace {

/// Without an importer, a graph has these only if `skiff tailor` has listed them. The passes may
/// compose any other.
constexpr std::string_view kOnlyIfListed =
    "ConvTranspose,Pool,Resize,GridSample,TopK,NonZero,Nms,RoiAlign,Rnn,If,Loop,Attention,"
    "UpdateCache,Random,PackedMatMul,PackedGather,BitCast,Custom,";

template <class T>
constexpr bool may_meet_operator() {
  if (std::is_same_v<T, op::DequantizeBlocks>) return has_component("onnx");
  const std::string_view name = kOps[kOpIndex<T>].name;
  return kHasImporter || has_operator(name) || !lists(kOnlyIfListed, name);
}

/// Nothing computes in a narrow type.
void check_wide_enough(const Node& node, DType dtype) {
  if (!is_narrow(dtype) || info(node.op).kind == OpInfo::kMovement) return;
  if (node.is<op::BitCast>() || node.is<op::If>() || node.is<op::Loop>()) return;
  unsupported("it cannot compute in {}: cast that to a wider type", dtype);
}

}  // namespace

std::vector<Type> infer_types(const Graph& graph, const Node& node) {
  const OpInfo& row = info(node.op);
  require(node.inputs.size() >= row.slots, "expected {} operands, found {}", int{row.slots},
          node.inputs.size());
  for (size_t slot = 0; slot < row.required; ++slot) {
    require(node.has(slot), "operand {} is missing", slot + 1);
  }
  for (const ValueId id : node.inputs) {
    if (id != kNone) check_wide_enough(node, graph.dtype(id));
  }
  const rules::Operands in{graph, node};
  std::vector<Type> types;
  const auto infer = [&]<class T>(const T& op) {
    if constexpr (may_meet_operator<T>()) {
      types = rules::infer(op, in);
    } else {
      unsupported("this build lacks {}: add the model to `skiff tailor`", row.name);
    }
  };
  std::visit(infer, node.op);
  for (const Type& type : types) {
    check_size(type);
    check_wide_enough(node, type.dtype);
  }
  return types;
}

ValueId add_node(Graph& graph, Op op, std::vector<ValueId> operands, std::string name) {
  if (operands.size() < info(op).slots) operands.resize(info(op).slots, kNone);
  Node node{std::move(op), std::move(operands), {}, std::move(name)};
  for (const Type& type : infer_types(graph, node)) node.outputs.push_back(graph.add_value(type));
  const ValueId first = node.outputs.empty() ? kNone : node.output();
  graph.nodes.push_back(std::move(node));
  return first;
}

}  // namespace skiff

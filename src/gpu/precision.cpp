#include "gpu/precision.h"

#include <algorithm>
#include <cmath>

namespace skiff::gpu {
namespace {

bool only_copies(const Node& node) {
  return info(node.op).kind == OpInfo::kMovement || node.is<op::Scatter>();
}

const Expr* expression_of(const Node& node) {
  const auto* map = node.as<op::Map>();
  return map != nullptr ? &map->expr : epilogue_of(node.op);
}

/// A bound of a clamp may be huge too, and does no harm.
bool brings_huge_constant(const Expr& expr) {
  for (const Term& term : expr.terms) {
    if (term.fn != Fn::kAdd && term.fn != Fn::kSub && term.fn != Fn::kMul &&
        term.fn != Fn::kSelect) {
      continue;
    }
    for (int i = 0; i < info(term.fn).arity; ++i) {
      const Term& argument = expr.terms[term.args[i]];
      if (argument.fn == Fn::kConstant && std::isfinite(argument.value) &&
          std::fabs(argument.value) > kLargestHalf) {
        return true;
      }
    }
  }
  return false;
}

/// Whether `test` holds for any operand that the node computes with and that is not a constant.
template <class Test>
bool any_operand(const Graph& graph, const Node& node, const Test& test) {
  return std::any_of(node.inputs.begin(), node.inputs.end(),
                     [&](ValueId id) { return id != kNone && !graph.is_constant(id) && test(id); });
}

void mark_operands(const Node& node, std::vector<bool>& marks) {
  for (const ValueId id : node.inputs) {
    if (id != kNone) marks[id] = true;
  }
}

/// Values that are wide for the sake of their readers.
void mark_backwards(const Graph& graph, const Fp32Layers& fp32_layers, std::vector<bool>& wide) {
  std::vector<bool> position(graph.values.size());
  std::vector<const Node*> backwards = all_parts(graph);
  std::reverse(backwards.begin(), backwards.end());
  for (const Node* node : backwards) {
    const ValueId output = node->output();
    const DType dtype = graph.dtype(output);
    const bool is_map = node->is<op::Map>();
    if (node->is<op::GridSample>() || node->is<op::RoiAlign>()) position[node->inputs[1]] = true;
    const bool makes_integers = is_map && !is_float(dtype) && dtype != DType::kBool;
    if (makes_integers || (position[output] && (is_map || only_copies(*node)))) {
      mark_operands(*node, position);
    }
    if (fp32_layers.contains(node->name) || position[output]) wide[output] = true;
    if (fp32_layers.contains(node->name) || (wide[output] && only_copies(*node))) {
      mark_operands(*node, wide);
    }
  }
}

/// Values that are wide for the sake of where they come from.
void mark_forwards(const Graph& graph, std::vector<bool>& wide) {
  std::vector<bool> exact(graph.values.size());
  std::vector<bool> huge(graph.values.size());
  for (const ValueId id : graph.inputs) wide[id] = true;
  const auto is_rough = [&](ValueId id) {
    return is_float(graph.dtype(id)) ? !exact[id] : size_of(graph.dtype(id)) == 1;
  };
  for (const Node* part : all_parts(graph)) {
    const Node& node = *part;
    const ValueId output = node.output();
    const Expr* expr = expression_of(node);
    const bool copies = only_copies(node);
    const bool passes_on = copies || node.is<op::Map>();
    exact[output] = node.is<op::Reduce>() || node.is<op::Cumulative>() ||
                    (passes_on && !node.is<op::Gather>() && !any_operand(graph, node, is_rough));
    const auto is_huge = [&](ValueId id) {
      return huge[id] && (passes_on || (id != node.inputs[0] && expr != nullptr));
    };
    huge[output] =
        (expr != nullptr && brings_huge_constant(*expr)) || any_operand(graph, node, is_huge);
    const auto is_wide_float = [&](ValueId id) { return wide[id] && is_float(graph.dtype(id)); };
    if (exact[output] || huge[output] || (copies && any_operand(graph, node, is_wide_float))) {
      wide[output] = true;
    }
  }
}

}  // namespace

std::vector<bool> find_wide_values(const Graph& graph, const Fp32Layers& fp32_layers) {
  std::vector<bool> wide(graph.values.size());
  mark_backwards(graph, fp32_layers, wide);
  mark_forwards(graph, wide);
  return wide;
}

}  // namespace skiff::gpu

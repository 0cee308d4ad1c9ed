// Which tensors of a quantised graph can hold no NaN and no infinity, whatever the inputs are.
#include <cmath>

#include "passes/quantization/quantized.h"

namespace skiff::passes {
namespace {

bool keeps_finite(const Expr& expr) {
  return std::all_of(expr.terms.begin(), expr.terms.end(), [&](const Term& term) {
    using enum Fn;
    if (term.fn == kConstant) return std::isfinite(term.value);
    if (term.fn == kDiv) {
      const Term& divisor = expr.terms[term.args[1]];
      return divisor.fn == kConstant && divisor.value != 0;
    }
    constexpr std::array kTotal{kInput, kCast, kNeg,     kAbs,       kSign,  kFloor, kRound,
                                kTanh,  kErf,  kSigmoid, kSoftplus,  kAdd,   kSub,   kMul,
                                kMin,   kMax,  kLess,    kLessEqual, kSelect};
    return std::find(kTotal.begin(), kTotal.end(), term.fn) != kTotal.end();
  });
}

/// Whether finite operands give a finite result.
bool keeps_finite(const Node& node) {
  if (const auto* map = node.as<op::Map>()) return keeps_finite(map->expr);
  if (const Expr* epilogue = epilogue_of(node.op)) {
    return integers_of(node.op) != nullptr && keeps_finite(*epilogue);
  }
  return node.is<op::Dequantize>() || node.is<op::Pad>() || node.is<op::Pool>() ||
         node.is<op::Resize>() || picks_elements(node);
}

}  // namespace

std::vector<bool> finite_values(const Graph& graph) {
  std::vector<bool> finite(graph.values.size());
  const auto is_finite = [&](ValueId id) -> bool {
    if (id == kNone || !is_float(graph.dtype(id))) return true;
    if (!graph.is_constant(id) || graph.dtype(id) != DType::kFloat32) return finite[id];
    const std::span values = graph.constant(id).values<float>();
    return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
  };
  for (const Node& node : graph.nodes) {
    if (keeps_finite(node)) {
      finite[node.output()] = std::all_of(node.inputs.begin(), node.inputs.end(), is_finite);
    }
  }
  return finite;
}

}  // namespace skiff::passes

// Runs quantised layers in floats. A quantised tensor gets a float twin that holds the same whole
// numbers; readers take the twin, so the integer form is computed only where it is an output.
#include <map>

#include "builder/arithmetic.h"
#include "passes/passes.h"
#include "passes/quantization/quantized.h"

namespace skiff::passes {
namespace {

class FloatEmulation {
 public:
  explicit FloatEmulation(Builder& builder) : builder_(builder) {}

  std::optional<Vars> operator()(const Node& node, const Vars& in) {
    if (const auto* quantize = node.as<op::Quantize>()) {
      const Var scaled = cast(in[0], in[1].dtype()) / in[1];
      Var values = quantize->ties_away ? round_away(scaled) : apply(Fn::kRound, scaled);
      if (is_offset(in[2])) values = values + cast(in[2], values.dtype());
      const auto lowest = static_cast<double>(quantize->min);
      values = select(apply(Fn::kIsNan, values), lowest, values);
      values = clamp(values, lowest, static_cast<double>(quantize->max));
      return twinned(cast(values, quantize->dtype), values);
    }
    if (node.is<op::Dequantize>()) {
      Var values = cast(twin_of(in[0]), in[1].dtype());
      if (is_offset(in[2])) values = values - cast(twin_of(in[2]), values.dtype());
      return Vars{values * in[1]};
    }
    if (!picks_elements(node) || !twins_.contains(in[0])) return std::nullopt;
    Vars twins = in;
    twins[0] = twin_of(in[0]);
    for (size_t slot = 1; slot < picked_operands(node); ++slot) {
      twins[slot] = cast(twin_of(in[slot]), twins[0].dtype());
    }
    return twinned(builder_.add_multi(node.op, in)[0], builder_.add_multi(node.op, twins)[0]);
  }

 private:
  static Var round_away(Var x) {
    // Adding a half would round 0.49999997 up.
    const Var size = apply(Fn::kAbs, x);
    const Var whole = apply(Fn::kFloor, size);
    return apply(Fn::kSign, x) * select(less(size - whole, 0.5), whole, whole + 1);
  }

  static bool is_offset(Var zero_point) {
    if (!zero_point) return false;
    const Tensor known = zero_point.constant();
    if (!known) return true;
    const auto* bytes = static_cast<const char*>(known.data());
    return std::any_of(bytes, bytes + known.bytes(), [](char byte) { return byte != 0; });
  }

  Var twin_of(Var x) const {
    const auto found = twins_.find(x);
    return found == twins_.end() ? x : found->second;
  }

  Vars twinned(Var integers, Var floats) {
    twins_[integers] = floats;
    return {integers};
  }

  Builder& builder_;
  std::map<Var, Var> twins_;
};

bool is_kept(const Graph& graph, const Uses& uses, const Node& node, Keep keep) {
  if (keep == Keep::kNothing) return false;
  if (node.is<op::Quantize>()) return standard_quantization(graph, node).has_value();
  if (!standard_params(graph, node)) return false;
  if (!graph.is_constant(node.inputs[0])) return true;
  const size_t reader = uses.last[node.output()];
  return keep == Keep::kOperands && reader < graph.nodes.size() &&
         epilogue_of(graph.nodes[reader].op) == nullptr;
}

}  // namespace

void lower_quantization(Graph& graph, Keep keep) {
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_quantization)) return;
  const Uses uses(graph);
  Builder b;
  FloatEmulation lowering(b);
  rewrite(graph, b, [&](const Node& node, const Vars& in) {
    return is_kept(graph, uses, node, keep) ? std::nullopt : lowering(node, in);
  });
}

}  // namespace skiff::passes

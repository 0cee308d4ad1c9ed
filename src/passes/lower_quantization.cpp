// Runs a quantised model in floats. A quantised tensor gets a float twin that holds the same whole
// numbers; readers take the twin, so the integer form is computed only where it is an output.
#include <map>

#include "builder/arithmetic.h"
#include "passes/passes.h"

namespace skiff::passes {
namespace {

/// Whether the node's result holds only elements of its first operand, or for a Concat of any.
bool only_picks_elements(const Node& node) {
  const auto* pool = node.as<op::Pool>();
  return node.is<op::Reshape>() || node.is<op::Transpose>() || node.is<op::Slice>() ||
         node.is<op::Concat>() ||
         (pool != nullptr && pool->kind == op::Pool::Kind::kMax && !pool->indices);
}

class Lowering {
 public:
  explicit Lowering(Builder& builder) : builder_(builder) {}

  std::optional<Vars> operator()(const Node& node, const Vars& in) {
    // Sub-graphs have a turn of their own.
    if (node.is<op::If>() || node.is<op::Loop>()) return builder_.add_multi(node.op, in);
    if (const auto* quantize = node.as<op::Quantize>()) {
      const Var scaled = cast(in[0], in[1].dtype()) / in[1];
      Var steps = quantize->ties_away ? round_away(scaled) : apply(Fn::kRound, scaled);
      if (is_offset(in[2])) steps = steps + cast(in[2], steps.dtype());
      steps = clamp(steps, static_cast<double>(quantize->min), static_cast<double>(quantize->max));
      return twinned(cast(steps, quantize->dtype), steps);
    }
    if (node.is<op::Dequantize>()) {
      Var steps = cast(twin_of(in[0]), in[1].dtype());
      if (is_offset(in[2])) steps = steps - cast(twin_of(in[2]), steps.dtype());
      return Vars{steps * in[1]};
    }
    if (!only_picks_elements(node) || !twins_.contains(in[0])) return std::nullopt;
    Vars twins = in;
    twins[0] = twin_of(in[0]);
    for (size_t slot = 1; node.is<op::Concat>() && slot < in.size(); ++slot) {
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

}  // namespace

void lower_quantization(Graph& graph) {
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
        return node.is<op::Quantize>() || node.is<op::Dequantize>();
      })) {
    return;
  }
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  graph = b.finish(b.replay(graph, inputs, Lowering(b)));
}

}  // namespace skiff::passes

#include "tools/quantize/split_maps.h"

#include <algorithm>
#include <set>

#include "builder/arithmetic.h"

namespace skiff::tools::quantizer {
namespace {

/// A *root* is a term that is a tensor: an operand that is not constant, or a meeting of two roots.
class Splitter {
 public:
  Splitter(const Expr& expr, const Vars& operands)
      : terms_(expr.terms), operands_(operands), tensors_(terms_.size()) {}

  /// False if the Map cannot be split.
  bool find_roots() {
    for (const Term& term : terms_) {
      const int self = static_cast<int>(roots_.size());
      int root = term.fn == Fn::kInput && !operands_[term.args[0]].constant() ? self : kNoRoot;
      for (int arg = 0; arg < info(term.fn).arity; ++arg) {
        const int other = roots_[term.args[arg]];
        if (other == kNoRoot || other == root) continue;
        if (root != kNoRoot && term.fn != Fn::kAdd && term.fn != Fn::kMul) return false;
        root = root == kNoRoot ? other : self;
      }
      roots_.push_back(root);
    }
    return true;
  }

  Var tensor(uint8_t index) {
    Var& result = tensors_[index];
    const Term& term = terms_[index];
    if (result) return result;
    if (term.fn == Fn::kInput) return result = operands_[term.args[0]];
    if (roots_[index] == index) {
      const Var first = tensor(term.args[0]);
      return result = apply(term.fn, first, tensor(term.args[1]));
    }
    Expr expr;
    Vars operands;
    expr.finish(copy(index, expr, operands));
    return result = operands_[0].builder().add_multi(op::Map{expr}, operands)[0];
  }

 private:
  static constexpr int kNoRoot = -1;

  uint8_t copy(uint8_t index, Expr& expr, Vars& operands) {
    Term term = terms_[index];
    if (term.fn != Fn::kInput && roots_[index] != index) {
      for (int arg = 0; arg < info(term.fn).arity; ++arg) {
        term.args[arg] = copy(term.args[arg], expr, operands);
      }
      return expr.add(term);
    }
    const Var operand = tensor(index);
    const auto slot = std::ranges::find(operands, operand) - operands.begin();
    if (slot == std::ssize(operands)) operands.push_back(operand);
    return expr.input(slot, term.dtype);
  }

  const std::vector<Term>& terms_;
  const Vars& operands_;
  std::vector<int> roots_;
  Vars tensors_;
};

std::optional<Vars> split_map(const Node& node, const Vars& in) {
  const auto* map = node.as<op::Map>();
  if (map == nullptr || std::ranges::count_if(in, [](Var x) { return !x.constant(); }) < 2) {
    return std::nullopt;
  }
  Splitter splitter(map->expr, in);
  if (!splitter.find_roots()) return std::nullopt;
  return Vars{splitter.tensor(map->expr.terms.size() - 1)};
}

/// Makes one Map of several that start from one tensor, such as the three of a leaky ReLU. With
/// free sizes, fusion cannot tell that they have one shape.
void join_functions(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (!node.is<op::Map>() || node.inputs.size() < 2) continue;
    Expr expr;
    std::vector<uint8_t> terms;
    std::set<ValueId> sources;
    for (ValueId id : node.inputs) {
      const Node* producer = uses.producer[id] >= 0 ? &graph.nodes[uses.producer[id]] : nullptr;
      const auto* inner = producer != nullptr && uses.count[id] == 1 && producer->inputs.size() == 1
                              ? producer->as<op::Map>()
                              : nullptr;
      if (inner != nullptr) id = producer->inputs[0];
      sources.insert(id);
      terms.push_back(expr.input(0, graph.dtype(id)));
      if (inner != nullptr && expr.terms.size() <= Expr::kMaxTerms) {
        terms.back() = expr.splice(inner->expr, {&terms.back(), 1});
      }
    }
    const Expr& outer = node.as<op::Map>()->expr;
    if (sources.size() > 1 || expr.terms.size() + outer.terms.size() > Expr::kMaxTerms) continue;
    expr.finish(expr.splice(outer, terms));
    node.op = op::Map{expr};
    node.inputs = {*sources.begin()};
  }
}

}  // namespace

Graph split_maps(Graph graph) {
  join_functions(graph);
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  return b.finish(b.replay(graph, inputs, split_map));
}

}  // namespace skiff::tools::quantizer

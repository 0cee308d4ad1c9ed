// y = Map(Transpose(MatMul(x)), r) becomes y = Transpose(MatMul(x) then Map(Transpose^-1(r))).
#include <algorithm>
#include <utility>

#include "backend/movement.h"
#include "gpu/rewrite/node_kinds.h"
#include "gpu/rewrite/rewrite.h"

namespace skiff::gpu {
namespace {

Shape inverse_of(const Shape& permutation) {
  Shape inverse = permutation;
  for (int axis = 0; axis < inverse.rank(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

class MapHoister {
 public:
  MapHoister(Graph& graph, const Fp32Layers& fp32_layers)
      : graph_(graph), fp32_layers_(fp32_layers), uses_(graph), makers_(graph.values.size(), -1) {}

  void run() {
    for (const Node& node : graph_.nodes) {
      if (!may_move(node) || !hoist(node)) append(node);
    }
    std::erase_if(nodes_, [](const Node& node) { return node.outputs.empty(); });
    graph_.nodes = std::move(nodes_);
  }

 private:
  /// Indices into nodes_: the Reshapes and Transposes from the last back, and then the product.
  using Chain = std::vector<int>;

  bool may_move(const Node& map) const {
    if (!map.is<op::Map>() || fp32_layers_.contains(map.name)) return false;
    const auto last = static_cast<size_t>(uses_.last[map.output()]);
    const std::vector<Term>& terms = map.as<op::Map>()->expr.terms;
    const auto stays_float = [](const Term& term) {
      return term.dtype == DType::kFloat32 || (term.dtype == DType::kBool && term.fn != Fn::kInput);
    };
    return graph_.dtype(map.output()) == DType::kFloat32 &&
           std::all_of(terms.begin(), terms.end(), stays_float) &&
           !scales_attention(map, last < graph_.nodes.size() ? &graph_.nodes[last] : nullptr);
  }

  /// Empty unless the value comes from a product, and nothing else reads it on the way.
  Chain chain_to(ValueId id) const {
    Chain chain;
    while (makers_[id] >= 0 && uses_.count[id] == 1) {
      const Node& node = nodes_[chain.emplace_back(makers_[id])];
      const Node& last = parts_of(node).back();
      if (fp32_layers_.contains(last.name) || integers_of(last.op) != nullptr) break;
      const bool is_product = node.is<op::Conv>() || last.is<op::MatMul>();
      if (is_product) return chain;
      if (!node.is<op::Reshape>() && !node.is<op::Transpose>()) break;
      id = node.inputs[0];
    }
    return {};
  }

  /// Whether an operand that is broadcast to `shape` stays a view on its way back to the product.
  bool stays_a_view(ValueId id, Shape shape, const Chain& chain) const {
    const Shape& own = graph_.shape(id);
    if (own == shape && !graph_.is_constant(id)) return true;
    const Shape dense = dense_strides(own);
    Shape strides = Shape::filled(shape.rank() - own.rank(), 0);
    for (int axis = 0; axis < own.rank(); ++axis)
      strides.push_back(own[axis] > 1 ? dense[axis] : 0);
    for (size_t i = 0; i + 1 < chain.size(); ++i) {
      const Node& step = nodes_[chain[i]];
      const Shape& before = graph_.shape(step.inputs[0]);
      std::optional<Shape> undone = strides;
      if (const auto* transpose = step.as<op::Transpose>()) {
        for (int axis = 0; axis < shape.rank(); ++axis)
          (*undone)[transpose->permutation[axis]] = strides[axis];
      } else {
        undone = reshaped_strides(shape, strides, before);
      }
      if (!undone) return false;
      strides = *undone;
      shape = before;
    }
    return true;
  }

  bool has_room(const Node& map, ValueId own, const Chain& chain) const {
    const Node& product = parts_of(nodes_[chain.back()]).back();
    const size_t terms =
        epilogue_of(product.op)->terms.size() + map.as<op::Map>()->expr.terms.size();
    const size_t operands = product.inputs.size() - op::kBiasSlot - 1 + map.inputs.size();
    return terms <= Expr::kMaxTerms && operands <= Expr::kMaxOperands &&
           std::all_of(map.inputs.begin(), map.inputs.end(), [&](ValueId id) {
             return id == own || stays_a_view(id, graph_.shape(own), chain);
           });
  }

  bool hoist(const Node& map) {
    Chain best;
    ValueId own = kNone;
    for (const ValueId id : map.inputs) {
      Chain chain = graph_.type(id) == graph_.type(map.output()) ? chain_to(id) : Chain();
      // Of several products, the latest has the hottest input.
      if (chain.empty() || (own != kNone && chain.back() < best.back()) ||
          !has_room(map, id, chain)) {
        continue;
      }
      best = std::move(chain);
      own = id;
    }
    if (own == kNone) return false;

    // The product takes the Map's place, where the Map's other operands are ready.
    append(with_epilogue(map, own, best));
    for (auto step = best.rbegin() + 1; step != best.rend(); ++step) append(nodes_[*step]);
    for (const int index : best) nodes_[index].outputs.clear();
    nodes_.back().outputs = map.outputs;
    makers_[map.output()] = static_cast<int>(nodes_.size()) - 1;
    return true;
  }

  Node with_epilogue(const Node& map, ValueId own, const Chain& chain) {
    Node whole = nodes_[chain.back()];
    const std::span old_parts = parts_of(whole);
    const auto parts = std::make_shared<std::vector<Node>>(old_parts.begin(), old_parts.end());
    Node& product = parts->back();
    Expr& expr = *epilogue_of(product.op);
    if (expr.empty()) expr.input(0, DType::kFloat32);
    const auto result = static_cast<uint8_t>(expr.terms.size() - 1);
    std::vector<uint8_t> terms;
    for (const ValueId id : map.inputs) {
      if (id != own) {
        product.inputs.push_back(undone(id, graph_.shape(own), chain));
        whole.inputs.push_back(product.inputs.back());
      }
      const size_t last_operand = product.inputs.size() - 1 - op::kBiasSlot;
      terms.push_back(id == own ? result : expr.input(last_operand, DType::kFloat32));
    }
    expr.finish(expr.splice(map.as<op::Map>()->expr, terms));
    auto* composite = std::get_if<op::Composite>(&whole.op);
    if (composite == nullptr) return product;
    composite->parts = parts;
    return whole;
  }

  /// Adds the nodes that arrange an operand of the Map like the product's result.
  ValueId undone(ValueId id, Shape shape, const Chain& chain) {
    const std::string name = nodes_[chain.back()].name;
    const auto step_to = [&](Op op, const Shape& to) {
      const ValueId result = graph_.add_value({DType::kFloat32, to});
      append({std::move(op), {std::exchange(id, result)}, {result}, name});
    };
    if (graph_.shape(id) != shape) step_to(op::Expand{}, shape);
    for (size_t i = 0; i + 1 < chain.size(); ++i) {
      const Node& step = nodes_[chain[i]];
      const auto* transpose = step.as<op::Transpose>();
      shape = graph_.shape(step.inputs[0]);
      step_to(transpose != nullptr ? Op(op::Transpose{inverse_of(transpose->permutation)})
                                   : Op(op::Reshape{}),
              shape);
    }
    return id;
  }

  void append(Node node) {
    makers_.resize(graph_.values.size(), -1);
    for (const ValueId id : node.outputs) makers_[id] = static_cast<int>(nodes_.size());
    nodes_.push_back(std::move(node));
  }

  Graph& graph_;
  const Fp32Layers& fp32_layers_;
  const Uses uses_;
  std::vector<Node> nodes_;  ///< those that have moved are left without outputs
  std::vector<int> makers_;  ///< by value, an index into nodes_
};

}  // namespace

void hoist_maps(Graph& graph, const Fp32Layers& fp32_layers) {
  MapHoister(graph, fp32_layers).run();
}

}  // namespace skiff::gpu

// Walks back from an output. Ranges come from interval arithmetic, for as long as operators keep
// bounds. So a sigmoid is found behind a resize, a cast or quantisation, and so is one written as
// 1 / (1 + exp(-x)).
#include "skiff/model_analysis.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/convert.h"
#include "base/error.h"
#include "runtime/model_state.h"

namespace skiff {
namespace {

constexpr OutputRange kSoftmaxRange = {0, 1, true};

OutputRange either_range(const OutputRange& a, const OutputRange& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most), a.is_softmax && b.is_softmax,
          a.is_index && b.is_index};
}

bool is_exactly(const OutputRange& range, double value) {
  return range.least == value && range.most == value;
}

OutputRange range_of_sum(const OutputRange& a, const OutputRange& b) {
  if (is_exactly(a, 0) || is_exactly(b, 0)) return is_exactly(a, 0) ? b : a;
  return {a.least + b.least, a.most + b.most, a.is_softmax && b.is_softmax};
}

OutputRange range_of_product(const OutputRange& a, const OutputRange& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::minmax({times(a.least, b.least), times(a.least, b.most),
                                          times(a.most, b.least), times(a.most, b.most)});
  const auto is_factor = [](const OutputRange& x) { return x.least == x.most && x.least > 0; };
  return {least, most, (a.is_softmax && is_factor(b)) || (b.is_softmax && is_factor(a)),
          (a.is_index && is_exactly(b, 1)) || (b.is_index && is_exactly(a, 1))};
}

OutputRange range_of_function(Fn fn, const OutputRange& a, const OutputRange& b,
                              const OutputRange& c) {
  switch (fn) {
    case Fn::kCast: return a;
    case Fn::kSigmoid:
    case Fn::kEqual:
    case Fn::kLess:
    case Fn::kLessEqual: return {0, 1};
    case Fn::kTanh: return {std::tanh(a.least), std::tanh(a.most)};
    case Fn::kExp: return {std::exp(a.least), std::exp(a.most)};
    case Fn::kSqrt: return {0, std::sqrt(std::max(a.most, 0.0))};
    case Fn::kRound: return {std::floor(a.least), std::ceil(a.most), false, a.is_index};
    case Fn::kNeg: return {-a.most, -a.least};
    case Fn::kAdd: return range_of_sum(a, b);
    case Fn::kSub: return range_of_sum(a, {-b.most, -b.least});
    case Fn::kMul: return range_of_product(a, b);
    case Fn::kDiv:
      return b.least > 0 ? range_of_product(a, {1 / b.most, 1 / b.least}) : OutputRange();
    case Fn::kMin: return {std::min(a.least, b.least), std::min(a.most, b.most)};
    case Fn::kMax: return {std::max(a.least, b.least), std::max(a.most, b.most)};
    case Fn::kSelect: return either_range(b, c);
    default: return {};
  }
}

/// A single number, or rows of shares that add up to 1. Any other table is a bias or a weight,
/// whose small values make no probabilities.
OutputRange range_of_constant(const Tensor& constant) {
  constexpr int64_t kMostElements = 1 << 20;
  if (constant.elements() == 0 || constant.elements() > kMostElements) return {};
  const std::vector<double> values = to_doubles(constant);
  const double least = *std::min_element(values.begin(), values.end());
  if (values.size() == 1) return {least, least};
  const int64_t columns = constant.shape().back();
  for (auto row = values.begin(); row != values.end(); row += columns) {
    if (!(least >= 0 && std::abs(std::accumulate(row, row + columns, 0.0) - 1) < 1e-3)) return {};
  }
  return kSoftmaxRange;
}

/// Whether each element of the result is one of the first operand's.
bool moves_elements(const Node& node) {
  if (const auto* map = node.as<op::Map>()) {
    return std::all_of(map->expr.terms.begin(), map->expr.terms.end(), [](const Term& term) {
      return term.fn == Fn::kInput || term.fn == Fn::kCast;
    });
  }
  return node.is<op::Reshape>() || node.is<op::Transpose>() || node.is<op::Slice>() ||
         node.is<op::Gather>() || node.is<op::Expand>();
}

class OutputTracer {
 public:
  explicit OutputTracer(const Graph& graph) : graph_(graph), producers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != kNone) producers_[output] = &node;
      }
    }
  }

  OutputRange range_of(ValueId id, int depth = 0) {
    if (id == kNone || depth > kMaxDepth) return {};
    if (const auto found = known_.find(id); found != known_.end()) return found->second;
    OutputRange range;
    if (graph_.is_constant(id)) {
      range = range_of_constant(graph_.constant(id));
    } else if (const Node* node = producers_[id]; node != nullptr) {
      range = of_node(
          *node, std::find(node->outputs.begin(), node->outputs.end(), id) - node->outputs.begin(),
          depth + 1);
    }
    return known_[id] = range;
  }

  /// Adds each NMS whose class numbers reach this value. An NMS that only picks rows does not
  /// count: many exports give it one class, and the real ones come from an arg-max.
  void find_nms(ValueId id, std::vector<NmsClasses>& found, int depth = 0) {
    const Node* node = producers_[id];
    if (node == nullptr || depth > kMaxDepth || !searched_.insert(id).second) return;
    const size_t slot =
        std::find(node->outputs.begin(), node->outputs.end(), id) - node->outputs.begin();
    if (const auto* choice = node->as<op::If>()) {
      for (const Graph* branch : {choice->then_branch.get(), choice->else_branch.get()}) {
        OutputTracer(*branch).find_nms(branch->outputs[slot], found, depth + 1);
      }
    } else if (node->is<op::Concat>()) {
      for (const ValueId input : node->inputs) find_nms(input, found, depth + 1);
    } else if (moves_elements(*node) && node->has(0)) {
      find_nms(node->inputs[0], found, depth + 1);
    } else if (const auto* nms = node->as<op::Nms>(); nms != nullptr && slot == 0) {
      const Shape& scores = graph_.shape(node->inputs[1]);
      const int64_t count = scores.rank() == 3 ? std::max<int64_t>(scores[1], 0) : 0;
      // A softmax has a class for the background, and sigmoids have none.
      const OutputRange range = range_of(node->inputs[1]);
      found.push_back({count, nms->background == count - 1,
                       nms->background < 0 && (range.is_softmax || !range.is_unit())});
    }
  }

 private:
  static constexpr int kMaxDepth = 32;

  OutputRange of_node(const Node& node, size_t slot, int depth) {
    if (const auto* choice = node.as<op::If>()) {
      const auto of_branch = [&](const Graph& branch) {
        return OutputTracer(branch).range_of(branch.outputs[slot], depth);
      };
      return either_range(of_branch(*choice->then_branch), of_branch(*choice->else_branch));
    }
    if (slot > 0) return {};
    if (const auto* softmax = node.as<op::Softmax>()) {
      return softmax->log ? OutputRange{.most = 0} : kSoftmaxRange;
    }
    if (const auto* map = node.as<op::Map>()) return of_expression(map->expr, node.inputs, depth);
    if (const Expr* epilogue = epilogue_of(node.op); epilogue != nullptr && !epilogue->empty()) {
      std::vector<ValueId> operands(node.inputs.begin() + op::kBiasSlot, node.inputs.end());
      operands[0] = kNone;  // the sum
      return of_expression(*epilogue, operands, depth);
    }
    if (const auto* reduce = node.as<op::Reduce>()) {
      using enum op::Reduce::Kind;
      if (reduce->kind == kArgMax || reduce->kind == kArgMin) return {.least = 0, .is_index = true};
      const OutputRange range = range_of(node.inputs[0], depth);
      if (reduce->kind != kSum && reduce->kind != kProduct) return range;
      return range.least >= 0 ? OutputRange{.least = 0} : OutputRange();
    }
    if (node.is<op::Concat>()) {
      OutputRange range = range_of(node.inputs[0], depth);
      for (const ValueId input : node.inputs) range = either_range(range, range_of(input, depth));
      return range;
    }
    const Node* quantized = node.is<op::Dequantize>() ? producers_[node.inputs[0]] : nullptr;
    if (quantized != nullptr && quantized->is<op::LookupTable>()) {
      const OutputRange zero = node.has(2) ? range_of(node.inputs[2], depth) : OutputRange{0, 0};
      return range_of_product({-128 - zero.most, 127 - zero.least},
                              range_of(node.inputs[1], depth));
    }
    const bool keeps_values = moves_elements(node) || node.is<op::Resize>() ||
                              node.is<op::Pool>() || node.is<op::TopK>() ||
                              node.is<op::Quantize>() || node.is<op::Dequantize>();
    return keeps_values ? range_of(node.inputs[0], depth) : OutputRange();
  }

  OutputRange of_expression(const Expr& expr, const std::vector<ValueId>& operands, int depth) {
    std::vector<OutputRange> terms(expr.terms.size());
    for (size_t i = 0; i < terms.size(); ++i) {
      const auto& [fn, dtype, args, value] = expr.terms[i];
      if (fn == Fn::kInput) {
        terms[i] = range_of(operands[args[0]], depth);
      } else if (fn == Fn::kConstant) {
        terms[i] = {value, value};
      } else if (fn == Fn::kDiv && terms[args[0]].least >= 0 &&
                 is_total(expr.terms[args[1]], operands)) {
        terms[i] = kSoftmaxRange;  // written out, as exp(x) / sum(exp(x))
      } else {
        terms[i] = range_of_function(fn, terms[args[0]], terms[args[1]], terms[args[2]]);
      }
    }
    return terms.back();
  }

  bool is_total(const Term& term, const std::vector<ValueId>& operands) const {
    if (term.fn != Fn::kInput || operands[term.args[0]] == kNone) return false;
    const Node* node = producers_[operands[term.args[0]]];
    while (node != nullptr && (node->is<op::Reshape>() || node->is<op::Expand>())) {
      node = producers_[node->inputs[0]];
    }
    return node != nullptr && node->is<op::Reduce>() &&
           node->as<op::Reduce>()->kind == op::Reduce::Kind::kSum;
  }

  const Graph& graph_;
  std::vector<const Node*> producers_;
  std::map<ValueId, OutputRange> known_;
  std::set<ValueId> searched_;
};

}  // namespace

bool is_shape_binding(const Model& model, size_t input) {
  require(input < model.inputs().size(), "the model has no input {}", input);
  const Graph& graph = model.state().network.graph;
  return model.inputs()[input].shape == graph.shape(graph.inputs[input]);
}

OutputRange output_range(const Model& model, size_t output) {
  require(output < model.outputs().size(), "the model has no output {}", output);
  const Graph& graph = model.state().network.graph;
  return OutputTracer(graph).range_of(graph.outputs[output]);
}

NmsClasses nms_classes(const Model& model, size_t output) {
  require(output < model.outputs().size(), "the model has no output {}", output);
  const Graph& graph = model.state().network.graph;
  std::vector<NmsClasses> found;
  OutputTracer(graph).find_nms(graph.outputs[output], found);
  const bool all_agree =
      !found.empty() && std::count(found.begin(), found.end(), found[0]) == std::ssize(found);
  return all_agree ? found[0] : NmsClasses();
}

}  // namespace skiff

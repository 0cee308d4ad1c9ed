#include "formats/native/read_graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "formats/native/layout.h"
#include "formats/native/operators.h"
#include "ir/custom.h"
#include "ir/shape_rules.h"

namespace skiff::native {
namespace {

size_t checked_index(int64_t index, size_t count, const char* what) {
  require(static_cast<uint64_t>(index) < count, "there is no {} {}", what, index);
  return static_cast<size_t>(index);
}

Fn function_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(Fn::kSelect); ++code) {
    if (info(static_cast<Fn>(code)).name == name) return static_cast<Fn>(code);
  }
  unsupported("this release has no function '{}'", name);
}

/// `earlier` has the position in `expr` of each stored term so far.
uint8_t add_term(Expr& expr, const Record& term, std::span<const uint8_t> earlier) {
  const Fn fn = function_named(term.text(TermField::kFunction));
  const DType dtype = term.dtype(TermField::kDType);
  require(!is_narrow(dtype), "an expression cannot compute in {}", dtype);
  if (fn == Fn::kConstant) return expr.constant(term.real(TermField::kValue), dtype);
  const std::vector<int64_t> stored = term.integers(TermField::kArguments);
  require(std::ssize(stored) == std::max(info(fn).arity, 1), "{} has {} arguments", info(fn).name,
          stored.size());
  if (fn == Fn::kInput) {
    return expr.input(checked_index(stored[0], Expr::kMaxOperands, "operand"), dtype);
  }
  std::array<uint8_t, 3> arguments{};
  for (size_t i = 0; i < stored.size(); ++i) {
    arguments[i] = earlier[checked_index(stored[i], earlier.size(), "term")];
  }
  if (fn == Fn::kCast) return expr.add({fn, dtype, arguments});
  return expr.apply(fn, std::span(arguments).first(stored.size()));
}

Expr read_expression(const Record& stored) {
  const std::vector<std::string_view> terms = stored.all(ExpressionField::kTerm);
  require(!terms.empty() && terms.size() <= Expr::kMaxTerms, "an expression has {} terms",
          terms.size());
  Expr expr;
  std::array<uint8_t, Expr::kMaxTerms> positions{};
  for (size_t i = 0; i < terms.size(); ++i) {
    positions[i] = add_term(expr, Record(terms[i]), std::span(positions).first(i));
  }
  expr.finish(positions[terms.size() - 1]);
  return expr;
}

NodeAttributes::Value read_setting(const Record& setting, std::span<const Tensor> tensors) {
  if (setting.has(SettingField::kTensor)) {
    const auto index = static_cast<int64_t>(setting.number(SettingField::kTensor));
    return tensors[checked_index(index, tensors.size(), "tensor")];
  }
  if (setting.has(SettingField::kText)) return std::string(setting.text(SettingField::kText));
  const std::vector<std::string_view> texts = setting.all(SettingField::kTexts);
  return std::vector<std::string>(texts.begin(), texts.end());
}

CustomNode read_custom(const Record& stored, std::span<const Tensor> tensors) {
  const std::string_view name = stored.text(CustomField::kOperator);
  CustomNode node{CustomOperatorScope::find(name)};
  if (!node.definition) {
    unsupported(
        "a packed file holds no code, so `load` needs the custom operator '{}' again: see "
        "docs/custom-operators.md",
        name);
  }
  for (const std::string_view port : stored.all(CustomField::kInput)) {
    node.input_types.push_back(read_type(Record(port)).dtype);
  }
  for (const std::string_view port : stored.all(CustomField::kOutput)) {
    node.output_types.push_back(read_type(Record(port)));
  }
  for (const std::string_view message : stored.all(CustomField::kSetting)) {
    const Record setting(message);
    node.attributes.values.emplace(setting.text(SettingField::kName),
                                   read_setting(setting, tensors));
  }
  return node;
}

Graph read_checked_graph(const Record& stored, std::span<const Tensor> tensors);

class AttributeReader final : public Attributes {
 public:
  AttributeReader(const Record& node, std::span<const Tensor> tensors) : tensors_(tensors) {
    for (const std::string_view message : node.all(NodeField::kAttribute)) {
      unread_.emplace_back(message);
    }
  }

  /// An attribute of a later release could change the answer, so it is never passed over.
  void finish() const {
    if (unread_.empty()) return;
    unsupported("this release has no attribute '{}'", unread_[0].text(AttributeField::kName));
  }

  void list(const char* name, Shape& value) override {
    if (take(name)) value = taken_.shape(AttributeField::kIntegers);
  }

  void integer(const char* name, int64_t& value) override {
    Shape values{value};
    list(name, values);
    require(values.rank() == 1, "expected one number as '{}', found {}", name, values.rank());
    value = values[0];
  }

  void real(const char* name, float& value) override {
    if (take(name)) value = static_cast<float>(taken_.real(AttributeField::kReal));
  }

  void dtype(const char* name, DType& value) override {
    if (take(name)) value = taken_.dtype(AttributeField::kText);
  }

  void expressions(const char* name, std::vector<Expr>& value) override {
    if (!take(name)) return;
    value.clear();
    for (const std::string_view message : taken_.all(AttributeField::kExpression)) {
      value.push_back(read_expression(Record(message)));
    }
  }

  void graph(const char* name, std::shared_ptr<const Graph>& value) override {
    require(take(name), "the graph '{}' is missing", name);
    value = std::make_shared<Graph>(
        read_checked_graph(Record(taken_.text(AttributeField::kGraph)), tensors_));
  }

  void custom(const char* name, std::shared_ptr<const CustomNode>& value) override {
    require(take(name), "the custom operator's '{}' is missing", name);
    value = std::make_shared<CustomNode>(
        read_custom(Record(taken_.text(AttributeField::kCustom)), tensors_));
  }

 private:
  void enumerator(const char* name, uint8_t& value, Choices choices) override {
    if (!take(name)) return;
    const std::string_view text = taken_.text(AttributeField::kText);
    for (const Choice& choice : choices) {
      value = choice.value;
      if (choice.name == text) return;
    }
    unsupported("this release has no {} '{}'", name, text);
  }

  bool take(std::string_view name) {
    for (Record& attribute : unread_) {
      if (attribute.text(AttributeField::kName) != name) continue;
      taken_ = std::exchange(attribute, unread_.back());
      unread_.pop_back();
      return true;
    }
    return false;
  }

  std::span<const Tensor> tensors_;
  std::vector<Record> unread_;
  Record taken_{{}};
};

size_t most_operands(const Op& op) {
  if (std::holds_alternative<op::Map>(op)) return Expr::kMaxOperands;
  const bool takes_any = std::holds_alternative<op::Concat>(op) ||
                         std::holds_alternative<op::Custom>(op) ||
                         std::holds_alternative<op::If>(op) || std::holds_alternative<op::Loop>(op);
  return takes_any ? SIZE_MAX : info(op).slots;
}

ValueId value_id(int64_t stored, const Graph& graph) {
  return static_cast<ValueId>(checked_index(stored, graph.values.size(), "value"));
}

void add_stored_node(Graph& graph, const Record& node, std::span<const Tensor> tensors) {
  Op op;
  AttributeReader reader(node, tensors);
  find_operator(node.text(NodeField::kOperator))->exchange(op, reader);
  reader.finish();
  std::vector<ValueId> operands;
  for (const int64_t id : node.integers(NodeField::kInputs)) {
    operands.push_back(id == kNone ? kNone : value_id(id, graph));
  }
  require(operands.size() <= most_operands(op), "it has {} operands", operands.size());
  add_node(graph, std::move(op), std::move(operands), std::string(node.text(NodeField::kName)));
  const size_t outputs = graph.nodes.back().outputs.size();
  require(outputs > 0 && outputs == node.number(NodeField::kOutputCount),
          "expected {} outputs, found {}", outputs, node.number(NodeField::kOutputCount));
}

Graph read_checked_graph(const Record& stored, std::span<const Tensor> tensors) {
  Graph graph;
  for (const std::string_view port : stored.all(GraphField::kInput)) {
    graph.add_input(read_type(Record(port)));
  }
  for (const int64_t index : stored.integers(GraphField::kConstants)) {
    graph.add_constant(tensors[checked_index(index, tensors.size(), "tensor")]);
  }
  for (const std::string_view message : stored.all(GraphField::kNode)) {
    const Record node(message);
    check_node_count(std::ssize(graph.nodes) + 1);
    try {
      add_stored_node(graph, node, tensors);
    } catch (const Error&) {
      rethrow_within(
          skiff::format("{} '{}'", node.text(NodeField::kOperator), node.text(NodeField::kName)));
    }
  }
  for (const int64_t id : stored.integers(GraphField::kOutputs)) {
    graph.outputs.push_back(value_id(id, graph));
  }
  remove_dead_code(graph);
  return graph;
}

/// Also bounds the nesting, before anything else follows it.
void find_missing_operators(const Record& graph, int depth, std::vector<std::string>& missing) {
  constexpr size_t kMostNamed = 100;
  check_nesting(depth);
  for (const std::string_view message : graph.all(GraphField::kNode)) {
    const Record node(message);
    const std::string_view name = node.text(NodeField::kOperator);
    if (find_operator(name) == nullptr && missing.size() < kMostNamed &&
        std::count(missing.begin(), missing.end(), name) == 0) {
      missing.emplace_back(name);
    }
    for (const std::string_view attribute : node.all(NodeField::kAttribute)) {
      const std::string_view inner = Record(attribute).text(AttributeField::kGraph);
      if (!inner.empty()) find_missing_operators(Record(inner), depth + 1, missing);
    }
  }
}

}  // namespace

Type read_type(const Record& port) {
  const Type type{port.dtype(PortField::kDType), port.shape(PortField::kShape),
                  port.has(PortField::kShape)};
  check_size(type);
  return type;
}

Graph read_graph(const Record& graph, std::span<const Tensor> tensors) {
  std::vector<std::string> missing;
  find_missing_operators(graph, 0, missing);
  if (!missing.empty()) {
    unsupported("this build lacks {}: use a newer release, or add the model to `skiff tailor`",
                join(missing, ", "));
  }
  return read_checked_graph(graph, tensors);
}

}  // namespace skiff::native

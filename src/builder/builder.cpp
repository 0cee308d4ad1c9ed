#include "builder/builder.h"

#include <map>

#include "base/convert.h"
#include "base/limits.h"
#include "base/math.h"
#include "ir/cost.h"
#include "ir/shape_rules.h"
#include "reference/evaluate.h"

namespace skiff {
namespace {

/// A result that is larger than this, and much larger than its operands, is computed at run time.
constexpr int64_t kMaxFoldedBytes = int64_t{64} << 20;

/// So is one that takes more multiply-accumulates than this, for which there are faster kernels.
constexpr int64_t kMaxFoldedMacs = int64_t{1} << 26;
/// Folding may make this many bytes for each that it is given, before the limit starts to count.
constexpr int64_t kFoldingAllowance = 8;

Type with_free_sizes(Type type) {
  std::fill(type.shape.begin(), type.shape.end(), kFree);
  return type;
}

Vars slice_of(const Vars& vars, size_t first, size_t last) {
  return {vars.begin() + static_cast<ptrdiff_t>(first),
          vars.begin() + static_cast<ptrdiff_t>(last)};
}

}  // namespace

struct Builder::Scope {
  Graph graph;
  /// A branch may be guarded by a test of the very sizes that it could not take.
  bool forgets_sizes = false;
  /// The outer values that the graph reads, in the order of its last inputs.
  Vars captured;
  std::map<std::pair<int, ValueId>, ValueId> local_ids;
  /// The outermost scope keeps these counts for all.
  int64_t added_nodes = 0;
  int64_t folded_bytes = 0;
};

Builder& Var::builder() const {
  require(builder_ != nullptr, "a required input is missing");
  return *builder_;
}

Type Var::type() const { return builder().value(*this).type; }
Tensor Var::constant() const { return builder().value(*this).constant; }

int Var::rank() const {
  const Type& type = builder().value(*this).type;
  if (!type.ranked) unsupported("the rank of an input is unknown until the model runs");
  return type.shape.rank();
}

int64_t Var::size(int64_t axis) const {
  const Type& type = builder().value(*this).type;
  return type.ranked ? type.shape[normalize_axis(axis, type.shape.rank())] : kFree;
}

Builder::Builder() : scopes_(1) {}
Builder::~Builder() = default;

const Value& Builder::value(Var var) const {
  require(
      var.scope_ < std::ssize(scopes_) && var.id_ < std::ssize(scopes_[var.scope_].graph.values),
      "a value is used outside the sub-graph that made it");
  return scopes_[var.scope_].graph.values[var.id_];
}

Var Builder::local(ValueId id) { return {this, static_cast<int>(scopes_.size()) - 1, id}; }

ValueId Builder::local_id(Var var) {
  if (!var) return kNone;
  const Value& outer = value(var);
  if (var.scope_ + 1 == std::ssize(scopes_)) return var.id_;
  Scope& scope = scopes_.back();
  const auto [entry, is_new] = scope.local_ids.try_emplace({var.scope_, var.id_}, kNone);
  if (is_new && outer.constant) {
    entry->second = scope.graph.add_constant(outer.constant);
  } else if (is_new) {
    entry->second =
        scope.graph.add_input(scope.forgets_sizes ? with_free_sizes(outer.type) : outer.type);
    scope.captured.push_back(var);
  }
  return entry->second;
}

Var Builder::input(const Type& type) { return local(scopes_.back().graph.add_input(type)); }

Var Builder::constant(Tensor tensor) {
  require(static_cast<bool>(tensor), "a constant has no value");
  scopes_[0].folded_bytes -= kFoldingAllowance * static_cast<int64_t>(tensor.bytes());
  return local(scopes_.back().graph.add_constant(std::move(tensor)));
}

Var Builder::scalar(double value, DType dtype) {
  return constant(from_doubles(dtype, {}, {&value, 1}));
}

Var Builder::integers(std::span<const int64_t> values) {
  return constant(Tensor::copy_of({std::ssize(values)}, values));
}

Var Builder::integers(std::initializer_list<int64_t> values) {
  return integers(std::span(values.begin(), values.size()));
}

std::optional<Vars> Builder::fold(const Node& node, std::span<const Type> types) {
  const Graph& graph = scopes_.back().graph;
  if (node.is<op::If>() || node.is<op::Loop>() || node.is<op::Random>() || node.is<op::Custom>()) {
    return std::nullopt;
  }
  if (node.is<op::ShapeOf>() && graph.type(node.inputs[0]).is_fixed()) {
    const Shape shape = graph.shape(node.inputs[0]);
    return Vars{integers(std::span(shape.begin(), shape.end()))};
  }
  Vars results;
  if (std::all_of(types.begin(), types.end(),
                  [](const Type& type) { return type.is_fixed() && type.bytes() == 0; })) {
    for (const Type& type : types) results.push_back(constant(Tensor(type.dtype, type.shape)));
    return results;
  }

  // Quantised weights stay as they are, for a back end that computes in integers.
  if (node.is<op::Dequantize>() || node.is<op::DequantizeBlocks>()) return std::nullopt;
  int64_t budget = kMaxFoldedBytes;
  for (const ValueId id : node.inputs) {
    if (id == kNone) continue;
    if (!graph.is_constant(id)) return std::nullopt;
    budget += kFoldingAllowance * graph.type(id).bytes();
  }
  if (types[0].is_fixed() && types[0].bytes() > budget) return std::nullopt;
  if (count_macs(graph, node, types[0].shape) > kMaxFoldedMacs) return std::nullopt;
  std::vector<Tensor> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    operands.push_back(id == kNone ? Tensor() : graph.constant(id));
  }
  scopes_[0].folded_bytes += types[0].is_fixed() ? types[0].bytes() : 0;
  require(scopes_[0].folded_bytes <= limits().folded_bytes,
          "its constants take more than {} bytes to work out (the limit 'folded_bytes')",
          limits().folded_bytes);
  for (Tensor& result : reference::evaluate(node.op, operands)) {
    results.push_back(local(scopes_.back().graph.add_constant(std::move(result))));
  }
  return results;
}

Vars Builder::add_multi(Op op, std::span<const Var> operands) {
  check_node_count(++scopes_[0].added_nodes);
  Node node{std::move(op), {}, {}, name_};
  node.inputs.resize(std::max<size_t>(operands.size(), info(node.op).slots), kNone);
  for (size_t slot = 0; slot < operands.size(); ++slot)
    node.inputs[slot] = local_id(operands[slot]);
  Graph& graph = scopes_.back().graph;
  const std::vector<Type> types = infer_types(graph, node);
  if (std::optional<Vars> folded = fold(node, types)) return *std::move(folded);
  Vars results;
  for (const Type& type : types) {
    results.push_back(local(node.outputs.emplace_back(graph.add_value(type))));
  }
  graph.nodes.push_back(std::move(node));
  return results;
}

Var Builder::add(Op op, std::initializer_list<Var> operands) {
  return add_multi(std::move(op), std::span(operands.begin(), operands.size()))[0];
}

Graph Builder::build_scope(bool forgets_sizes, const std::function<Vars()>& build, Vars& captured) {
  check_nesting(std::ssize(scopes_));
  const std::string name = name_;
  scopes_.push_back({.forgets_sizes = forgets_sizes});
  try {
    for (const Var var : captured) local_id(var);
    Graph graph = finish(build());
    captured = std::move(scopes_.back().captured);
    scopes_.pop_back();
    name_ = name;
    return graph;
  } catch (...) {
    scopes_.pop_back();
    throw;
  }
}

Vars Builder::branch(Var condition, const std::function<Vars()>& then_branch,
                     const std::function<Vars()>& else_branch) {
  if (const Tensor known = condition.constant()) {
    require(known.elements() == 1, "expected one element as the condition, found shape {}",
            known.shape());
    return to_doubles(known)[0] != 0 ? then_branch() : else_branch();
  }
  Vars operands;
  Graph then_graph = build_scope(true, then_branch, operands);
  Graph else_graph = build_scope(true, else_branch, operands);
  for (size_t i = then_graph.inputs.size(); i < else_graph.inputs.size(); ++i) {
    then_graph.add_input(else_graph.type(else_graph.inputs[i]));
  }
  operands.insert(operands.begin(), condition);
  return add_multi(op::If{std::make_shared<Graph>(std::move(then_graph)),
                          std::make_shared<Graph>(std::move(else_graph))},
                   operands);
}

Vars Builder::loop(Var max_trips, Var condition, const Vars& carried,
                   const std::function<Vars(const Vars&)>& body, size_t joined) {
  std::vector<Type> types{{DType::kInt64, {}}, {DType::kBool, {}}};
  for (const Var var : carried) types.push_back(with_free_sizes(var.type()));
  const auto build = [&] {
    Vars arguments;
    for (const Type& type : types) arguments.push_back(input(type));
    return body(arguments);
  };
  while (true) {
    Vars captured;
    Graph graph = build_scope(false, build, captured);
    bool ranks_hold = true;
    for (size_t i = 1; i <= carried.size() && i < graph.outputs.size(); ++i) {
      Type& assumed = types[i + 1];
      if (!assumed.ranked || with_free_sizes(graph.type(graph.outputs[i])) == assumed) continue;
      assumed = Type::unranked(assumed.dtype);
      ranks_hold = false;
    }
    if (!ranks_hold) continue;
    Vars operands{max_trips, condition};
    operands.insert(operands.end(), carried.begin(), carried.end());
    operands.insert(operands.end(), captured.begin(), captured.end());
    return add_multi(op::Loop{std::make_shared<Graph>(std::move(graph)), carried.size(), joined},
                     operands);
  }
}

Vars Builder::replay_node(const Node& node, const Vars& operands, const Rewrite& rewrite) {
  if (rewrite) {
    if (std::optional<Vars> results = rewrite(node, operands)) return *std::move(results);
  }
  if (const auto* choice = node.as<op::If>()) {
    const Vars arguments = slice_of(operands, 1, operands.size());
    return branch(
        operands[0], [&] { return replay(*choice->then_branch, arguments, rewrite); },
        [&] { return replay(*choice->else_branch, arguments, rewrite); });
  }
  if (const auto* repeat = node.as<op::Loop>()) {
    const size_t first_read = 2 + repeat->carried;
    const Vars read = slice_of(operands, first_read, operands.size());
    const auto body = [&](Vars arguments) {
      arguments.insert(arguments.end(), read.begin(), read.end());
      return replay(*repeat->body, arguments, rewrite);
    };
    return loop(operands[0], operands[1], slice_of(operands, 2, first_read), body, repeat->joined);
  }
  return add_multi(node.op, operands);
}

Vars Builder::replay(const Graph& graph, const Vars& inputs, const Rewrite& rewrite) {
  require(inputs.size() == graph.inputs.size(), "expected {} inputs, found {}", graph.inputs.size(),
          inputs.size());
  Graph& target = scopes_.back().graph;
  if (target.nodes.empty()) {
    target.nodes.reserve(graph.nodes.size());
    target.values.reserve(std::min(2 * graph.values.size(), 4 * graph.nodes.size()));
  }
  Vars vars(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) vars[graph.inputs[i]] = inputs[i];
  Vars found;
  const auto find = [&](const std::vector<ValueId>& ids) -> const Vars& {
    found.clear();
    for (const ValueId id : ids) {
      if (id != kNone && !vars[id] && graph.is_constant(id))
        vars[id] = constant(graph.constant(id));
      found.push_back(id == kNone ? Var() : vars[id]);
    }
    return found;
  };
  for (const Node& node : graph.nodes) {
    name_ = node.name;
    try {
      const Vars results = replay_node(node, find(node.inputs), rewrite);
      for (size_t i = 0; i < node.outputs.size(); ++i) vars[node.outputs[i]] = results[i];
    } catch (const Error&) {
      rethrow_within(describe(node));
    }
  }
  return find(graph.outputs);
}

Graph Builder::finish(const Vars& outputs) {
  for (const Var output : outputs) {
    require(static_cast<bool>(output), "an output is missing");
    const ValueId id = local_id(output);
    scopes_.back().graph.outputs.push_back(id);
  }
  Graph graph = std::move(scopes_.back().graph);
  remove_dead_code(graph);
  return graph;
}

}  // namespace skiff

// Makes graphs, folding whatever is already known.
//
// A lowering reads like its formula, and need not ask whether sizes are known:
//
//   Var gate = clamp(x * slope + offset, 0, 1);
//   Var rows = reshape(x, concat({dim(x, 0), b.integers({-1})}, 0));
//
// A node whose operands are all constants becomes a constant at once, through the reference
// kernels, and so does the shape of a fixed tensor. Replaying a graph into a new builder with fixed
// input types therefore removes all its shape arithmetic: that is how graphs are specialised.
#pragma once

#include <compare>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace skiff {

class Builder;

/// A value under construction. A default one is an absent operand, and is false.
class Var {
 public:
  Var() = default;

  explicit operator bool() const { return builder_ != nullptr; }
  /// This and all below throw Error on an absent operand.
  Builder& builder() const;
  Type type() const;
  DType dtype() const { return type().dtype; }
  bool ranked() const { return type().ranked; }
  /// Throws Unsupported where the rank is unknown until the model runs.
  int rank() const;
  /// The size of an axis, which may count from the end; kFree where it is not yet known.
  int64_t size(int64_t axis) const;
  /// The elements, if they are known; else a false tensor.
  Tensor constant() const;

  /// Identity, for containers. less() and equal() of arithmetic.h compare elements.
  auto operator<=>(const Var&) const = default;

 private:
  friend class Builder;
  Var(Builder* builder, int scope, ValueId id) : builder_(builder), scope_(scope), id_(id) {}

  Builder* builder_ = nullptr;
  int scope_ = 0;  // the depth of the If branch or Loop body that the value belongs to
  ValueId id_ = kNone;
};

using Vars = std::vector<Var>;

class Builder {
 public:
  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// Names the nodes that follow.
  void set_name(std::string name) { name_ = std::move(name); }

  Var input(const Type& type);
  Var constant(Tensor tensor);
  /// A constant of rank 0.
  Var scalar(double value, DType dtype = DType::kFloat32);
  /// An int64 constant of rank 1.
  Var integers(std::span<const int64_t> values);
  Var integers(std::initializer_list<int64_t> values);

  /// Adds any node. Trailing optional operands may be left out.
  Vars add_multi(Op op, std::span<const Var> operands);
  /// The same, returning the first output.
  Var add(Op op, std::initializer_list<Var> operands);

  /// The branches may read any value from outside. Only the taken one is built if the condition is
  /// a constant.
  Vars branch(Var condition, const std::function<Vars()>& then_branch,
              const std::function<Vars()>& else_branch);

  /// `body` gets (trip, condition, carried...) and returns (condition, carried..., scanned...).
  /// It sees the carried values with their ranks but with free sizes, and is built a second time,
  /// without the rank, if it changes one. Returns (carried..., scanned...). `joined` is op::Loop's.
  Vars loop(Var max_trips, Var condition, const Vars& carried,
            const std::function<Vars(const Vars&)>& body, size_t joined = 0);

  /// Adds the nodes of `graph` on these inputs, and returns its outputs. `rewrite` may replace a
  /// node: it gets the new operands, and returns the results, or nothing to keep the node.
  using Rewrite = std::function<std::optional<Vars>(const Node&, const Vars&)>;
  Vars replay(const Graph& graph, const Vars& inputs, const Rewrite& rewrite = nullptr);

  /// Hands over the graph, without its dead code. The builder and its Vars are then spent.
  Graph finish(const Vars& outputs);

 private:
  friend class Var;
  struct Scope;

  const Value& value(Var var) const;
  ValueId local_id(Var var);
  Var local(ValueId id);
  std::optional<Vars> fold(const Node& node, std::span<const Type> types);
  /// Builds a sub-graph. `captured` lists the outer values that it takes, and may grow.
  Graph build_scope(bool forgets_sizes, const std::function<Vars()>& build, Vars& captured);
  Vars replay_node(const Node& node, const Vars& operands, const Rewrite& rewrite);

  std::vector<Scope> scopes_;
  std::string name_;
};

}  // namespace skiff

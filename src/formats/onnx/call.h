// One ONNX node as its importer sees it, and the row of a table of importers.
//
// A Call notes which attributes and inputs the importer reads, and the node is refused if it has
// any other. So nothing is passed over by oversight: an importer that means to says ignore().
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "formats/onnx/constants.h"
#include "formats/onnx/name_table.h"
#include "skiff/custom_operator.h"

namespace skiff::onnx {

class Call;

/// The names of one graph or function body.
struct Scope {
  int64_t opset = 0;
  int depth = 0;
  const Scope* parent = nullptr;  ///< whose names are visible too
  /// Inside a function: the function, and the node that called it.
  const FunctionProto* function = nullptr;
  const Call* caller = nullptr;
  NameTable<std::string_view, Item> names;

  Scope child(int own_depth) const { return {opset, own_depth, this, function, caller}; }
  /// The empty name is an absent item.
  Item look_up(std::string_view name) const;
};

/// What all the nodes of one model share.
struct ImportContext {
  Builder& builder;
  Budget& budget;
  Constants& constants;
  /// Imports a sub-graph, whose inputs are in the scope, and returns its outputs.
  std::function<Items(const GraphProto&, Scope&)> import_graph;
};

class Call {
 public:
  Call(const ImportContext& context, const Scope& scope, const NodeProto& node, std::string name);

  Builder& builder() const { return context_.builder; }
  Var add(Op op, std::initializer_list<Var> operands) const;
  /// Of a matrix. The layers that share a weight share its transpose too.
  Var transposed(Var matrix) const { return context_.constants.transposed(matrix); }
  /// What `derive` gives, or gave an earlier node for the same `what` and `operands`, which must
  /// decide it. So a decoder's layers share their masks and positions.
  Vars once(std::string what, Vars operands, const std::function<Vars()>& derive) const {
    return context_.constants.once(std::move(what), std::move(operands), derive);
  }
  /// The version of the default domain.
  int64_t opset() const { return scope_.opset; }
  const std::string& name() const { return name_; }

  /// Declares that something does not affect this node's result.
  void ignore(std::string_view attribute) const { read(attribute); }
  void ignore_input(size_t slot) const { item(slot); }
  /// Throws Unsupported, naming an attribute or an input that was neither read nor ignored.
  void refuse_unread() const;
  /// For an importer that adds far more nodes than it has inputs and outputs.
  void pay_for_nodes(size_t count) const;
  /// For one that makes constants of its own.
  void pay_for_bytes(size_t bytes) const { context_.budget.spend(bytes); }

  /// An input that must be there.
  Var operator[](size_t slot) const;
  /// An input, or an absent Var.
  Var optional(size_t slot) const;
  Item item(size_t slot) const;
  const Items& items() const;
  size_t input_count() const { return inputs_.size(); }
  /// The inputs of a variadic operator: at least one.
  Vars inputs() const;
  /// The single integer of an input that must be known at import.
  int64_t known_integer(size_t slot) const;
  /// A list that later opsets moved from an attribute to an input; absent if it is in neither.
  Var input_or_attribute(size_t slot, std::string_view attribute) const;

  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  /// Asking does not count as reading.
  bool has(std::string_view attribute) const { return find(attribute).value != nullptr; }
  /// The accessors throw on a value of another type, and on an absent one if they lack a fallback.
  int64_t integer(std::string_view attribute) const;
  int64_t integer(std::string_view attribute, int64_t fallback) const;
  /// 0 or 1. Runtimes differ on what any other value means.
  bool flag(std::string_view attribute, bool fallback = false) const;
  float number(std::string_view attribute, float fallback) const;
  std::string_view text(std::string_view attribute) const;
  std::string_view text(std::string_view attribute, std::string_view fallback) const;
  /// Lists are empty when absent.
  std::vector<int64_t> integers(std::string_view attribute) const;
  std::vector<float> numbers(std::string_view attribute) const;
  std::vector<std::string_view> texts(std::string_view attribute) const;
  Item tensor(std::string_view attribute) const;
  /// All of them, for a custom operator.
  NodeAttributes attributes() const;
  /// An attribute that names an element type.
  DType dtype(std::string_view attribute, DType fallback) const;
  /// One that names the type of intermediate sums, which the predictor's precision decides.
  void ignore_precision(std::string_view attribute) const;

  /// The position of a string attribute among `options`, as an enumerator. Absent gives the first.
  template <class Enum = size_t>
  Enum choice(std::string_view attribute, std::initializer_list<std::string_view> options) const {
    return static_cast<Enum>(position_among(attribute, options));
  }

  /// Lowers a graph attribute on these inputs, inside a branch or a loop of the builder. It may
  /// read any name that is visible where it was written.
  Items lower_graph(std::string_view attribute, const Items& inputs) const;
  /// The same, into the graph that this node is in.
  Items inline_graph(std::string_view attribute, const Items& inputs) const;
  const GraphProto& graph(std::string_view attribute) const;

 private:
  using Kind = AttributeProto::Kind;
  /// An attribute with its references followed, and the scope in which it was written.
  struct Found {
    const AttributeProto* value = nullptr;
    const Scope* scope = nullptr;
  };

  Found find(std::string_view attribute) const;
  /// Null if it is absent.
  const AttributeProto* read(std::string_view attribute) const;
  const AttributeProto& get(std::string_view attribute) const;
  template <class T>
  T single(std::string_view attribute, Kind kind, std::vector<T> AttributeProto::*field,
           const char* noun) const;
  template <class T>
  std::vector<T> list(std::string_view attribute, Kind kind, std::vector<T> AttributeProto::*field,
                      const char* noun) const;
  NodeAttributes::Value any_value(std::string_view attribute) const;
  size_t position_among(std::string_view attribute,
                        std::initializer_list<std::string_view> options) const;

  const ImportContext& context_;
  const Scope& scope_;
  const NodeProto& node_;
  std::string name_;
  Items inputs_;
  mutable std::vector<bool> input_was_read_;
  mutable std::vector<bool> attribute_was_read_;
};

/// An operator's name, and a function that gives one tensor, several, or any items.
class OperatorImporter {
 public:
  constexpr OperatorImporter(std::string_view name, Var (*lower)(const Call&))
      : name_(name), one_(lower) {}
  constexpr OperatorImporter(std::string_view name, Vars (*lower)(const Call&))
      : name_(name), several_(lower) {}
  constexpr OperatorImporter(std::string_view name, Items (*lower)(const Call&))
      : name_(name), any_(lower) {}

  std::string_view name() const { return name_; }
  Items operator()(const Call& call) const;

 private:
  std::string_view name_;
  Var (*one_)(const Call&) = nullptr;
  Vars (*several_)(const Call&) = nullptr;
  Items (*any_)(const Call&) = nullptr;
};
using OperatorImporters = std::span<const OperatorImporter>;

}  // namespace skiff::onnx

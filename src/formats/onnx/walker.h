// Walks a model's graphs in order, keeping what each name stands for, and lowers each node.
// A call of one of the model's own functions is lowered in place.
#pragma once

#include <string>
#include <unordered_map>

#include "formats/onnx/call.h"
#include "formats/onnx/name_table.h"
#include "formats/onnx/tensors.h"

namespace skiff::onnx {

/// The names of one graph or function body.
struct Scope {
  int64_t opset = 0;
  int depth = 0;
  const Scope* parent = nullptr;  ///< whose names are visible too
  /// Inside a function: the function, and the node that called it.
  const FunctionProto* function = nullptr;
  const Call* caller = nullptr;
  NameTable<std::string_view, Item> names;

  Scope child() const { return {opset, depth + 1, this, function, caller}; }
  /// The empty name is an absent item.
  Item look_up(std::string_view name) const;
};

const AttributeProto* find_attribute(const std::vector<AttributeProto>& attributes,
                                     std::string_view name);

/// The version of the default domain, or `fallback` if it is not listed.
int64_t default_opset(const std::vector<Opset>& opsets, int64_t fallback);

class Walker {
 public:
  Walker(const ModelProto& model, TensorReader tensors);

  /// Throws one Unsupported that lists every operator without a lowering.
  void check_operators() const;

  /// `scope` holds the graph's inputs. Returns its outputs.
  Items lower(const GraphProto& graph, Scope& scope);

  Item constant(const TensorProto& tensor);
  Item constant(const SparseTensorProto& tensor);
  Builder& builder() { return builder_; }
  std::string_view producer() const { return model_.producer; }

 private:
  struct Survey;

  const Lowering* find_lowering(const NodeProto& node) const;
  const FunctionProto* find_function(const NodeProto& node) const;
  void survey(const GraphProto& graph, int depth, Survey& found) const;
  std::string unique_name(const NodeProto& node, const Scope& scope);
  void lower_node(const NodeProto& node, Scope& scope);
  Items lower_function(const FunctionProto& function, const Call& call, const Scope& outer);

  const ModelProto& model_;
  TensorReader tensors_;
  Builder builder_;
  std::unordered_map<std::string_view, const Lowering*> lowerings_;
  std::unordered_map<std::string, const FunctionProto*> functions_;
  NameTable<std::string, int> name_uses_;
  int64_t walked_nodes_ = 0;
};

}  // namespace skiff::onnx

// Walks a model's graphs in order, keeping what each name stands for, and lowers each node.
// A call of one of the model's own functions is lowered in place.
#pragma once

#include <string>
#include <unordered_map>

#include "formats/onnx/call.h"
#include "formats/onnx/constants.h"
#include "formats/onnx/name_table.h"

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

  Scope child(int own_depth) const { return {opset, own_depth, this, function, caller}; }
  /// The empty name is an absent item.
  Item look_up(std::string_view name) const;
};

class Walker {
 public:
  Walker(const ModelProto& model, TensorReader tensors, Budget& budget);

  /// Throws one Unsupported that lists every operator without a lowering for its opset.
  void check_operators(int64_t opset) const;

  /// `scope` holds the graph's inputs. Returns its outputs.
  Items lower(const GraphProto& graph, Scope& scope);

  Constants& constants() { return constants_; }
  Budget& budget() { return budget_; }
  Builder& builder() { return builder_; }

 private:
  struct Survey;

  const OperatorImporter* find_lowering(const NodeProto& node) const;
  const FunctionProto* find_function(const NodeProto& node) const;
  void survey(const GraphProto& graph, int64_t opset, int depth, Survey& found) const;
  std::string unique_name(const NodeProto& node, const Scope& scope);
  void lower_node(const NodeProto& node, Scope& scope);
  Items lower_function(const FunctionProto& function, const Call& call, const Scope& outer);

  const ModelProto& model_;
  Budget& budget_;
  Builder builder_;
  Constants constants_;
  std::unordered_map<std::string_view, const OperatorImporter*> lowerings_;
  std::unordered_map<std::string, const FunctionProto*> functions_;
  NameTable<std::string, int> name_uses_;
  int64_t walked_nodes_ = 0;
};

}  // namespace skiff::onnx

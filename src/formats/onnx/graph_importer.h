// Walks a model's graphs in order, keeping what each name stands for, and lowers each node.
// A call of one of the model's own functions is lowered in place.
#pragma once

#include <string>
#include <unordered_map>

#include "formats/onnx/call.h"

namespace skiff::onnx {

class GraphImporter {
 public:
  GraphImporter(const ModelProto& model, TensorReader tensors, Budget& budget);

  /// Throws one Unsupported that lists every operator without an importer for its opset.
  void check_operators(int64_t opset) const;

  /// `scope` holds the graph's inputs. Returns its outputs.
  Items lower(const GraphProto& graph, Scope& scope);

  Builder& builder() { return builder_; }

 private:
  struct Survey;

  const OperatorImporter* find_importer(const NodeProto& node) const;
  const FunctionProto* find_function(const NodeProto& node) const;
  void survey(const GraphProto& graph, int64_t opset, int depth, Survey& found) const;
  std::string unique_name(const NodeProto& node, const Scope& scope);
  void lower_node(const NodeProto& node, Scope& scope);
  Items lower_call(const NodeProto& node, const Call& call, const Scope& scope);
  Items lower_function(const FunctionProto& function, const Call& call, const Scope& outer);

  const ModelProto& model_;
  Budget& budget_;
  Builder builder_;
  Constants constants_;
  ImportContext context_{
      builder_, budget_, constants_,
      [this](const GraphProto& graph, Scope& scope) { return lower(graph, scope); }};
  std::unordered_map<std::string_view, const OperatorImporter*> importers_;
  std::unordered_map<std::string, const FunctionProto*> functions_;
  NameTable<std::string, int> name_uses_;
  int64_t walked_nodes_ = 0;
};

}  // namespace skiff::onnx

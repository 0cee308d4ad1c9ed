// Walks subgraphs. It gives each operator's importer its operands, and rounds the results.
#pragma once

#include "formats/tflite/call.h"
#include "formats/tflite/constants.h"

namespace skiff::tflite {

class GraphImporter final : public Context {
 public:
  /// Throws Unsupported with all the missing operators of the subgraph `entry` and of those that it
  /// calls. Then runs the initialisers of its variables.
  GraphImporter(const ModelDef& parsed, int64_t entry, Budget& budget);

  Items run(int64_t subgraph, const Items& arguments) override;

 private:
  /// One call of a subgraph.
  struct Frame {
    const Subgraph& graph;
    const std::vector<bool>& is_image;
    std::map<int64_t, Item> items;

    void store(int64_t index, Item item);
  };

  /// Null for an operator that Skiff lacks.
  const OperatorImporter* find_importer(const OperatorDef& op) const;
  void check_operators(const std::set<int64_t>& subgraphs) const;
  std::vector<bool> find_images(const Subgraph& graph) const;

  Item fetch(Frame& frame, int64_t index);
  Item constant_item(const Subgraph& graph, const TensorDef& tensor);
  Var dequantized_blocks(const Subgraph& graph, const TensorDef& tensor, Var levels);
  void lower(Frame& frame, const OperatorDef& op);

  Constants constants_;
  /// By whether it is custom, and its name.
  std::map<std::pair<bool, std::string_view>, const OperatorImporter*> importers_;
  std::map<int64_t, std::vector<bool>> images_;  ///< by subgraph
  int64_t depth_ = 0;
  int64_t operands_ = 0;  ///< so far; calls may multiply without adding a node
};

}  // namespace skiff::tflite

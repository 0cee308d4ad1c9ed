#include "formats/external_data.h"

#include "base/components.h"
#include "formats/onnx/import.h"
#include "formats/onnx/proto.h"

namespace skiff {
namespace {

struct DataLocations {
  std::set<std::string> found;

  void add(const onnx::TensorProto& tensor) {
    for (const auto& [key, value] : tensor.external) {
      if (tensor.is_external && key == "location") found.emplace(value);
    }
  }
  void add(const onnx::SparseTensorProto& tensor) {
    add(tensor.values);
    add(tensor.indices);
  }
  void add(const onnx::AttributeProto& attribute) {
    if (attribute.tensor) add(*attribute.tensor);
    if (attribute.sparse_tensor) add(*attribute.sparse_tensor);
    if (attribute.graph) add(*attribute.graph);
  }
  void add(const onnx::NodeProto& node) { add(node.attributes); }
  void add(const onnx::GraphProto& graph) {
    add(graph.initializers);
    add(graph.sparse_initializers);
    add(graph.nodes);
  }
  void add(const onnx::FunctionProto& function) {
    add(function.body);
    add(function.defaults);
  }
  template <class Message>
  void add(const std::vector<Message>& messages) {
    for (const Message& message : messages) add(message);
  }
};

}  // namespace

std::set<std::string> external_data_files([[maybe_unused]] Bytes model) {
  DataLocations locations;
  if constexpr (has_component("onnx")) {
    if (onnx::is_model(model)) {
      const onnx::ModelProto proto = onnx::parse_model(model);
      locations.add(proto.graph);
      locations.add(proto.functions);
    }
  }
  return locations.found;
}

}  // namespace skiff

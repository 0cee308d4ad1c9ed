// From a model's bytes to a Network: its inputs, its outputs and its metadata.
#include "formats/onnx/import.h"

#include <algorithm>
#include <unordered_set>

#include "formats/onnx/graph_importer.h"
#include "formats/onnx/lower/families.h"
#include "formats/onnx/narrow/carriers.h"
#include "formats/onnx/narrow/conversions.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/opsets.h"

namespace skiff::onnx {
namespace {

/// What the file declares, after checking that Skiff has the type.
TensorInfo declared(std::string_view role, const ValueInfoProto& value) try {
  if (!value.container.empty())
    unsupported("type {} is not supported, only tensors", value.container);
  TensorInfo info{.name = std::string(value.name)};
  if (value.type != 0 || role == "input") info.dtype = element_type(value.type);
  if (value.dims) info.shape = Shape(*value.dims);
  return info;
} catch (const Error&) {
  rethrow_within(skiff::format("{} '{}'", role, value.name));
}

/// Older files list their weights among the inputs too.
void add_inputs(const GraphProto& graph, Builder& builder, Scope& scope, Network& network) {
  std::unordered_set<std::string_view> weights;
  for (const TensorProto& tensor : graph.initializers) weights.insert(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    weights.insert(tensor.values.name);
  }
  for (const ValueInfoProto& input : graph.inputs) {
    if (weights.contains(input.name)) continue;
    const TensorInfo& info = network.inputs.emplace_back(declared("input", input));
    const Type type = info.shape ? Type{info.dtype, *info.shape} : Type::unranked(info.dtype);
    const bool is_new = scope.names.add(input.name, Item{from_model_input(builder.input(type))});
    require(is_new, "the model has two inputs named '{}'", input.name);
  }
}

}  // namespace

bool is_model(Bytes bytes) {
  // The IR version comes first. Then comes the tag of another field of ModelProto.
  constexpr std::string_view kSecondTags = "\x12\x1a\x22\x28\x32\x3a\x42\x72";
  const std::string_view text = as_text(bytes);
  return text.size() >= 2 && text[0] == '\x08' && static_cast<uint8_t>(text[1]) < 0x80 &&
         (text.size() == 2 || kSecondTags.find(text[2]) != std::string_view::npos);
}

Network import_model(Bytes model, const std::string& path, const MappedFile* file) {
  ModelProto proto = parse_model(model);
  sort_nodes(proto.graph);
  Scope scope{.opset = default_opset(proto.opsets, 0)};
  Budget budget(model.size());
  GraphImporter graph_importer(proto, TensorReader(path, file, budget), budget);
  graph_importer.check_operators(scope.opset);
  require(!proto.graph.outputs.empty(), "the ONNX model has no outputs");

  Network network{.format = "onnx"};
  for (const auto& [key, value] : proto.metadata) network.metadata[std::string(key)] = value;
  graph_importer.builder().set_name("input");
  add_inputs(proto.graph, graph_importer.builder(), scope, network);
  for (const ValueInfoProto& output : proto.graph.outputs) {
    network.outputs.push_back(declared("output", output));
  }
  Vars outputs = to_vars(graph_importer.lower(proto.graph, scope));
  graph_importer.builder().set_name("output");
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = to_model_output(outputs[i]);
    TensorInfo& info = network.outputs[i];
    info.dtype = outputs[i].dtype();
    if (!info.shape && outputs[i].ranked()) info.shape = outputs[i].type().shape;
  }
  network.graph = graph_importer.builder().finish(outputs);
  carry_narrow_types(network.graph);
  return network;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto family : kFamilies) {
    for (const OperatorImporter& importer : family()) names.emplace_back(importer.name());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace skiff::onnx

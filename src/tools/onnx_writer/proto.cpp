// The field numbers are those of onnx.proto.
#include "tools/onnx_writer/proto.h"

#include <protozero/pbf_writer.hpp>

#include "base/convert.h"
#include "base/error.h"
#include "skiff/skiff.h"

namespace skiff::tools::onnx_writer {
namespace {

using Message = protozero::pbf_writer;

constexpr int64_t kIrVersion = 9;
constexpr std::string_view kMicrosoftDomain = "com.microsoft";
/// Protobuf's limit of 2 GiB, less some room for what is not a weight.
constexpr size_t kMaxWeightBytes = size_t{2000} << 20;

void put_tensor(Message message, const std::string& name, const Tensor& tensor) {
  for (const int64_t size : tensor.shape()) message.add_int64(1, size);
  message.add_int64(2, type_code(tensor.dtype()));
  message.add_string(8, name);
  if (tensor.bytes() > 0) {
    message.add_bytes(9, static_cast<const char*>(tensor.data()), tensor.bytes());
  }
}

// Each of these gives the AttributeProto.AttributeType.
int put_value(Message& message, float value) {
  message.add_float(2, value);
  return 1;
}
int put_value(Message& message, int64_t value) {
  message.add_int64(3, value);
  return 2;
}
int put_value(Message& message, const std::string& value) {
  message.add_string(4, value);
  return 3;
}
int put_value(Message& message, const GraphBytes& value) {
  message.add_message(6, value.bytes);
  return 5;
}
int put_value(Message& message, const std::vector<int64_t>& values) {
  for (const int64_t value : values) message.add_int64(8, value);
  return 7;
}
int put_value(Message& message, const Names& values) {
  for (const std::string& value : values) message.add_string(9, value);
  return 8;
}

void put_attribute(Message message, const Attribute& attribute) {
  message.add_string(1, attribute.name);
  const auto put = [&](const auto& value) { return put_value(message, value); };
  message.add_enum(20, std::visit(put, attribute.value));
}

void put_value_info(Message message, const TensorInfo& info) {
  message.add_string(1, info.name);
  Message type(message, 2);
  Message tensor(type, 1);
  tensor.add_int64(1, type_code(info.dtype));
  if (!info.shape) return;
  // A nested writer would drop a scalar's empty shape.
  std::string bytes;
  Message shape(bytes);
  for (int axis = 0; axis < info.shape->rank(); ++axis) {
    Message dimension(shape, 1);
    if ((*info.shape)[axis] == kFree) {
      dimension.add_string(2, skiff::format("{}_{}", info.name, axis));
    } else {
      dimension.add_int64(1, (*info.shape)[axis]);
    }
  }
  tensor.add_message(2, bytes);
}

}  // namespace

std::string File::unique(std::set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  while (!taken.insert(name).second) name = skiff::format("{}_{}", wanted, ++renamed);
  return name;
}

int64_t type_code(DType dtype) {
  // In DType's order.
  constexpr int64_t kCodes[] = {1, 10, 16, 11, 3, 5, 6, 7, 2, 4, 12, 13, 9};
  if (is_narrow(dtype)) unsupported("tensors of {} cannot be written", dtype);
  return kCodes[static_cast<size_t>(dtype)];
}

std::string GraphProto::new_value(const std::string& role) {
  return file_.unique(file_.value_names, layer_ + "/" + role);
}

std::string GraphProto::constant(const Tensor& tensor) {
  return constants_.emplace_back(new_value("constant"), tensor).first;
}

std::string GraphProto::scalar(double value, DType dtype) {
  return constant(from_doubles(dtype, {}, {&value, 1}));
}

Names GraphProto::nodes(const char* op, size_t outputs, Names inputs, Attributes attributes) {
  const size_t fewest = std::string_view(op) == "Loop" ? 2 : 0;
  while (inputs.size() > fewest && inputs.back().empty()) inputs.pop_back();
  // The layer's own name is left for the node that computes it.
  const bool converts = std::string_view(op).ends_with("Linear");
  const std::string name = file_.unique(file_.node_names, converts ? layer_ + "/" + op : layer_);
  file_.read.insert(inputs.begin(), inputs.end());
  Names results(outputs);
  for (std::string& result : results) result = new_value(op);
  nodes_.push_back({op, name, std::move(inputs), results, std::move(attributes)});
  return results;
}

std::string GraphProto::node(const char* op, Names inputs, Attributes attributes) {
  return nodes(op, 1, std::move(inputs), std::move(attributes))[0];
}

void GraphProto::name_as(const std::string& value, const std::string& name) {
  if (nodes_.empty() || nodes_.back().outputs != Names{value}) node("Identity", {value});
  nodes_.back().outputs = {name};
}

GraphBytes GraphProto::finish(std::span<const TensorInfo> inputs,
                              std::span<const TensorInfo> outputs) {
  std::erase_if(constants_,
                [&](const auto& constant) { return !file_.read.contains(constant.first); });
  size_t weight_bytes = 0;
  for (const auto& [name, tensor] : constants_) weight_bytes += tensor.bytes();
  if (weight_bytes > kMaxWeightBytes) {
    unsupported("the weights take {} MiB, and one ONNX file holds {}", weight_bytes >> 20,
                kMaxWeightBytes >> 20);
  }
  GraphBytes result;
  Message graph(result.bytes);
  for (const NodeProto& node : nodes_) {
    Message message(graph, 1);
    for (const std::string& name : node.inputs) message.add_string(1, name);
    for (const std::string& name : node.outputs) message.add_string(2, name);
    message.add_string(3, node.name);
    const bool is_microsoft = std::string_view(node.op).starts_with(kMicrosoftDomain);
    message.add_string(4, node.op + (is_microsoft ? kMicrosoftDomain.size() + 1 : 0));
    if (is_microsoft) message.add_string(7, std::string(kMicrosoftDomain));
    file_.has_microsoft_operators |= is_microsoft;
    for (const Attribute& attribute : node.attributes) put_attribute({message, 5}, attribute);
  }
  graph.add_string(2, "graph");
  for (const auto& [name, tensor] : constants_) put_tensor({graph, 5}, name, tensor);
  for (const TensorInfo& input : inputs) put_value_info({graph, 11}, input);
  for (const TensorInfo& output : outputs) put_value_info({graph, 12}, output);
  return result;
}

std::string model_bytes(const GraphBytes& graph, const File& file,
                        const std::map<std::string, std::string>& metadata) {
  std::string bytes;
  Message model(bytes);
  model.add_int64(1, kIrVersion);
  model.add_string(2, "skiff");
  model.add_string(3, version());
  model.add_message(7, graph.bytes);
  Message(model, 8).add_int64(2, file.opset);
  if (file.has_microsoft_operators) {
    Message opset(model, 8);
    opset.add_string(1, std::string(kMicrosoftDomain));
    opset.add_int64(2, 1);
  }
  for (const auto& [key, value] : metadata) {
    Message entry(model, 14);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
  return bytes;
}

}  // namespace skiff::tools::onnx_writer

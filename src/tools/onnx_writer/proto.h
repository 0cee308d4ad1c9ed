// ONNX's messages on the wire. Values are known by their names here.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "skiff/model.h"

namespace skiff::tools::onnx_writer {

/// An empty name is an absent operand.
using Names = std::vector<std::string>;

/// A GraphProto's bytes.
struct GraphBytes {
  std::string bytes;
};

struct Attribute {
  const char* name;
  std::variant<int64_t, float, std::string, std::vector<int64_t>, Names, GraphBytes> value;
};
using Attributes = std::vector<Attribute>;

/// What all the graphs of one file share.
struct File {
  /// `wanted`, or that with a number if it is taken.
  std::string unique(std::set<std::string>& taken, const std::string& wanted);

  int64_t opset = 19;
  bool has_microsoft_operators = false;
  std::set<std::string> node_names;
  std::set<std::string> value_names;
  std::set<std::string> read;  ///< the values that some node takes
  int64_t renamed = 1;
};

/// A TensorProto.DataType.
int64_t type_code(DType dtype);

class GraphProto {
 public:
  explicit GraphProto(File& file) : file_(file) {}

  File& file() { return file_; }
  /// Names the nodes and values that follow.
  void set_layer(const std::string& name) { layer_ = name.empty() ? "node" : name; }
  std::string new_value(const std::string& role);

  std::string constant(const Tensor& tensor);
  std::string scalar(double value, DType dtype);
  /// An operator of ONNX Runtime's own is written as "com.microsoft.MatMulNBits".
  Names nodes(const char* op, size_t outputs, Names inputs, Attributes attributes = {});
  std::string node(const char* op, Names inputs, Attributes attributes = {});
  /// Gives a value another name, with an Identity unless the last node has just made it.
  void name_as(const std::string& value, const std::string& name);

  GraphBytes finish(std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs);

 private:
  struct NodeProto {
    const char* op;
    std::string name;
    Names inputs;
    Names outputs;
    Attributes attributes;
  };

  File& file_;
  std::string layer_ = "node";
  std::vector<NodeProto> nodes_;
  std::vector<std::pair<std::string, Tensor>> constants_;
};

std::string model_bytes(const GraphBytes& graph, const File& file,
                        const std::map<std::string, std::string>& metadata);

}  // namespace skiff::tools::onnx_writer

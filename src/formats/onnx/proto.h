// The messages of onnx.proto, with the fields that inference needs.
//
// Strings and tensors are views into the file, so parsing never touches a weight.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.h"

namespace skiff::onnx {

using StringPairs = std::vector<std::pair<std::string_view, std::string_view>>;

struct TensorProto {
  std::string_view encoded;  ///< the whole message, to tell a repeat from a contradiction
  std::string_view name;
  int32_t type = 0;
  /// float or double, if the elements are in the field of that type.
  int32_t field_type = 0;
  std::vector<int64_t> dims;
  /// Little-endian elements, in pieces: raw_data, float_data or double_data.
  std::vector<std::string_view> raw;
  /// int32_data, int64_data or uint64_data.
  std::vector<int64_t> integers;
  bool is_external = false;
  StringPairs external;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dims;
};

struct GraphProto;

struct AttributeProto {
  /// kOther is also that of an attribute whose declared type and fields disagree.
  enum class Kind : uint8_t { kEmpty, kFloats, kIntegers, kStrings, kTensor, kGraph, kOther };

  std::string_view encoded;
  std::string_view name;
  Kind kind = Kind::kEmpty;
  /// In a function: the caller's attribute that this one stands for.
  std::string_view reference;
  /// Whether the file declares a list. A single value is held as a list of one too.
  bool is_list = false;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<SparseTensorProto> sparse_tensor;
  std::unique_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  ///< empty for the default one, however the file spells it
  std::string_view type;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;  ///< sorted by name, each once
};

struct ValueInfoProto {
  std::string_view name;
  /// "sequence", "map", "optional" or "sparse tensor"; empty for a tensor.
  std::string_view container;
  int32_t type = 0;
  std::optional<std::vector<int64_t>> dims;  ///< kFree for a named or an unknown size
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view encoded;
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;  ///< sorted by name, each once
  std::vector<Opset> opsets;
};

struct ModelProto {
  GraphProto graph;
  std::vector<Opset> opsets;
  std::vector<FunctionProto> functions;
  StringPairs metadata;
};

/// Null if it is absent.
const AttributeProto* find_attribute(const std::vector<AttributeProto>& attributes,
                                     std::string_view name);

/// Throws Error if the bytes are cut short or damaged.
ModelProto parse_model(Bytes bytes);

}  // namespace skiff::onnx

// The tables of LiteRT's schema.fbs as structs, which point into the file. Indices of tensors and
// buffers have been checked.
#pragma once

#include <map>

#include "base/flat_table.h"
#include "ir/type.h"

namespace skiff::tflite {

using Ints = std::vector<int64_t>;

/// Those of the schema's TensorType that are no plain DType.
enum TypeCode : uint8_t { kComplex64 = 8, kResource = 13, kInt4 = 17, kInt2 = 19, kUInt4 = 20 };

/// A level q stands for (q - zero_point) * scale.
struct QuantizationDef {
  std::vector<float> scales;  ///< one, or one for each index along `axis`
  Ints zero_points;           ///< as many
  int64_t axis = 0;

  bool operator==(const QuantizationDef&) const = default;
};

struct TensorDef {
  std::string name;
  uint8_t type = 0;
  Ints shape;      ///< with 1 for a free size
  Ints signature;  ///< the same with kFree
  size_t buffer = 0;
  Bytes data;  ///< empty unless it is a constant
  QuantizationDef quantization;
  uint8_t details_kind = 0;  ///< of a quantisation that `details` describes instead
  FlatTable details;
  FlatTable sparsity;
  bool is_variable = false;
  bool is_external = false;

  /// Narrower integers give bytes. Throws Unsupported for a type that Skiff lacks.
  DType dtype() const;
  Type declared_type() const { return {dtype(), Shape(signature)}; }
  /// Some converters also give a scale to floats, and to indices.
  bool is_quantized() const;
};

struct OperatorDef {
  std::string_view name;  ///< the builtin's, or the custom code
  bool is_custom = false;
  int64_t version = 1;
  Ints inputs;  ///< -1 for an absent one
  Ints outputs;
  FlatTable options;
  Bytes custom_options;  ///< a FlexBuffer, by convention
};

struct Subgraph {
  std::vector<TensorDef> tensors;
  std::vector<OperatorDef> operators;
  Ints inputs;
  Ints outputs;
};

using TensorNames = std::multimap<int64_t, std::string>;

struct SignatureDef {
  std::string key;
  int64_t subgraph = 0;
  TensorNames inputs;
  TensorNames outputs;
};

struct OperatorCode {
  std::string name;
  bool is_custom = false;
  int64_t version = 1;
};

struct ModelDef {
  std::vector<OperatorCode> codes;
  std::vector<Subgraph> subgraphs;
  std::vector<SignatureDef> signatures;
  std::map<std::string, Bytes> metadata;

  /// Throws Error if there is none.
  const Subgraph& subgraph(int64_t index) const;
};

/// `buffer` is the start of `file`.
ModelDef parse_model(FlatBuffer& buffer, Bytes file);

}  // namespace skiff::tflite

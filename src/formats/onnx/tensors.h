// ONNX's element types, and the one copy of each weight: from the file's pages into a Tensor.
#pragma once

#include <map>
#include <string>

#include "formats/onnx/proto.h"
#include "skiff/tensor.h"

namespace skiff::onnx {

/// For a TensorProto.DataType. Throws Unsupported, with the type's name, if Skiff lacks it.
DType element_type(int64_t code);

/// int4 and uint4, which are read only as quantised values, and stored one to a byte.
bool is_four_bits(int64_t code);
DType storage_type(int64_t code);

class TensorReader {
 public:
  /// The arguments are those of import_model.
  TensorReader(std::string model_path, const MappedFile* file)
      : model_path_(std::move(model_path)), file_(file) {}

  Tensor read(const TensorProto& proto);
  Tensor read(const SparseTensorProto& proto);

 private:
  Tensor read_elements(const TensorProto& proto, DType dtype, const Shape& shape);
  Tensor read_external(const TensorProto& proto, DType dtype, const Shape& shape);
  const MappedFile& open_external(std::string_view location);

  std::string model_path_;
  const MappedFile* file_;
  std::map<std::string_view, MappedFile> external_files_;
};

}  // namespace skiff::onnx

// ONNX's element types, and the one copy of each weight: from the file's pages into a Tensor.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "formats/onnx/budget.h"
#include "formats/onnx/proto.h"
#include "ir/type.h"

namespace skiff::onnx {

/// For a TensorProto.DataType. Throws Unsupported, with the type's name, if Skiff lacks it.
DType element_type(int64_t code);

/// Whether a file holds several elements of that type in a byte.
bool shares_bytes(int64_t code);
/// Gives each such element a byte, of the type that carries it.
Tensor unpack_elements(const Tensor& bytes, const Type& type);

class TensorReader {
 public:
  /// The first arguments are those of import_model.
  TensorReader(std::string model_path, const MappedFile* file, Budget& budget)
      : model_path_(std::move(model_path)), file_(file), budget_(budget) {}

  /// Elements that share bytes stay so, in a list of uint8.
  Tensor read(const TensorProto& proto);
  Tensor read(const SparseTensorProto& proto);

  /// The first tensor seen here with the same external bytes, type and shape; else `proto`.
  const TensorProto* first_alike(const TensorProto& proto);

 private:
  struct Place {
    const MappedFile* file;
    Bytes bytes;
  };

  Tensor read_elements(const TensorProto& proto, DType dtype, const Shape& shape);
  Place find_external(const TensorProto& proto);
  const MappedFile& open_external(std::string_view location);

  std::string model_path_;
  const MappedFile* file_;
  Budget& budget_;
  /// By device and inode, as one file has any number of names.
  std::map<std::pair<uint64_t, uint64_t>, MappedFile> external_files_;
  std::map<std::string_view, const MappedFile*> locations_;
  std::map<std::tuple<const std::byte*, int32_t, std::vector<int64_t>>, const TensorProto*> claims_;
};

}  // namespace skiff::onnx

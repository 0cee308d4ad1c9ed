// Decodes tensors. Every size is held to the bytes that are there before anything is allocated.
#include "formats/onnx/tensors.h"

#include <array>
#include <cstring>

#include "base/convert.h"
#include "base/math.h"
#include "base/narrow_types.h"
#include "base/parse.h"
#include "ir/packing.h"
#include "platform/pages.h"

namespace skiff::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// Indexed by TensorProto.DataType.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float", DType::kFloat32},
    {"uint8", DType::kUInt8},
    {"int8", DType::kInt8},
    {"uint16", DType::kUInt16},
    {"int16", DType::kInt16},
    {"int32", DType::kInt32},
    {"int64", DType::kInt64},
    {"string"},
    {"bool", DType::kBool},
    {"float16", DType::kFloat16},
    {"double", DType::kFloat64},
    {"uint32", DType::kUInt32},
    {"uint64", DType::kUInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::kBFloat16},
    {"float8e4m3fn", DType::kFloat8E4M3FN},
    {"float8e4m3fnuz", DType::kFloat8E4M3FNUZ},
    {"float8e5m2", DType::kFloat8E5M2},
    {"float8e5m2fnuz", DType::kFloat8E5M2FNUZ},
    {"uint4", DType::kUInt4},
    {"int4", DType::kInt4},
    {"float4e2m1", DType::kFloat4E2M1},
    {"float8e8m0", DType::kFloat8E8M0},
    {"uint2", DType::kUInt2},
    {"int2", DType::kInt2},
};

Shape checked_shape(const std::vector<int64_t>& dims) {
  for (const int64_t size : dims) require(size >= 0, "it has the negative size {}", size);
  return Shape(dims);
}

int64_t bytes_of(DType dtype, const Shape& shape) {
  return checked_mul(shape.elements(), static_cast<int64_t>(size_of(dtype)));
}

int64_t elements_in_a_byte(int64_t code) { return std::max(8 / bit_width(element_type(code)), 1); }

int64_t stored_bytes(const TensorProto& proto) {
  return ceil_div(bytes_of(element_type(proto.type), checked_shape(proto.dims)),
                  elements_in_a_byte(proto.type));
}

/// The same elements, under another type of their size.
Tensor relabelled(const Tensor& tensor, DType dtype) {
  return Tensor::view(dtype, tensor.shape(), tensor.data(), tensor.owner());
}

/// Gives the pages back piece by piece, so that even a huge weight is never in memory twice.
void copy_and_evict(Bytes from, std::byte* to, const MappedFile* file) {
  constexpr size_t kPiece = size_t{4} << 20;
  // The system maps a small piece again with the next, and most tensors are small.
  constexpr size_t kWorthEvicting = size_t{32} << 10;
  for (size_t done = 0; done < from.size(); done += kPiece) {
    const Bytes piece = from.subspan(done, std::min(kPiece, from.size() - done));
    platform::prefault(to + done, piece.size());
    std::memcpy(to + done, piece.data(), piece.size());
    if (file != nullptr && piece.size() >= kWorthEvicting) file->evict(piece);
  }
}

/// The integer fields hold the bits of a 16-bit float, not its value.
Tensor from_integer_field(const std::vector<int64_t>& values, DType dtype, const Shape& shape) {
  require(std::ssize(values) == shape.elements(), "shape {} needs {} values, but it has {}", shape,
          shape.elements(), values.size());
  if (!is_float(dtype)) return from_integers(dtype, shape, values);
  require(size_of(dtype) == 2, "it is {}, but holds integers", dtype);
  return relabelled(from_integers(DType::kUInt16, shape, values), dtype);
}

uint64_t parse_count(std::string_view key, std::string_view text) {
  const std::optional<uint64_t> count = parse_integer<uint64_t>(text);
  if (!count) fail("its external {} '{}' is not a count of bytes", key, text);
  return *count;
}

bool lies_within(const std::string& path, const std::string& folder) {
  const std::string real = real_path(folder);
  return real_path(path).starts_with(real.ends_with('/') ? real : real + '/');
}

/// From CACHE/REPOSITORY/snapshots, huggingface_hub links to REPOSITORY/blobs, and from there to
/// CACHE/blobs for the files that repositories share.
bool is_blob_of_snapshot(const std::string& path, const std::string& folder) {
  const std::string real = real_path(folder);
  const size_t snapshots = real.rfind("/snapshots/");
  if (snapshots == std::string::npos) return false;
  const std::string repository = real.substr(0, snapshots);
  const std::string blob = real_path(path);
  return blob.starts_with(repository + "/blobs/") ||
         blob.starts_with(folder_of(repository) + "/blobs/");
}

}  // namespace

DType element_type(int64_t code) {
  if (code < 0 || code >= std::ssize(kElementTypes)) {
    unsupported("element type number {} is not supported", code);
  }
  const ElementType& type = kElementTypes[code];
  if (!type.dtype) unsupported("element type {} is not supported", type.name);
  return *type.dtype;
}

bool shares_bytes(int64_t code) { return elements_in_a_byte(code) > 1; }

Tensor unpack_elements(const Tensor& bytes, const Type& type) {
  const int64_t count = type.shape.elements();
  const CodeFormat codes{bit_width(type.dtype), carrier_of(type.dtype) == DType::kInt8};
  return unpack_codes(bytes, codes, {count}, count).reshaped(type.shape);
}

Tensor TensorReader::read(const TensorProto& proto) try {
  const DType dtype = element_type(proto.type);
  const Shape shape = checked_shape(proto.dims);
  if (shares_bytes(proto.type)) return read_elements(proto, DType::kUInt8, {stored_bytes(proto)});
  if (is_narrow(dtype)) return relabelled(read_elements(proto, DType::kUInt8, shape), dtype);
  // Kernels rely on a bool being 0 or 1, which a byte from a file need not be.
  if (dtype == DType::kBool) return convert(read_elements(proto, DType::kUInt8, shape), dtype);
  return read_elements(proto, dtype, shape);
} catch (const Error&) {
  rethrow_within(skiff::format("tensor '{}'", proto.name));
}

Tensor TensorReader::read(const SparseTensorProto& proto) {
  Tensor values = read(proto.values);
  if (shares_bytes(proto.values.type)) {
    const DType dtype = element_type(proto.values.type);
    values = relabelled(unpack_elements(values, {dtype, Shape(proto.values.dims)}), dtype);
  }
  const std::vector<int64_t> indices = to_integers(read(proto.indices));
  const Shape shape = checked_shape(proto.dims);
  // An index is one position in the flat tensor, or one coordinate for each axis.
  const Shape space = proto.indices.dims.size() == 2 ? shape : Shape{shape.elements()};
  require(std::ssize(indices) == values.elements() * space.rank(),
          "sparse tensor '{}' has {} values but {} indices", proto.values.name, values.elements(),
          indices.size());
  try {
    budget_.spend(static_cast<size_t>(bytes_of(values.dtype(), shape)));
  } catch (const Error&) {
    rethrow_within(skiff::format("sparse tensor '{}'", proto.values.name));
  }
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  const size_t size = size_of(values.dtype());
  for (int64_t i = 0; i < values.elements(); ++i) {
    int64_t position = 0;
    for (int axis = 0; axis < space.rank(); ++axis) {
      const int64_t index = indices[i * space.rank() + axis];
      require(index >= 0 && index < space[axis], "sparse tensor '{}' has index {} outside {}",
              proto.values.name, index, shape);
      position = position * space[axis] + index;
    }
    std::memcpy(static_cast<std::byte*>(dense.data()) + position * size,
                static_cast<const std::byte*>(values.data()) + i * size, size);
  }
  return dense;
}

const TensorProto* TensorReader::first_alike(const TensorProto& proto) try {
  if (!proto.is_external) return &proto;
  const std::byte* start = find_external(proto).bytes.data();
  return claims_.try_emplace({start, proto.type, proto.dims}, &proto).first->second;
} catch (const Error&) {
  rethrow_within(skiff::format("tensor '{}'", proto.name));
}

Tensor TensorReader::read_elements(const TensorProto& proto, DType dtype, const Shape& shape) {
  if (proto.is_external) {
    const Place place = find_external(proto);
    budget_.spend(place.bytes.size(), static_cast<size_t>(elements_in_a_byte(proto.type)));
    Tensor tensor(dtype, shape);
    copy_and_evict(place.bytes, static_cast<std::byte*>(tensor.data()), place.file);
    return tensor;
  }
  int64_t present = 0;
  for (const std::string_view piece : proto.raw) present += std::ssize(piece);
  if (!proto.integers.empty()) {
    require(present == 0, "it has values in two fields");
    return from_integer_field(proto.integers, dtype, shape);
  }
  require(present == 0 || proto.field_type == 0 || proto.field_type == proto.type,
          "it is {}, but holds values of type {}", dtype, kElementTypes[proto.field_type].name);
  require(present == bytes_of(dtype, shape), "{}{} needs {} bytes, but it has {}", dtype, shape,
          bytes_of(dtype, shape), present);
  Tensor tensor(dtype, shape);
  auto* out = static_cast<std::byte*>(tensor.data());
  for (const std::string_view piece : proto.raw) {
    copy_and_evict(as_bytes(piece), out, file_);
    out += piece.size();
  }
  return tensor;
}

TensorReader::Place TensorReader::find_external(const TensorProto& proto) {
  const auto needed = static_cast<uint64_t>(stored_bytes(proto));
  std::string_view location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const auto& [key, value] : proto.external) {
    if (key == "location") location = value;
    if (key == "offset") offset = parse_count(key, value);
    if (key == "length") length = parse_count(key, value);
  }
  require(length == 0 || length == needed, "{}{} needs {} bytes, but its external data has {}",
          kElementTypes[proto.type].name, Shape(proto.dims), needed, length);
  const MappedFile& file = open_external(location);
  const size_t size = file.bytes().size();
  require(offset <= size && needed <= size - offset,
          "external data file '{}' is cut short: it has {} bytes, and {} are needed at offset {}",
          location, size, needed, offset);
  return {&file, file.bytes().subspan(offset, needed)};
}

const MappedFile& TensorReader::open_external(std::string_view location) {
  if (const auto found = locations_.find(location); found != locations_.end()) {
    return *found->second;
  }
  require(!model_path_.empty(),
          "its data is in the separate file '{}', so load the model by its path, not from memory",
          location);
  require(!location.starts_with('/'),
          "external data file '{}' has an absolute path, and must lie in the model's folder",
          location);
  const std::string folder = folder_of(model_path_);
  const std::string path = skiff::format("{}/{}", folder, location);
  require(is_file(path), "external data file '{}' is missing: put it in the model's folder, {}",
          location, folder);
  // A hub's cache links the model and its data alike to files in one other folder.
  require(lies_within(path, folder) || is_blob_of_snapshot(path, folder) ||
              folder_of(real_path(path)) == folder_of(real_path(model_path_)),
          "external data file '{}' leads outside the model's folder: copy it into {}", location,
          folder);
  const platform::File file(path);
  const platform::FileStatus status = file.status();
  const auto [entry, is_new] = external_files_.try_emplace({status.device, status.inode}, file);
  if (is_new) budget_.add_data_file(entry->second.bytes().size());
  locations_[location] = &entry->second;
  return entry->second;
}

}  // namespace skiff::onnx

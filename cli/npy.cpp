// A file is a magic string, a version, the header's length, the header, and the elements. The
// header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"

namespace skiff::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

/// By DType. ml_dtypes saves bfloat16 as two opaque bytes.
constexpr auto kTypeCodes = std::to_array<std::string_view>(
    {"f4", "f2", "V2", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"});

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view take_bytes(std::string_view& text, size_t length) {
  require(length <= text.size(), "the file is cut short");
  const std::string_view part = text.substr(0, length);
  text.remove_prefix(length);
  return part;
}

/// Removes everything before the elements from `file`, and returns the header.
std::string_view take_header(std::string_view& file) {
  require(!file.starts_with("PK"), "it is an .npz archive; save one array with numpy.save");
  require(file.starts_with(kMagic), "it is not a .npy file");
  const int version =
      static_cast<unsigned char>(take_bytes(file, kMagic.size() + 2)[kMagic.size()]);
  require(version >= 1 && version <= 3, "its .npy version, {}, is unknown", version);
  const std::string_view length_bytes = take_bytes(file, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take_bytes(file, length);
}

/// The header from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find(key);
  require(start != std::string_view::npos, "its header lacks '{}'", key);
  header.remove_prefix(start + key.size());
  skip(header, "'\": ");
  return header;
}

DType parse_dtype(std::string_view descriptor) {
  require(!descriptor.starts_with('['), "it holds records, not numbers");
  std::string_view code = descriptor.substr(0, descriptor.find_first_of("'\""));
  skip(code, "<>|=");
  const auto* found = std::find(kTypeCodes.begin(), kTypeCodes.end(), code);
  require(found != kTypeCodes.end(), "its element type, '{}', is not a real number or a bool",
          code);
  return static_cast<DType>(found - kTypeCodes.begin());
}

Shape parse_shape_tuple(std::string_view text) {
  require(take_bytes(text, 1) == "(", "its shape is malformed");
  Shape shape;
  for (skip(text, " "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote "3L"
    const auto digits = take_bytes(text, std::min(text.find_first_of("L, )"), text.size()));
    const int64_t size = parse_integer<int64_t>(digits).value_or(-1);
    require(size >= 0, "its shape is malformed");
    shape.push_back(size);
  }
  return shape;
}

void swap_bytes(Tensor& tensor) {
  auto* bytes = static_cast<std::byte*>(tensor.data());
  const size_t size = size_of(tensor.dtype());
  for (size_t at = 0; at < tensor.bytes(); at += size) std::reverse(bytes + at, bytes + at + size);
}

Tensor from_fortran_order(const Tensor& source) {
  const Shape& shape = source.shape();
  const size_t size = size_of(source.dtype());
  Tensor result(source.dtype(), shape);
  for (int64_t from = 0; from < source.elements(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(static_cast<std::byte*>(result.data()) + to * size,
                static_cast<const std::byte*>(source.data()) + from * size, size);
  }
  return result;
}

Tensor parse_npy(std::string_view file) {
  const std::string_view header = take_header(file);
  const std::string_view descriptor = value_of(header, "descr");
  Tensor tensor = Tensor::copy_of(parse_dtype(descriptor),
                                  parse_shape_tuple(value_of(header, "shape")), as_bytes(file));
  if (descriptor.starts_with('>')) swap_bytes(tensor);
  if (tensor.dtype() == DType::kBool) {  // a C++ bool may hold nothing but 0 and 1
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.data()), tensor.bytes())) {
      byte = std::min<uint8_t>(byte, 1);
    }
  }
  const bool fortran = value_of(header, "fortran_order").starts_with("True");
  return fortran ? from_fortran_order(tensor) : tensor;
}

}  // namespace

bool starts_an_npy(std::string_view start) { return start.starts_with(kMagic); }

Tensor read_npy(const std::string& path) {
  const MappedFile file(path);
  try {
    return parse_npy(as_text(file.bytes()));
  } catch (const Error&) {
    rethrow_within(skiff::format("cannot read '{}'", path));
  }
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const bool numpy_lacks_type = tensor.dtype() == DType::kBFloat16 || is_narrow(tensor.dtype());
  const Tensor data = numpy_lacks_type ? convert(tensor, DType::kFloat32) : tensor;
  std::string sizes;
  for (const int64_t size : data.shape()) sizes += skiff::format("{},", size);
  std::string header = skiff::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                     kTypeCodes[static_cast<size_t>(data.dtype())], sizes);
  // Spaces and a line break bring the elements to a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  file += std::string_view(static_cast<const char*>(data.data()), data.bytes());
  write_file(path, as_bytes(file));
}

}  // namespace skiff::cli

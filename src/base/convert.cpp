#include "base/convert.h"

#include "base/element_types.h"
#include "base/error.h"
#include "base/narrow_types.h"

namespace skiff {
namespace {

template <class Wide>
std::vector<Wide> read(const Tensor& tensor) {
  require(tensor.opencl_buffer() == nullptr, "the tensor is needed on the host");
  std::vector<Wide> values(static_cast<size_t>(tensor.elements()));
  if (is_narrow(tensor.dtype())) {
    const auto* codes = static_cast<const uint8_t*>(tensor.data());
    for (Wide& value : values) value = storage::cast<Wide>(narrow_value(tensor.dtype(), *codes++));
    return values;
  }
  storage::with_type(tensor.dtype(), [&]<class T>(T) {
    const auto* data = static_cast<const T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) values[i] = storage::cast<Wide>(data[i]);
  });
  return values;
}

template <class Wide>
Tensor write_wide(DType dtype, const Shape& shape, std::span<const Wide> values) {
  require(shape.elements() == std::ssize(values), "shape {} needs {} values, found {}", shape,
          shape.elements(), values.size());
  Tensor tensor(dtype, shape);
  if (is_narrow(dtype)) {
    auto* codes = static_cast<uint8_t*>(tensor.data());
    for (const Wide value : values) *codes++ = nearest_code(dtype, static_cast<double>(value));
    return tensor;
  }
  storage::with_type(dtype, [&]<class T>(T) {
    auto* data = static_cast<T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) data[i] = storage::cast<T>(values[i]);
  });
  return tensor;
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) { return read<double>(tensor); }
std::vector<int64_t> to_integers(const Tensor& tensor) { return read<int64_t>(tensor); }

Tensor from_doubles(DType dtype, const Shape& shape, std::span<const double> values) {
  return write_wide(dtype, shape, values);
}

Tensor from_integers(DType dtype, const Shape& shape, std::span<const int64_t> values) {
  return write_wide(dtype, shape, values);
}

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (is_float(tensor.dtype()) || is_float(dtype) || is_narrow(tensor.dtype())) {
    return from_doubles(dtype, tensor.shape(), to_doubles(tensor));
  }
  return from_integers(dtype, tensor.shape(), to_integers(tensor));
}

}  // namespace skiff

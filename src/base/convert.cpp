#include "base/convert.h"

#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/half.h"

namespace skiff {
namespace {

// Storage types that C++20 lacks. A bool from a file may be any byte, so it is not read as `bool`.
enum class Half : uint16_t {};
enum class BFloat16 : uint16_t {};
enum class Flag : uint8_t {};

template <class Visitor>
void with_storage_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat16: return visit(Half{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat64: return visit(double{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kUInt32: return visit(uint32_t{});
    case DType::kUInt64: return visit(uint64_t{});
    case DType::kBool: return visit(Flag{});
  }
}

int64_t saturate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return cast<To>(half_to_float(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return cast<To>(bfloat16_to_float(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return value == Flag{} ? 0 : 1;
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half{float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return BFloat16{float_to_bfloat16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return Flag{value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0 && value < 0x1p64) return static_cast<To>(value);
    return static_cast<To>(saturate(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Wide>
std::vector<Wide> read(const Tensor& tensor) {
  require(tensor.opencl_buffer() == nullptr, "the tensor is needed on the host");
  std::vector<Wide> values(static_cast<size_t>(tensor.elements()));
  with_storage_type(tensor.dtype(), [&]<class T>(T) {
    const auto* data = static_cast<const T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) values[i] = cast<Wide>(data[i]);
  });
  return values;
}

template <class Wide>
Tensor write_wide(DType dtype, const Shape& shape, std::span<const Wide> values) {
  require(shape.elements() == std::ssize(values), "shape {} needs {} values, found {}", shape,
          shape.elements(), values.size());
  Tensor tensor(dtype, shape);
  with_storage_type(dtype, [&]<class T>(T) {
    auto* data = static_cast<T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) data[i] = cast<T>(values[i]);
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
  if (is_float(tensor.dtype()) || is_float(dtype)) {
    return from_doubles(dtype, tensor.shape(), to_doubles(tensor));
  }
  return from_integers(dtype, tensor.shape(), to_integers(tensor));
}

}  // namespace skiff

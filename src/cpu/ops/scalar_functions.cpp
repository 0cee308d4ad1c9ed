#include "cpu/ops/scalar_functions.h"

#include <algorithm>
#include <cmath>

#include "base/half.h"

namespace skiff::cpu {
namespace {

float softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }

float floored_remainder(float x, float y) {
  const float rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

template <auto kFunction>
void apply(const Source* sources, const Activation& /*constants*/, const Patch& patch) {
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; ++column) {
      const auto at = [&](const Source& s) { return s.data[row * s.stride + column * s.advances]; };
      float& out = patch.out[row * patch.stride + column];
      if constexpr (requires { kFunction(0.0F); }) {
        out = kFunction(at(sources[0]));
      } else {
        out = kFunction(at(sources[0]), at(sources[1]));
      }
    }
  }
}

constexpr std::pair<Fn, MapKernel> kScalarKernels[] = {
    {Fn::kLog, apply<logf>},
    {Fn::kSin, apply<sinf>},
    {Fn::kCos, apply<cosf>},
    {Fn::kTan, apply<tanf>},
    {Fn::kAsin, apply<asinf>},
    {Fn::kAcos, apply<acosf>},
    {Fn::kAtan, apply<atanf>},
    {Fn::kSinh, apply<sinhf>},
    {Fn::kCosh, apply<coshf>},
    {Fn::kAsinh, apply<asinhf>},
    {Fn::kAcosh, apply<acoshf>},
    {Fn::kAtanh, apply<atanhf>},
    {Fn::kPow, apply<powf>},
    {Fn::kAtan2, apply<atan2f>},
    {Fn::kRem, apply<fmodf>},
    {Fn::kSoftplus, apply<softplus>},
    {Fn::kMod, apply<floored_remainder>},
};

/// Calls visit(T{}) with the C++ type of a DType, unless that is one of the 16-bit floats.
template <class Visit>
void with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kFloat64: return visit(double{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kUInt32: return visit(uint32_t{});
    case DType::kUInt64: return visit(uint64_t{});
    default: return visit(float{});
  }
}

template <class T>
T narrowed(float value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    if (std::is_same_v<T, uint64_t> && value >= 0 && value < 0x1p64F) return static_cast<T>(value);
    if (value >= 0x1p63F) return static_cast<T>(INT64_MAX);
    return static_cast<T>(std::isnan(value) ? 0 : static_cast<int64_t>(std::max(value, -0x1p63F)));
  }
}

}  // namespace

MapKernel find_scalar_kernel(Fn fn) {
  for (const auto& [key, kernel] : kScalarKernels) {
    if (key == fn) return kernel;
  }
  return nullptr;
}

void read_floats(DType dtype, const void* from, int64_t stride, int64_t count, float* to) {
  const auto read = [&]<class T>(T, auto widen) {
    for (int64_t i = 0; i < count; ++i) to[i] = widen(static_cast<const T*>(from)[i * stride]);
  };
  switch (dtype) {
    case DType::kFloat16: return read(uint16_t{}, half_to_float);
    case DType::kBFloat16: return read(uint16_t{}, bfloat16_to_float);
    case DType::kBool: return read(uint8_t{}, [](uint8_t x) { return x != 0 ? 1.0F : 0.0F; });
    default:
      with_type(dtype, [&]<class T>(T t) { read(t, [](T x) { return static_cast<float>(x); }); });
  }
}

void write_floats(const float* from, int64_t count, DType dtype, void* to) {
  const auto write = [&](auto narrow) {
    std::transform(from, from + count, static_cast<decltype(narrow(0.0F))*>(to), narrow);
  };
  switch (dtype) {
    case DType::kFloat16: return write(float_to_half);
    case DType::kBFloat16: return write(float_to_bfloat16);
    case DType::kBool: return write([](float x) { return x != 0; });
    default: with_type(dtype, [&]<class T>(T) { write([](float x) { return narrowed<T>(x); }); });
  }
}

}  // namespace skiff::cpu

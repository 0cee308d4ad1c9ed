#include "cpu/elementwise/scalar_functions.h"

#include <algorithm>
#include <cmath>

#include "base/element_types.h"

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

}  // namespace

MapKernel find_scalar_kernel(Fn fn) {
  for (const auto& [key, kernel] : kScalarKernels) {
    if (key == fn) return kernel;
  }
  return nullptr;
}

void read_floats(DType dtype, const void* from, int64_t stride, int64_t count, float* to) {
  storage::with_type(dtype, [&]<class T>(T) {
    const auto* elements = static_cast<const T*>(from);
    for (int64_t i = 0; i < count; ++i) to[i] = storage::cast<float>(elements[i * stride]);
  });
}

void write_floats(const float* from, int64_t count, DType dtype, void* to) {
  storage::with_type(dtype, [&]<class T>(T) {
    auto* elements = static_cast<T*>(to);
    for (int64_t i = 0; i < count; ++i) elements[i] = storage::cast<T>(from[i]);
  });
}

}  // namespace skiff::cpu

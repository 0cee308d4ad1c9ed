#include "cpu/elementwise/scalar_functions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/element_types.h"

namespace skiff::cpu {
namespace {

using FourFloats = float __attribute__((vector_size(16)));
using FourInts = int32_t __attribute__((vector_size(16)));

/// log((1 + s) / (1 - s)) by its series, for |s| <= 1/3, where the next term is under 2e-8 of it.
FourFloats twice_atanh(FourFloats s) {
  const FourFloats q = s * s;
  const FourFloats tail = 2.0F / 7 + q * (2.0F / 9 + q * (2.0F / 11 + q * (2.0F / 13)));
  return 2 * s + s * q * (2.0F / 3 + q * (2.0F / 5 + q * tail));
}

/// x is m * 2^e, with m within a factor of sqrt(2) of 1.
FourFloats log_of_four(FourFloats x) {
  constexpr int32_t kHalfRoot = 0x3f3504f3;
  const FourInts is_tiny = x < 0x1p-126F;
  const FourInts bits =
      (std::bit_cast<FourInts>(is_tiny ? x * 0x1p24F : x) & INT32_MAX) - kHalfRoot;
  const auto m = std::bit_cast<FourFloats>((bits & 0x7fffff) + kHalfRoot);
  const FourFloats e = __builtin_convertvector((bits >> 23) - (is_tiny & 24), FourFloats);
  const FourFloats y = e * 0.693147181F + twice_atanh((m - 1) / (m + 1));
  const FourFloats infinity = FourFloats{} + INFINITY;
  return x > 0 ? (x < infinity ? y : infinity) : x == 0 ? -infinity : FourFloats{} + NAN;
}

/// max(x, 0) + log(1 + e), where e = exp(-|x|) is 2^-n * exp(r) with |r| <= log(2) / 2.
FourFloats softplus_of_four(FourFloats x) {
  const FourFloats size = x < 0 ? -x : x;
  const FourFloats a = size < 104 ? size : FourFloats{} + 104;
  const FourInts n = __builtin_convertvector(a * 1.44269504F + 0.5F, FourInts);
  const FourFloats whole = __builtin_convertvector(n, FourFloats);
  const FourFloats r = (whole * 0.693359375F - a) - whole * 2.12194440e-4F;
  const FourFloats tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  // 2^-n in two factors, as it may itself be subnormal.
  const auto power = [](FourInts exponent) {
    return std::bit_cast<FourFloats>((127 - exponent) << 23);
  };
  const FourFloats e =
      (1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)))) * power(n >> 1) * power(n - (n >> 1));
  return (x < 0 ? FourFloats{} : x) + (e < 0x1p-24F ? e : twice_atanh(e / (2 + e)));
}

template <FourFloats (*kFunction)(FourFloats)>
void apply_to_fours(const Source* sources, const Activation& /*constants*/, const Patch& patch) {
  const Source source = sources[0];
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; column += 4) {
      const float* from = source.data + row * source.stride + column * source.advances;
      float* to = patch.out + row * patch.stride + column;
      const auto bytes = static_cast<size_t>(patch.columns - column) * sizeof(float);
      FourFloats x{};
      bytes >= sizeof x ? std::memcpy(&x, from, sizeof x) : std::memcpy(&x, from, bytes);
      const FourFloats y = kFunction(x);
      bytes >= sizeof y ? std::memcpy(to, &y, sizeof y) : std::memcpy(to, &y, bytes);
    }
  }
}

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
    {Fn::kLog, apply_to_fours<log_of_four>},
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
    {Fn::kSoftplus, apply_to_fours<softplus_of_four>},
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

void write_floats(const float* from, int64_t count, DType dtype, void* to, int64_t stride) {
  storage::with_type(dtype, [&]<class T>(T) {
    auto* elements = static_cast<T*>(to);
    for (int64_t i = 0; i < count; ++i) elements[i * stride] = storage::cast<T>(from[i]);
  });
}

}  // namespace skiff::cpu

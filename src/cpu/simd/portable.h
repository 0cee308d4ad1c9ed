// Four floats in plain C++, which the compiler maps to whatever the baseline offers.
// A new instruction set starts as a copy of this file.
#pragma once

namespace skiff::cpu::portable {

using Vec = float __attribute__((vector_size(16)));

/// The rows of a GEMM tile that is one vector wide, two wide, and so on.
#if defined(__riscv)
inline constexpr int kTileRows[] = {5};  // each lane of a sum takes a scalar register
#else
inline constexpr int kTileRows[] = {4, 4};
#endif

/// a * b + c, fused where the set can.
SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
/// NaN where `a` is NaN.
SKIFF_INLINE Vec min(Vec a, Vec b) { return b < a ? b : a; }
SKIFF_INLINE Vec max(Vec a, Vec b) { return b > a ? b : a; }
SKIFF_INLINE Vec sqrt(Vec x) {
  SKIFF_UNROLL for (int i = 0; i < 4; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}

/// Keeps the compiler from loading a value again for each of its uses.
SKIFF_INLINE Vec in_register(Vec x) { return x; }

/// Four neighbouring floats, held however the set best multiplies a vector by one of them.
using Quad = const float*;
SKIFF_INLINE Quad load_quad(const float* from) { return from; }
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
#if defined(__riscv)
  // Without V, Clang unrolls no loop that spreads a float over a vector.
  SKIFF_UNROLL for (int i = 0; i < 4; ++i) c[i] += a[kIndex] * b[i];
  return c;
#else
  return a[kIndex] * b + c;
#endif
}

}  // namespace skiff::cpu::portable

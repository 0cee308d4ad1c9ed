// RISC-V's vector extension 1.0: 32 registers. portable.h says what each name must mean.
//
// A Vec is the least register that the set is compiled for, and uses the first lanes of a longer
// one. The intrinsics' types have no size, so they can be neither in an array nor cast to a Vec.
// They serve only between two places in memory, and Clang makes the rest from plain vectors.
#pragma once

#include <riscv_vector.h>

namespace skiff::cpu::SKIFF_ISA {

using Vec = float __attribute__((vector_size(__riscv_v_min_vlen / 8)));

// Each row has a pointer of its own, and an FMA takes its element of A from a scalar register.
inline constexpr int kTileRows[] = {8, 8};

SKIFF_INLINE Vec fma(Vec a, Vec b, Vec c) { return __builtin_elementwise_fma(a, b, c); }
// vfmin and vfmax would drop a NaN.
SKIFF_INLINE Vec min(Vec a, Vec b) { return b < a ? b : a; }
SKIFF_INLINE Vec max(Vec a, Vec b) { return b > a ? b : a; }
SKIFF_INLINE Vec sqrt(Vec x) { return __builtin_elementwise_sqrt(x); }

SKIFF_INLINE Vec in_register(Vec x) { return x; }

SKIFF_INLINE Vec load_part(const float* from, int count) {
  Vec x{};
  __riscv_vse32(reinterpret_cast<float*>(&x), __riscv_vle32_v_f32m1(from, count), count);
  return x;
}
SKIFF_INLINE void store_part(float* to, Vec x, int count) {
  __riscv_vse32(to, __riscv_vle32_v_f32m1(reinterpret_cast<const float*>(&x), count), count);
}

using Quad = const float*;
SKIFF_INLINE Quad load_quad(const float* from) { return from; }
template <int kIndex>
SKIFF_INLINE Vec fma_quad(Quad a, Vec b, Vec c) {
  return fma(a[kIndex] - Vec{}, b, c);
}

}  // namespace skiff::cpu::SKIFF_ISA

// Integers on ARMv7 NEON. portable_int8.h says what each name must mean.
#pragma once

namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE Ints widen(const int8_t* from) {
  const int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(load_as<int32_t>(from)));
  return vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}
SKIFF_INLINE Words widen_words(const int8_t* from) { return vmovl_s8(vld1_s8(from)); }

SKIFF_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const int16x8_t low = vcombine_s16(vqmovn_s32(a), vqmovn_s32(b));
  const int16x8_t high = vcombine_s16(vqmovn_s32(c), vqmovn_s32(d));
  return vcombine_s8(vqmovn_s16(low), vqmovn_s16(high));
}

/// A product that is first rounded to a float may land on a tie that it is not. But integers that
/// wrap around give its fraction exactly, in 32 bits. So the product is pushed by a quarter, away
/// from the tie and to the side where it truly lies, and a true tie stays.
SKIFF_INLINE Vec round_product(Vec a, Vec b) {
  const Vec part = b - vcvtq_f32_s32(vcvtq_s32_f32(b));
  const Bits fraction = vcvtq_n_u32_f32(part, 32) - vcvtq_n_u32_f32(-part, 32);
  const auto past_tie = as<Ints>(as<Bits>(vcvtq_s32_f32(a)) * fraction + 0x80000000U);
  return fma(a, b, clamp(vcvtq_f32_s32(past_tie), splat(-0.25F), splat(0.25F))) + kRounder;
}

SKIFF_INLINE Ints dot_pairs(Ints sums, Words a, Words b) {
  const int32x4_t low = vmull_s16(vget_low_s16(a), vget_low_s16(b));
  const int32x4_t high = vmull_s16(vget_high_s16(a), vget_high_s16(b));
  const int32x4x2_t products = vuzpq_s32(low, high);
  return as<Ints>(as<Bits>(sums) + as<Bits>(products.val[0]) + as<Bits>(products.val[1]));
}

#define SKIFF_HAS_WIDENING
SKIFF_INLINE Ints dot_widening(Ints sums, Words a, Words b) {
  return vmlal_s16(vmlal_s16(sums, vget_low_s16(a), vget_low_s16(b)), vget_high_s16(a),
                   vget_high_s16(b));
}

#define SKIFF_HAS_QUADS 0
inline constexpr int8_t kQuadFlip = 0;

}  // namespace skiff::cpu::SKIFF_ISA

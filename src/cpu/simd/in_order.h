// The loops that are laid out for in-order cores, in the one set that has them.
#pragma once

#include "cpu/simd/simd.h"

#if defined(SKIFF_ISA_neon)
#include "cpu/simd/neon_in_order.h"
#include "cpu/simd/neon_sliding.h"
#else
namespace skiff::cpu::SKIFF_ISA {

SKIFF_INLINE bool wants_in_order_loops() { return false; }

template <int kRows, int kVectors>
inline constexpr bool kHasInOrderLoop = false;

struct FloatProduct;
template <class Product, int kRows, class Element>
class InOrderTile;

template <int kWidth>
inline constexpr bool kHasScheduledStrip = false;

template <int kWidth, int kStride, int kPixels>
class ScheduledStrip;

}  // namespace skiff::cpu::SKIFF_ISA
#endif

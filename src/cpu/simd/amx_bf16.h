// Products of bf16 on AMX: up to 2 x 2 tile registers of 16 x 16 sums.
// avx512_bf16.h says what each name must mean.
#pragma once

#include "cpu/simd/amx.h"
#include "cpu/simd/avx512_bf16_rounding.h"

namespace skiff::cpu::SKIFF_ISA {

inline constexpr int kHalfTileRows[] = {32, 32};
inline constexpr int kRowGroup = AmxTiles::kRows;
inline constexpr int kStepDepth = AmxTiles::kRowBytes / sizeof(Half);
// On a Xeon, blocks twice as deep move the zoo by under 6%, either way.
inline constexpr int kBlockRows = 96;
inline constexpr int kBlockDepth = 256;
// Its 1 x 1 layers are 3 times as fast. At 2, ResNet-18 would keep Winograd, and lose 20%.
inline constexpr int kHalfSpeedup = 4;

SKIFF_INLINE void start_tiles() { AmxTiles::configure(AmxTiles::kRowBytes); }
SKIFF_INLINE void end_tiles() { AmxTiles::release(); }

template <int kRows, int kVectors, int kStride, int kWidth>
void sum_tile(const HalfOperands& given, Vec (*totals)[kWidth]) {
  constexpr bool kTall = kRows > kRowGroup;
  constexpr bool kWide = kVectors > 1;
  constexpr int64_t kLeftBytes = kStride * sizeof(Half);
  constexpr int64_t kRightBytes = kVectors * sizeof(Vec);
  HalfOperands in = given;
  AmxTiles::zero<0>();
  if constexpr (kWide) AmxTiles::zero<1>();
  if constexpr (kTall) AmxTiles::zero<2>();
  if constexpr (kTall && kWide) AmxTiles::zero<3>();

  const auto add = [&](const Half* a, const Half* b) SKIFF_LAMBDA {
    AmxTiles::load<4>(a, kLeftBytes);
    AmxTiles::load<6>(b, kRightBytes);
    AmxTiles::dot_bf16<0, 4, 6>();
    if constexpr (kWide) {
      AmxTiles::load<7>(b + kLaneDepth * kSumLanes, kRightBytes);
      AmxTiles::dot_bf16<1, 4, 7>();
    }
    if constexpr (kTall) {
      AmxTiles::load<5>(a + kRowGroup * kStride, kLeftBytes);
      AmxTiles::dot_bf16<2, 5, 6>();
      if constexpr (kWide) AmxTiles::dot_bf16<3, 5, 7>();
    }
    // A step takes many cache lines of weights.
    for (int64_t at = 64; at < in.pace; at += 64) __builtin_prefetch(in.ahead + at, 0, 2);
  };
  in.take_steps<kStepDepth, kVectors * kSumLanes>(in.depth, add);

  AmxTiles::store<0>(&totals[0][0], sizeof totals[0]);
  if constexpr (kWide) AmxTiles::store<1>(&totals[0][1], sizeof totals[0]);
  if constexpr (kTall) AmxTiles::store<2>(&totals[kRowGroup][0], sizeof totals[0]);
  if constexpr (kTall && kWide) AmxTiles::store<3>(&totals[kRowGroup][1], sizeof totals[0]);
}

}  // namespace skiff::cpu::SKIFF_ISA

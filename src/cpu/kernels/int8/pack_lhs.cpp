// Packs the left operand of a GEMM into the form that its micro-kernel multiplies.
#include "cpu/kernels/int8/common.h"

namespace skiff::cpu::SKIFF_ISA {
namespace {

/// Calls pack(from, count, to) for each pixel, or once for all if they have no gaps.
template <int kElementBytes, class Stage>
SKIFF_INLINE void for_pixels(PixelRun pixels, std::byte* out, int64_t stride, Stage pack) {
  if (pixels.stride == pixels.channels && stride == pixels.channels * kElementBytes) {
    pixels.channels *= pixels.count;
    pixels.count = lesser(pixels.count, 1);
  }
  for (; pixels.count > 0; --pixels.count, pixels.data += pixels.stride, out += stride) {
    pack(pixels.data, pixels.channels, out);
  }
}

using Sixteen = int8_t __attribute__((vector_size(16)));

/// Bytes 16 * kPart on, of 16 pixels of three channels.
template <int kPart, int... kLane>
SKIFF_INLINE Sixteen weave(Sixteen a, Sixteen b, Sixteen c) {
  if constexpr (sizeof...(kLane) < 16) {
    return weave<kPart, kLane..., sizeof...(kLane)>(a, b, c);
  } else {
    constexpr int kFirst = 16 * kPart;
    const Sixteen two = __builtin_shufflevector(
        a, b, ((kFirst + kLane) / 3 + ((kFirst + kLane) % 3 == 1 ? 16 : 0))...);
    return __builtin_shufflevector(
        two, c, ((kFirst + kLane) % 3 == 2 ? 16 + (kFirst + kLane) / 3 : kLane)...);
  }
}

template <int8_t kFlip>
void pack_flipped(const PixelRun& pixels, std::byte* out, int64_t stride) {
  for_pixels<1>(pixels, out, stride, [](const int8_t* from, int64_t count, void* to) SKIFF_LAMBDA {
    auto* bytes = static_cast<int8_t*>(to);
    if (count < kByteLanes) return store(bytes, load(from, count) ^ kFlip, count);
    const int64_t last = count - kByteLanes;
    for (int64_t i = 0; i < last; i += kByteLanes) store(bytes + i, load(from + i) ^ kFlip);
    store(bytes + last, load(from + last) ^ kFlip);
  });
}

}  // namespace

void copy_lhs_bytes(const PixelRun& pixels, std::byte* out, int64_t stride) {
  pack_flipped<0>(pixels, out, stride);
}

void pack_lhs_bytes(const PixelRun& pixels, std::byte* out, int64_t stride) {
  pack_flipped<kQuadFlip>(pixels, out, stride);
}

void pack_lhs_words(const PixelRun& pixels, std::byte* out, int64_t stride) {
  for_pixels<2>(pixels, out, stride, [](const int8_t* from, int64_t count, void* to) SKIFF_LAMBDA {
    auto* words = static_cast<int16_t*>(to);
    if (count < kWordLanes) {
      for (int64_t i = 0; i < count; ++i) store_as(words + i, int16_t{from[i]});
      return;
    }
    const int64_t last = count - kWordLanes;
    for (int64_t i = 0; i < last; i += kWordLanes) store_as(words + i, widen_words(from + i));
    store_as(words + last, widen_words(from + last));
  });
}

void interleave_planes(const int8_t* planes, int64_t stride, int64_t count, int64_t length,
                       int8_t* out) {
  int64_t done = 0;
  for (; count == 3 && done + 16 <= length; done += 16) {
    const auto a = load_as<Sixteen>(planes + done);
    const auto b = load_as<Sixteen>(planes + stride + done);
    const auto c = load_as<Sixteen>(planes + 2 * stride + done);
    store_as(out + 3 * done, weave<0>(a, b, c));
    store_as(out + 3 * done + 16, weave<1>(a, b, c));
    store_as(out + 3 * done + 32, weave<2>(a, b, c));
  }
  for (int64_t plane = 0; plane < count; ++plane, planes += stride) {
    for (int64_t i = done; i < length; ++i) out[i * count + plane] = planes[i];
  }
}

}  // namespace skiff::cpu::SKIFF_ISA

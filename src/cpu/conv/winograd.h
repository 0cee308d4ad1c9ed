// What Winograd's F(tile x tile, 3 x 3) has in every element type: how it cuts a batch of images
// into tiles, reads their patches, and is weighed against the direct convolution.
#pragma once

#include <array>

#include "cpu/conv/convolution.h"

namespace skiff::cpu {

struct WinogradTiles {
  WinogradTiles(const ConvSizes& conv, int64_t size)
      : sizes(conv),
        tile(size),
        positions((tile + 2) * (tile + 2)),
        across(ceil_div(conv.x.output, tile)),
        per_image(across * ceil_div(conv.y.output, tile)) {}

  static bool suits(const ConvSizes& conv) { return suits_window(conv) && conv.groups == 1; }
  static bool suits_window(const ConvSizes& conv) {
    const auto is_plain_3 = [](const WindowAxis& axis) {
      return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return is_plain_3(conv.y) && is_plain_3(conv.x);
  }

  int64_t tiles() const { return sizes.images * per_image; }
  const char* kernel_name() const { return tile == 2 ? "conv_winograd_2" : "conv_winograd_4"; }

  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };
  Corner corner(int64_t index) const {
    const int64_t within = index % per_image;
    return {index / per_image, within / across * tile, within % across * tile};
  }

  /// A pointer to each input pixel that a tile reads.
  template <class T>
  std::array<const T*, 36> patch(const Corner& corner, const T* image, int64_t stride,
                                 const T* padding) const {
    std::array<const T*, 36> pixels;
    const T** pixel = pixels.data();
    const int64_t top = corner.y - sizes.y.pad;
    const int64_t left = corner.x - sizes.x.pad;
    for (int64_t y = top; y < top + tile + 2; ++y) {
      for (int64_t x = left; x < left + tile + 2; ++x) {
        const bool inside = sizes.y.holds(y) && sizes.x.holds(x);
        *pixel++ = inside ? image + (y * sizes.x.input + x) * stride : padding;
      }
    }
    return pixels;
  }

  /// Transforms some channels of a range of tiles, each into a row that is `stride` after the last.
  template <class T, class Transforms, class Out>
  void transform_input(const Task& task, const Transforms& kernels, const Grid& input,
                       const T* padding, Range range, Range channels, Out* out, int64_t stride,
                       int64_t plane) const {
    for (int64_t index = range.first; index < range.end(); ++index, out += stride) {
      const Corner at = corner(index);
      const auto pixels =
          patch<T>(at, input.at<T>(task, at.image, 0, channels.first), input.row_stride, padding);
      kernels.input(pixels.data(), channels.count, out + channels.first, plane);
    }
  }

  /// The room for one position of so many elements: an odd number of cache lines, so that a tile's
  /// positions fall into different sets.
  template <class T>
  static int64_t plane_of(int64_t elements) {
    constexpr int64_t kLine = kLineBytes / sizeof(T);
    return (ceil_div(elements, kLine) | 1) * kLine;
  }

  ConvSizes sizes;
  int64_t tile;
  int64_t positions;
  int64_t across;
  int64_t per_image;
};

/// The faster of the two variants that beat the direct convolution and are usable.
template <class Variant, class IsUsable>
std::optional<Variant> choose_winograd(const Variant& small, const Variant& large,
                                       double direct_cycles, const IsUsable& is_usable) {
  const bool is_small_faster = small.cycles() < large.cycles();
  for (const Variant* variant :
       {is_small_faster ? &small : &large, is_small_faster ? &large : &small}) {
    if (variant->cycles() < direct_cycles && is_usable(*variant)) return *variant;
  }
  return std::nullopt;
}

}  // namespace skiff::cpu

// How Winograd's F(tile x tile, 3 x 3) cuts a batch of images into tiles, in any precision.
#pragma once

#include <array>

#include "cpu/ops/convolution.h"

namespace skiff::cpu {

struct WinogradTiles {
  WinogradTiles(const ConvSizes& conv, int64_t size)
      : sizes(conv),
        tile(size),
        positions((tile + 2) * (tile + 2)),
        across(ceil_div(conv.x.output, tile)),
        per_image(across * ceil_div(conv.y.output, tile)) {}

  static bool suits(const ConvSizes& conv) {
    const auto is_plain_3 = [](const Sliding& axis) {
      return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return is_plain_3(conv.y) && is_plain_3(conv.x) && conv.groups == 1;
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

  ConvSizes sizes;
  int64_t tile;
  int64_t positions;
  int64_t across;
  int64_t per_image;
};

}  // namespace skiff::cpu

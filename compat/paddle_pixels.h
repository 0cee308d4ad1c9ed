// The arithmetic behind paddle_image_preprocess.h, on dense images of bytes. Not for applications.
//
// The fixed-point constants and the order of the roundings are Paddle-Lite's, so that a model is
// given the same bytes as before.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace paddle {
namespace lite_api {
namespace bridge {

/// Where the colours lie in a pixel. Green is in the middle, and alpha is last.
struct PixelLayout {
  int channels;
  int red;
  int green;
  int blue;
};

inline void store_pixel(uint8_t* pixel, PixelLayout layout, int red, int green, int blue,
                        uint8_t alpha) {
  if (layout.channels == 1) {
    *pixel = static_cast<uint8_t>((38 * red + 75 * green + 15 * blue) >> 7);
    return;
  }
  pixel[layout.red] = static_cast<uint8_t>(red);
  pixel[layout.green] = static_cast<uint8_t>(green);
  pixel[layout.blue] = static_cast<uint8_t>(blue);
  if (layout.channels == 4) pixel[3] = alpha;
}

inline void convert_pixels(const uint8_t* source, PixelLayout from, uint8_t* target, PixelLayout to,
                           ptrdiff_t count) {
  for (; count > 0; --count, source += from.channels, target += to.channels) {
    store_pixel(target, to, source[from.red], source[from.green], source[from.blue],
                from.channels == 4 ? source[3] : 255);
  }
}

/// From full-range BT.601: a plane of luma, and then a pair of chroma for each 2x2 pixels.
inline void convert_yuv(const uint8_t* source, bool v_is_first, ptrdiff_t width, ptrdiff_t height,
                        uint8_t* target, PixelLayout to) {
  const auto level = [](int value) { return std::min(std::max(value, 0), 255); };
  for (ptrdiff_t y = 0; y < height; ++y) {
    const uint8_t* luma = source + y * width;
    const uint8_t* chroma = source + (height + y / 2) * width;
    for (ptrdiff_t x = 0; x < width; x += 2) {
      const int u = chroma[x + (v_is_first ? 1 : 0)] - 128;
      const int v = chroma[x + (v_is_first ? 0 : 1)] - 128;
      const int red = (179 * v) >> 7;
      const int green = (44 * u + 91 * v) >> 7;
      const int blue = (227 * u) >> 7;
      for (ptrdiff_t i = x; i < x + 2; ++i, target += to.channels) {
        store_pixel(target, to, level(luma[i] + red), level(luma[i] - green), level(luma[i] + blue),
                    255);
      }
    }
  }
}

/// A walk over a source image, in pixels: a crop, a flip or a rotation.
struct PixelWalk {
  ptrdiff_t start;
  ptrdiff_t column_step;
  ptrdiff_t row_step;
  ptrdiff_t width;
  ptrdiff_t height;
};

template <int Channels>
void gather_pixels(const uint8_t* source, PixelWalk walk, uint8_t* target) {
  for (ptrdiff_t y = 0; y < walk.height; ++y) {
    const uint8_t* row = source + (walk.start + y * walk.row_step) * Channels;
    for (ptrdiff_t x = 0; x < walk.width; ++x, target += Channels) {
      std::memcpy(target, row + x * walk.column_step * Channels, Channels);
    }
  }
}

/// The two neighbours of a resized pixel's centre along one axis, with weights out of 2048.
struct BilinearTaps {
  ptrdiff_t first;
  ptrdiff_t second;
  int first_weight;
  int second_weight;
};

inline BilinearTaps bilinear_taps(ptrdiff_t index, ptrdiff_t from, ptrdiff_t to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const auto centre = static_cast<float>((static_cast<double>(index) + 0.5) * scale - 0.5);
  if (centre <= 0) return {0, 0, 2048, 0};
  const auto first = static_cast<ptrdiff_t>(centre);
  if (first >= from - 1) return {from - 1, from - 1, 2048, 0};
  const float fraction = centre - static_cast<float>(first);
  const auto weight = [](float share) { return static_cast<int>(share * 2048 + 0.5F); };
  return {first, first + 1, weight(1 - fraction), weight(fraction)};
}

template <int Channels>
void resize_pixels(const uint8_t* source, ptrdiff_t from_width, ptrdiff_t from_height,
                   uint8_t* target, ptrdiff_t width, ptrdiff_t height) {
  std::vector<BilinearTaps> columns;
  for (ptrdiff_t x = 0; x < width; ++x) columns.push_back(bilinear_taps(x, from_width, width));
  for (ptrdiff_t y = 0; y < height; ++y) {
    const BilinearTaps rows = bilinear_taps(y, from_height, height);
    const uint8_t* upper = source + rows.first * from_width * Channels;
    const uint8_t* lower = source + rows.second * from_width * Channels;
    for (const BilinearTaps& taps : columns) {
      // In quarters of a level.
      const auto share = [&](const uint8_t* row, int weight) {
        const int blend = row[taps.first * Channels] * taps.first_weight +
                          row[taps.second * Channels] * taps.second_weight;
        return ((blend >> 4) * weight) >> 16;
      };
      for (int channel = 0; channel < Channels; ++channel) {
        *target++ = static_cast<uint8_t>((share(upper + channel, rows.first_weight) +
                                          share(lower + channel, rows.second_weight) + 2) >>
                                         2);
      }
    }
  }
}

}  // namespace bridge
}  // namespace lite_api
}  // namespace paddle

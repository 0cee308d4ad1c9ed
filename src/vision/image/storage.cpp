// Reads rows as RGB: from each pixel format, and through a homography.
#include "vision/image/storage.h"

#include <algorithm>
#include <cmath>

#include "vision/image/float4.h"

namespace skiff::vision {
namespace {

using Storage = Image::Storage;

uint8_t clamp_level(int level) { return static_cast<uint8_t>(std::clamp(level, 0, 255)); }

/// BT.601's matrix, with 16 bits of fraction.
struct YuvMatrix {
  int black;
  int luma;
  int v_in_red;
  int v_in_green;
  int u_in_green;
  int u_in_blue;
};
constexpr int q16(double value) { return static_cast<int>(value * 65536); }
constexpr YuvMatrix kLimitedYuv = {16, q16(1.164), q16(1.596), q16(0.813), q16(0.391), q16(2.018)};
constexpr YuvMatrix kFullYuv = {0, q16(1), q16(1.402), q16(0.71414), q16(0.34414), q16(1.772)};

void read_yuv(const Storage& storage, int x, int y, int count, uint8_t* rgb) {
  const Chroma chroma = *storage.chroma;
  const StridedPlane brightness = storage.pixels;
  const YuvMatrix matrix = chroma.range == YuvRange::kFull ? kFullYuv : kLimitedYuv;
  for (int column = x; column < x + count; ++column, rgb += 3) {
    const int u = *chroma.u.at(column >> chroma.x_shift, y >> chroma.y_shift) - 128;
    const int v = *chroma.v.at(column >> chroma.x_shift, y >> chroma.y_shift) - 128;
    const int luma = std::max(*brightness.at(column, y) - matrix.black, 0) * matrix.luma + q16(0.5);
    rgb[0] = clamp_level((luma + v * matrix.v_in_red) >> 16);
    rgb[1] = clamp_level((luma - v * matrix.v_in_green - u * matrix.u_in_green) >> 16);
    rgb[2] = clamp_level((luma + u * matrix.u_in_blue) >> 16);
  }
}

void read_channels(const Storage& storage, int x, int y, int count, uint8_t* rgb) {
  const int green_at = storage.format == PixelFormat::kGrey ? 0 : 1;
  const int red_at = storage.is_blue_first() ? 2 : 0;
  const int blue_at = 2 * green_at - red_at;
  const StridedPlane pixels = storage.pixels;
  for (int column = x; column < x + count; ++column, rgb += 3) {
    const uint8_t* pixel = pixels.at(column, y);
    rgb[0] = pixel[red_at];
    rgb[1] = pixel[green_at];
    rgb[2] = pixel[blue_at];
  }
}

/// The weights of the four pixels around a point that lies `fraction` past the second.
Float4 cubic_weights(float fraction) {
  const Float4 distances = {1 + fraction, fraction, 1 - fraction, 2 - fraction};
  const Float4 near = cubic_near(distances, -0.75F);
  const Float4 far = cubic_far(distances, -0.75F);
  return Float4{far[0], near[1], near[2], far[3]};
}

/// Bytes read from each row of a 4x4 patch: enough for four pixels of any packed format.
constexpr int kPatchBytes = 16;

Float4 blend_patch(const StridedPlane& patch, Float4 across, Float4 down) {
  float columns[kPatchBytes];
  for (int i = 0; i < kPatchBytes; ++i) {
    const uint8_t* top = patch.origin + i;
    const auto level = [&](int row) { return static_cast<float>(top[row * patch.y_stride]); };
    columns[i] = level(0) * down[0] + level(1) * down[1] + level(2) * down[2] + level(3) * down[3];
  }
  const auto column = [&](int index) { return load4(columns + index * patch.x_stride); };
  return column(0) * across[0] + column(1) * across[1] + column(2) * across[2] +
         column(3) * across[3];
}

/// Bicubic, with the edge repeated outwards. Here (0, 0) is the first pixel's centre.
Float4 sample(const Storage& source, bool is_packed, float x, float y) {
  const auto [width, height] = source.size;
  // Shifted to be positive, so that the conversions round down.
  x = std::clamp(x, -2.0F, static_cast<float>(width) + 1) + 2;
  y = std::clamp(y, -2.0F, static_cast<float>(height) + 1) + 2;
  const int left = static_cast<int>(x) - 3;
  const int top = static_cast<int>(y) - 3;
  const Float4 across = cubic_weights(x - static_cast<float>(left + 3));
  const Float4 down = cubic_weights(y - static_cast<float>(top + 3));

  const StridedPlane& plane = source.pixels;
  if (is_packed && left >= 0 && top >= 0 && top + 4 <= height &&
      (width - left) * plane.x_stride >= kPatchBytes) {
    const Float4 pixel =
        blend_patch({plane.at(left, top), plane.x_stride, plane.y_stride}, across, down);
    if (source.format == PixelFormat::kGrey) return Float4{} + pixel[0];
    return source.is_blue_first() ? Float4{pixel[2], pixel[1], pixel[0], 0} : pixel;
  }
  uint8_t patch[4][kPatchBytes] = {};
  for (int row = 0; row < 4; ++row) {
    for (int64_t column = 0; column < 4; ++column) {
      source.read_rgb(std::clamp(left + static_cast<int>(column), 0, width - 1),
                      std::clamp(top + row, 0, height - 1), 1, &patch[row][column * 3]);
    }
  }
  return blend_patch({&patch[0][0], 3, kPatchBytes}, across, down);
}

void read_straightened(const Storage& storage, int x, int y, int count, uint8_t* rgb) {
  const std::array<double, 9> matrix = storage.to_source;
  const Storage& source = *storage.source;
  const bool is_packed = source.is_packed();
  for (int column = x; column < x + count; ++column, rgb += 3) {
    const auto product = [&](size_t row) {
      return matrix[row * 3] * (column + 0.5) + matrix[row * 3 + 1] * (y + 0.5) +
             matrix[row * 3 + 2];
    };
    const double scale = 1 / product(2);
    const Float4 pixel =
        to_levels(sample(source, is_packed, static_cast<float>(product(0) * scale - 0.5),
                         static_cast<float>(product(1) * scale - 0.5)));
    for (int channel = 0; channel < 3; ++channel) {
      rgb[channel] = static_cast<uint8_t>(pixel[channel]);
    }
  }
}

}  // namespace

bool Storage::is_packed() const {
  return !source && !chroma && pixels.x_stride == bytes_per_pixel(format);
}

void Storage::read_rgb(int x, int y, int count, uint8_t* rgb) const {
  if (source) {
    read_straightened(*this, x, y, count, rgb);
  } else if (chroma) {
    read_yuv(*this, x, y, count, rgb);
  } else {
    read_channels(*this, x, y, count, rgb);
  }
}

}  // namespace skiff::vision

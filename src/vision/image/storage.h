// Where an image's pixels are, and how to read a row of them as RGB.
//
// A plane has a stride for each axis, and either may be negative, so turning or mirroring a picture
// moves no pixel. A straightened picture has no pixels at all: its rows are sampled on demand.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "skiff/vision/image.h"
#include "vision/image/geometry.h"

namespace skiff::vision {

/// For YUV, from one brightness to the next.
constexpr int64_t bytes_per_pixel(PixelFormat format) {
  if (format == PixelFormat::kRgb || format == PixelFormat::kBgr) return 3;
  if (format == PixelFormat::kYuyv) return 2;
  return format == PixelFormat::kRgba || format == PixelFormat::kBgra ? 4 : 1;
}

struct StridedPlane {
  const uint8_t* origin = nullptr;
  int64_t x_stride = 0;
  int64_t y_stride = 0;

  const uint8_t* at(int x, int y) const { return origin + x * x_stride + y * y_stride; }
};

/// The colour of a YUV picture. A sample covers two pixels along each axis whose shift is 1.
struct Chroma {
  StridedPlane u;
  StridedPlane v;
  int x_shift = 1;
  int y_shift = 1;
  YuvRange range = YuvRange::kLimited;
};

struct [[gnu::visibility("hidden")]] Image::Storage {
  PixelFormat format = PixelFormat::kRgb;
  Size size;
  StridedPlane pixels;
  std::optional<Chroma> chroma;
  std::shared_ptr<const void> owner;

  /// For a straightened picture: what it samples, which is never itself straightened, and the
  /// row-major homography from this picture's points to that one's.
  std::shared_ptr<const Storage> source;
  std::array<double, 9> to_source{};

  /// Whether a row is a run of whole pixels that can be read where it lies.
  bool is_packed() const;
  bool is_blue_first() const { return format == PixelFormat::kBgr || format == PixelFormat::kBgra; }
  /// Writes three bytes for each of `count` pixels from (x, y) rightwards.
  void read_rgb(int x, int y, int count, uint8_t* rgb) const;
};

/// Throws Error unless a picture of these sides is within the limits.
void check_picture_size(int64_t width, int64_t height);

/// Rows without gaps, which `owner` keeps alive.
Image own_image(PixelFormat format, Size size, const uint8_t* pixels,
                std::shared_ptr<const void> owner);
/// From uint8 [height, width, 3].
Image own_image(const Tensor& rgb);

/// Zeroed rows without gaps, to be filled and then made an image.
class PixelBuffer {
 public:
  /// Throws Error for a size past the limits, and allocates nothing then.
  PixelBuffer(PixelFormat format, int64_t width, int64_t height);

  PixelFormat format() const { return format_; }
  Size size() const { return size_; }
  int64_t row_bytes() const { return size_.width * bytes_per_pixel(format_); }
  size_t bytes() const { return static_cast<size_t>(row_bytes() * size_.height); }
  uint8_t* row(int64_t y) const { return pixels_.get() + y * row_bytes(); }

  PixelBuffer copy() const;
  /// It shares the pixels.
  Image image() const { return own_image(format_, size_, pixels_.get(), pixels_); }

 private:
  PixelFormat format_;
  Size size_;
  std::shared_ptr<uint8_t> pixels_;
};

/// Applies an EXIF orientation, from 1 to 8.
Image oriented(const Image& image, int orientation);
/// Image::straightened, to a size of the caller's choice.
Image straightened(const Image& image, const Quad& corners, Size size);

}  // namespace skiff::vision

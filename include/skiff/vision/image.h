// Pictures: from files, or in the caller's memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "skiff/tensor.h"

namespace skiff::vision {

/// A larger picture is refused before it is decoded.
inline constexpr int64_t kMaxPixels = 120'000'000;
inline constexpr int kMaxSide = 65'535;

/// Eight bits a channel. Alpha is ignored, but see Image::flattened. The last four are BT.601 YUV,
/// and need even sides, except for YUYV's height.
enum class PixelFormat : uint8_t { kRgb, kBgr, kRgba, kBgra, kGrey, kNv12, kNv21, kI420, kYuyv };

/// Video has levels from 16 to 235. Android's cameras and JPEG use all from 0 to 255.
enum class YuvRange : uint8_t { kLimited, kFull };

/// In pixels from the picture's top left corner, so the first pixel's centre is (0.5, 0.5).
struct Point {
  float x = 0;
  float y = 0;
};

/// Top left, top right, bottom right and bottom left, as whatever it frames would be held upright.
using Quad = std::array<Point, 4>;

/// Immutable and cheap to copy. Turning and straightening make views: their work is done in the
/// same pass that resizes and normalises.
class SKIFF_API Image {
 public:
  /// Reads a file as Pages::read does. One of several pages is an error.
  static Image read(const std::string& path);
  /// The same from a file's bytes.
  static Image decode(std::span<const std::byte> file);

  /// Rows of bytes in the caller's memory.
  struct Plane {
    const uint8_t* data = nullptr;
    int64_t stride = 0;  ///< bytes from one row to the next; 0 for rows without gaps
  };
  /// Refers to the caller's memory, which must outlive the image. `chroma` is for NV12, NV21 and
  /// I420 whose colour rows do not directly follow the brightness rows. I420's V follows its U.
  static Image view(PixelFormat format, int width, int height, Plane pixels,
                    Plane chroma = {nullptr, 0}, YuvRange range = YuvRange::kLimited);

  /// As android.media.Image.Plane has it. Strides are in bytes.
  struct YuvPlane {
    const uint8_t* data = nullptr;
    int64_t row_stride = 0;  ///< 0 for rows without gaps
    int64_t pixel_stride = 1;
  };
  /// The same for any YUV 4:2:0, such as Android's YUV_420_888. U and V have half of each side.
  static Image view_yuv420(int width, int height, YuvPlane y, YuvPlane u, YuvPlane v,
                           YuvRange range);

  int width() const;
  int height() const;

  /// Turned clockwise by a multiple of 90 degrees.
  Image rotated(int degrees) const;
  /// What lies within a convex quadrilateral, as an upright rectangle of about the same size.
  Image straightened(const Quad& corners) const;
  /// RGBA or BGRA laid over a ground, as a file is: white, or black or grey where white would hide
  /// light ink. The colours of Android's bitmaps are premultiplied.
  Image flattened(bool is_premultiplied = false) const;

  /// A copy of the pixels: uint8 [height, width, 3].
  Tensor rgb() const;
  /// Writes a .png, .jpg, .jpeg or .bmp file.
  void write(const std::string& path) const;

  /// Opaque outside the library.
  struct Storage;
  explicit Image(std::shared_ptr<const Storage> storage) : storage_(std::move(storage)) {}
  const Storage& storage() const { return *storage_; }

 private:
  std::shared_ptr<const Storage> storage_;
};

}  // namespace skiff::vision

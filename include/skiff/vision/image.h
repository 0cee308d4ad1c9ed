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

/// Eight bits a channel. Alpha is ignored. NV12 and NV21 are BT.601 with levels from 16 to 235.
enum class PixelFormat : uint8_t { kRgb, kBgr, kRgba, kBgra, kGrey, kNv12, kNv21 };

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
  /// Reads a JPEG, PNG or BMP, whatever its name. EXIF turns it upright, and transparent parts
  /// become white.
  static Image read(const std::string& path);
  /// The same from a file's bytes.
  static Image decode(std::span<const std::byte> file);

  /// Rows of bytes in the caller's memory.
  struct Plane {
    const uint8_t* data = nullptr;
    int64_t stride = 0;  ///< bytes from one row to the next; 0 for rows without gaps
  };
  /// Refers to the caller's memory, which must outlive the image. `chroma` is for NV12 and NV21
  /// whose colour rows do not directly follow the brightness rows.
  static Image view(PixelFormat format, int width, int height, Plane pixels,
                    Plane chroma = {nullptr, 0});

  int width() const;
  int height() const;

  /// Turned clockwise by a multiple of 90 degrees.
  Image rotated(int degrees) const;
  /// What lies within a convex quadrilateral, as an upright rectangle of about the same size.
  Image straightened(const Quad& corners) const;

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

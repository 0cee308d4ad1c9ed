// Picture files: JPEG, PNG and BMP.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "skiff/vision/image.h"

namespace skiff::vision {

/// What a file says of itself.
struct PictureHeader {
  std::string_view format;  ///< "JPEG", "PNG" or "BMP"
  int64_t width = 0;
  int64_t height = 0;
  int orientation = 1;  ///< as in EXIF
  bool has_transparent_colour = false;
  /// Where the palette ends in a BMP with OS/2's header; otherwise 0.
  uint32_t os2_palette_end = 0;
};

/// Whether a file that starts with these 18 or more bytes is a JPEG, a PNG or a BMP.
bool starts_a_picture(std::string_view start);

/// Throws Error for a header that is cut short or would mislead the decoder, and for any other
/// format, which it names.
PictureHeader read_picture_header(std::string_view file);

/// The bytes that Image::write would write at `path`, for a caller that adds to them.
std::string encode_picture(const Image& image, const std::string& path);

}  // namespace skiff::vision

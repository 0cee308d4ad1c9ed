// What a picture file says of itself, read before a decoder may see it.
#pragma once

#include <cstdint>
#include <string_view>

namespace skiff::vision {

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

}  // namespace skiff::vision

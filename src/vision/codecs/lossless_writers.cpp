// Writes PNG, by libpng, and BMP, which is a fixed header before the rows.
#include <png.h>

#include "vision/codecs/codecs.h"

namespace skiff::vision {

std::string encode_png(const PixelBuffer& pixels) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = pixels.size().width;
  image.height = pixels.size().height;
  image.format = pixels.format() == PixelFormat::kGrey ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(bytes, '\0');
  if (png_image_write_to_memory(&image, file.data(), &bytes, 0, pixels.row(0), 0, nullptr) == 0) {
    fail("cannot write the PNG: {}", std::string_view(image.message));
  }
  file.resize(bytes);
  return file;
}

std::string encode_bmp(const PixelBuffer& pixels) {
  const auto [width, height] = pixels.size();
  constexpr int32_t kFirstRow = 54;
  constexpr int32_t kOnePlaneOf24Bits = 1 | 24 << 16;
  const int32_t row_bytes = (width * 3 + 3) / 4 * 4;
  const int32_t file_bytes = kFirstRow + row_bytes * height;
  const int32_t header[] = {file_bytes, 0, kFirstRow, 40, width, height, kOnePlaneOf24Bits};
  std::string file = "BM";
  file.append(as_text(std::as_bytes(std::span(header)))).resize(file_bytes);
  const int64_t channels = bytes_per_pixel(pixels.format());
  for (int y = 0; y < height; ++y) {
    char* to = &file[kFirstRow + (height - 1 - y) * row_bytes];
    for (const uint8_t* pixel = pixels.row(y); pixel != pixels.row(y + 1); pixel += channels) {
      for (const int colour : {2, 1, 0}) *to++ = static_cast<char>(pixel[colour % channels]);
    }
  }
  return file;
}

}  // namespace skiff::vision

// A private copy of stb_image without any of its picture formats, which leaves its decompressor.
#include "formats/tflite/inflate.h"

#include <climits>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_ZLIB
#define STBI_SUPPORT_ZLIB
#define STBI_NO_FAILURE_STRINGS
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#include <stb_image.h>

namespace skiff::tflite {

bool inflate(std::span<const std::byte> stream, std::span<uint8_t> content) {
  if (stream.size() > INT_MAX || content.size() > INT_MAX) return false;
  const auto size = static_cast<int>(content.size());
  return stbi_zlib_decode_noheader_buffer(reinterpret_cast<char*>(content.data()), size,
                                          reinterpret_cast<const char*>(stream.data()),
                                          static_cast<int>(stream.size())) == size;
}

}  // namespace skiff::tflite

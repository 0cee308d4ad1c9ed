#include "cli/pictures/drawing_seal.h"

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

namespace skiff::cli {
namespace {

using namespace std::string_view_literals;

std::string big_endian_text(uint32_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

/// The CRC-32 of a PNG chunk's type and data.
uint32_t chunk_crc(std::string_view chunk) {
  uint32_t crc = UINT32_MAX;
  for (const char byte : chunk) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

std::string seal_comment(uint64_t sum) { return skiff::format("Drawn by Skiff, {:016x}", sum); }

std::string png_seal(uint64_t sum) {
  const std::string chunk = std::string("tEXtComment\0"sv) + seal_comment(sum);
  return big_endian_text(chunk.size() - 4, 4) + chunk + big_endian_text(chunk_crc(chunk), 4);
}

std::string jpeg_seal(uint64_t sum) {
  const std::string comment = seal_comment(sum);
  return "\xFF\xFE" + big_endian_text(comment.size() + 2, 2) + comment;
}

std::string bmp_seal(uint64_t sum) { return big_endian_text(sum, 4); }

struct SealPlace {
  std::string_view magic;
  size_t offset;
  size_t replaced;  ///< the bytes of the plain file that make way
  std::string (*seal)(uint64_t sum);
};

constexpr SealPlace kSealPlaces[] = {
    {"\x89PNG", 33, 0, png_seal},    // after IHDR
    {"\xFF\xD8", 20, 0, jpeg_seal},  // after the JFIF segment
    {"BM", 6, 4, bmp_seal},          // the header's reserved words
};

/// Files keep their seals from one release to the next, as they do the native format's checksum.
std::string seal_between(const SealPlace& place, std::string_view head, std::string_view tail) {
  return place.seal(checksum(as_bytes(head)) ^ checksum(as_bytes(tail)));
}

}  // namespace

std::string sealed(std::string_view file) {
  for (const SealPlace& place : kSealPlaces) {
    if (!file.starts_with(place.magic)) continue;
    const std::string_view head = file.substr(0, place.offset);
    const std::string_view tail = file.substr(place.offset + place.replaced);
    return std::string(head).append(seal_between(place, head, tail)).append(tail);
  }
  fail("a drawing must be a PNG, JPEG or BMP file");
}

bool is_drawing(const std::string& path) {
  const MappedFile mapped(path);
  const std::string_view file = as_text(mapped.bytes());
  for (const SealPlace& place : kSealPlaces) {
    const size_t length = place.seal(0).size();
    if (!file.starts_with(place.magic) || file.size() < place.offset + length) continue;
    return file.substr(place.offset, length) ==
           seal_between(place, file.substr(0, place.offset), file.substr(place.offset + length));
  }
  return false;
}

}  // namespace skiff::cli

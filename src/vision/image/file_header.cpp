// Reads and checks a picture file's header, before a decoder may see the file.
#include <libexif/exif-data.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/error.h"
#include "vision/image/codec.h"

namespace skiff::vision {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifMark = "Exif\0\0"sv;

std::string_view part(std::string_view file, size_t offset, size_t size) {
  require(offset <= file.size() && size <= file.size() - offset, "the picture is cut short");
  return file.substr(offset, size);
}

uint32_t big_endian(std::string_view file, size_t offset, size_t size) {
  uint32_t value = 0;
  for (const char byte : part(file, offset, size)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

uint32_t little_endian(std::string_view file, size_t offset, size_t size) {
  const std::string_view bytes = part(file, offset, size);
  return big_endian(std::string(bytes.rbegin(), bytes.rend()), 0, size);
}

/// `exif` starts with kExifMark.
int orientation_in(std::string_view exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              static_cast<unsigned>(exif.size())),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

/// stb trusts each table's count of codes, and writes that many into room for 256.
void check_huffman_tables(std::string_view tables) {
  constexpr size_t kHead = 17;  // the table's number, and the count of codes of each length
  while (!tables.empty()) {
    size_t codes = 0;
    for (const char count : tables.substr(1, kHead - 1)) codes += static_cast<uint8_t>(count);
    require(codes <= 256 && kHead + codes <= tables.size(), "the JPEG has a damaged Huffman table");
    tables.remove_prefix(kHead + codes);
  }
}

/// Moves `at` past the next marker, over padding, coded pixels and the restart markers among them.
uint32_t take_marker(std::string_view file, size_t& at) {
  while (true) {
    at = std::min(file.find('\xFF', at), file.size());
    const uint32_t marker = big_endian(file, ++at, 1);
    if (marker == 0 || marker == 0xFF || (marker >= 0xD0 && marker <= 0xD7)) continue;
    ++at;
    return marker;
  }
}

/// Reads to the end, as tables may come between scans.
PictureHeader jpeg_header(std::string_view file) {
  enum : uint8_t { kProgressive = 0xC2, kHuffman = 0xC4, kEnd = 0xD9, kScan = 0xDA, kExif = 0xE1 };
  PictureHeader header = {"JPEG"};
  bool has_tables = false;
  bool has_scan = false;
  size_t at = 2;
  for (uint32_t marker = take_marker(file, at); marker != kEnd; marker = take_marker(file, at)) {
    const size_t length = std::max(big_endian(file, at, 2), 2U);  // which counts itself
    const std::string_view segment = part(file, at + 2, length - 2);
    at += length;
    if (marker == kExif && segment.starts_with(kExifMark)) {
      header.orientation = orientation_in(segment);
    } else if (marker == kHuffman) {
      check_huffman_tables(segment);
      has_tables = true;
    } else if (marker == kScan) {
      require(has_tables,
              "this JPEG lacks its Huffman tables, as a frame of Motion JPEG does; save it as an "
              "ordinary one");
      has_scan = true;
    } else if (marker >> 4 == 0xC && marker != 0xC8 && marker != 0xCC) {  // these start a frame
      require(marker <= kProgressive && big_endian(segment, 0, 1) == 8,
              "this JPEG is lossless, arithmetic-coded or 12-bit; save it as an ordinary one");
      header.height = big_endian(segment, 1, 2);
      header.width = big_endian(segment, 3, 2);
    }
  }
  require(has_scan, "the JPEG holds no pixels");
  return header;
}

PictureHeader png_header(std::string_view file) {
  require(part(file, 12, 4) == "IHDR", "the PNG does not start with its size");
  PictureHeader header = {"PNG", big_endian(file, 16, 4), big_endian(file, 20, 4)};
  constexpr uint64_t kFraming = 12;  // a chunk's length, name and checksum
  for (uint64_t at = 8; at + kFraming <= file.size(); at += kFraming + big_endian(file, at, 4)) {
    const std::string_view name = part(file, at + 4, 4);
    if (name == "IEND") break;
    if (name == "tRNS") header.has_transparent_colour = true;
    if (name != "eXIf") continue;
    header.orientation =
        orientation_in(std::string(kExifMark).append(part(file, at + 8, big_endian(file, at, 4))));
  }
  return header;
}

/// stb keeps the palette on the stack, and would take a colour that the file lacks from whatever
/// lay there.
void check_palette_indices(std::string_view rows, int64_t row_bytes, int64_t width, int64_t bits,
                           int64_t colours) {
  if (colours >= 1 << bits) return;
  for (; !rows.empty(); rows.remove_prefix(row_bytes)) {
    for (int64_t bit = 0; bit < width * bits; bit += bits) {
      const int byte = static_cast<uint8_t>(rows[bit / 8]);
      const int index = (byte >> (8 - bits - bit % 8)) & ((1 << bits) - 1);
      require(index < colours, "the BMP has a damaged palette, which lacks colour {}", index);
    }
  }
}

PictureHeader bmp_header(std::string_view file) {
  const int64_t header_bytes = little_endian(file, 14, 4);
  const bool is_os2 = header_bytes == 12;  // the oldest header has 16-bit sides
  const size_t side_bytes = is_os2 ? 2 : 4;
  const int64_t width = little_endian(file, 18, side_bytes);
  const int64_t height =  // negative where the rows run from the top
      std::abs(int64_t{static_cast<int32_t>(little_endian(file, 18 + side_bytes, side_bytes))});
  const uint32_t compression = is_os2 ? 0 : little_endian(file, 30, 4);
  require(compression == 0 || compression == 3, "this BMP is compressed; save it as PNG");
  const int64_t bits = little_endian(file, 20 + 2 * side_bytes, 2);
  const uint32_t first_row = little_endian(file, 10, 4);
  // stb would make up the rows that are missing.
  const int64_t row_bytes = (width * bits + 31) / 32 * 4;
  const int64_t available = static_cast<int64_t>(file.size()) - first_row;
  require(row_bytes == 0 || available / row_bytes >= height, "the picture is cut short");
  if (bits != 1 && bits != 4 && bits != 8) return {"BMP", width, height};
  const int64_t colours = (first_row - header_bytes - 14) / (is_os2 ? 3 : 4);
  check_palette_indices(part(file, first_row, row_bytes * height), row_bytes, width, bits, colours);
  return {
      .format = "BMP", .width = width, .height = height, .os2_palette_end = is_os2 ? first_row : 0};
}

struct FileSignature {
  size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr FileSignature kOtherFormats[] = {
    {0, "GIF8", "GIF"},         {8, "WEBP", "WebP"},
    {0, "II*\0"sv, "TIFF"},     {0, "MM\0*"sv, "TIFF"},
    {4, "ftyphei", "HEIC"},     {4, "ftypmif1", "HEIF"},
    {4, "ftypavi", "AVIF"},     {4, "ftyp", "video"},
    {4, "jP  ", "JPEG 2000"},   {0, "\xFF\x4F\xFF\x51", "JPEG 2000"},
    {4, "JXL ", "JPEG XL"},     {0, "\xFF\x0A", "JPEG XL"},
    {0, "%PDF", "PDF"},         {0, "8BPS", "Photoshop"},
    {0, "\0\0\1\0"sv, "ICO"},   {0, "\x76\x2F\x31\x01", "OpenEXR"},
    {0, "P4\n", "PBM"},         {0, "P5\n", "PGM"},
    {0, "P6\n", "PPM"},         {0, "<svg", "SVG"},
    {0, "<?xml", "SVG or XML"}, {128, "DICM", "DICOM"},
};

}  // namespace

bool starts_a_picture(std::string_view start) {
  // Text may begin with "BM" too, but has no header's size there.
  const bool is_bmp =
      start.starts_with("BM") && start.size() >= 18 && little_endian(start, 14, 4) < 256;
  return is_bmp || start.starts_with("\xFF\xD8") || start.starts_with("\x89PNG");
}

PictureHeader read_picture_header(std::string_view file) {
  require(!file.empty(), "the file is empty");
  if (file.starts_with("\xFF\xD8")) return jpeg_header(file);
  if (file.starts_with("\x89PNG")) return png_header(file);
  if (file.starts_with("BM")) return bmp_header(file);
  for (const auto& [offset, bytes, format] : kOtherFormats) {
    if (file.size() > offset && file.substr(offset).starts_with(bytes)) {
      fail("{} files are not supported; convert it to JPEG, PNG or BMP", format);
    }
  }
  fail("not a JPEG, PNG or BMP picture");
}

}  // namespace skiff::vision

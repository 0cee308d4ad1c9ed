// Chooses the codec for a file, and holds the codecs' common steps.
#include "vision/codecs/codecs.h"

#include <libexif/exif-data.h>

#include "base/ascii.h"

namespace skiff::vision {
namespace {

platform::Library load_codec(std::span<const char* const> files, const char* format) {
  const std::string own = platform::own_binary();
  std::optional<platform::Library> library;
  for (const char* file : files) {
    const std::string beside = folder_of(own) + "/" + file;
    std::string cause;
    library = platform::Library::open(!own.empty() && is_file(beside) ? beside : file, cause);
    if (!library) unsupported("{} files need a library that did not load: {}", format, cause);
  }
  return *library;
}

/// Grey stays grey, and all else becomes RGB.
PixelBuffer rows_of(const Image& image) {
  const Image::Storage& storage = image.storage();
  const bool is_grey = storage.format == PixelFormat::kGrey;
  const PixelBuffer rows(is_grey ? PixelFormat::kGrey : PixelFormat::kRgb, image.width(),
                         image.height());
  // In narrow bands, as a row of a turned picture takes one pixel from each line of memory.
  constexpr int kBand = 256;
  const auto [width, height] = storage.size;
  for (int left = 0; left < width; left += kBand) {
    const int right = std::min(left + kBand, width);
    for (int y = 0; y < height; ++y) {
      uint8_t* row = rows.row(y);
      if (is_grey) {
        for (int x = left; x < right; ++x) row[x] = *storage.pixels.at(x, y);
      } else {
        storage.read_rgb(left, y, right - left, row + int64_t{3} * left);
      }
    }
  }
  return rows;
}

}  // namespace

PageDecoder open_decoder(FileFormat format, Bytes file, const Evict& evict,
                         const PageOptions& options) {
  switch (format) {
    case FileFormat::kJpeg: return open_jpeg(file);
    case FileFormat::kPng: return open_png(file);
    case FileFormat::kBmp: return open_bmp(file);
    case FileFormat::kWebp: return open_webp(file);
    case FileFormat::kTiff: return open_tiff(file, evict);
    case FileFormat::kGif: return open_gif(file);
    case FileFormat::kHeic: return open_heic(file);
    case FileFormat::kPdf: break;
  }
  return open_pdf(file, evict, options);
}

std::string encode_picture(const Image& image, const std::string& path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".png")) return encode_png(rows_of(image));
  if (name.ends_with(".jpg") || name.ends_with(".jpeg")) return encode_jpeg(rows_of(image));
  if (name.ends_with(".bmp")) return encode_bmp(rows_of(image));
  fail("cannot write '{}': the name must end in .png, .jpg, .jpeg or .bmp", path);
}

int exif_orientation(Bytes block) {
  constexpr std::string_view kMark("Exif\0\0", 6);
  std::string exif(as_text(block));
  if (!exif.starts_with(kMark)) exif.insert(0, kMark);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(data_of(as_bytes(exif)), static_cast<unsigned>(exif.size())),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Image upright(const Image& image, int orientation) {
  return orientation == 1 ? image : rows_of(oriented(image, orientation)).image();
}

LoadedCodec::LoadedCodec(std::span<const char* const> files, const char* format)
    : file_(files.back()), library_(load_codec(files, format)) {}

}  // namespace skiff::vision

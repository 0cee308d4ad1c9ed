// Tells a file's format by its first bytes.
#include "vision/files/formats.h"

#include <optional>

#include "base/error.h"

namespace skiff::vision {
namespace {

using namespace std::string_view_literals;

struct FileSignature {
  size_t offset;
  std::string_view bytes;

  bool fits(std::string_view start) const {
    return start.size() > offset && start.substr(offset).starts_with(bytes);
  }
};

constexpr std::pair<FileSignature, FileFormat> kReadFormats[] = {
    {{0, "\xFF\xD8"}, FileFormat::kJpeg}, {{0, "\x89PNG"}, FileFormat::kPng},
    {{0, "GIF87a"}, FileFormat::kGif},    {{0, "GIF89a"}, FileFormat::kGif},
    {{8, "WEBPVP8"}, FileFormat::kWebp},  {{0, "II*\0"sv}, FileFormat::kTiff},
    {{0, "MM\0*"sv}, FileFormat::kTiff},  {{0, "II+\0"sv}, FileFormat::kTiff},
    {{0, "MM\0+"sv}, FileFormat::kTiff},  {{4, "ftyphei"}, FileFormat::kHeic},
    {{4, "ftyphev"}, FileFormat::kHeic},  {{4, "ftypmif"}, FileFormat::kHeic},
    {{4, "ftypmsf"}, FileFormat::kHeic},
};

constexpr std::pair<FileSignature, std::string_view> kOtherFormats[] = {
    {{4, "ftypavi"}, "AVIF"},   {{4, "ftyp"}, "video"},
    {{4, "jP  "}, "JPEG 2000"}, {{0, "\xFF\x4F\xFF\x51"}, "JPEG 2000"},
    {{4, "JXL "}, "JPEG XL"},   {{0, "\xFF\x0A"}, "JPEG XL"},
    {{0, "8BPS"}, "Photoshop"}, {{0, "\0\0\1\0"sv}, "ICO"},
    {{0, "P4\n"}, "PBM"},       {{0, "P5\n"}, "PGM"},
    {{0, "P6\n"}, "PPM"},       {{0, "\x76\x2F\x31\x01"}, "OpenEXR"},
    {{0, "<svg"}, "SVG"},       {{0, "<?xml"}, "SVG or XML"},
    {{128, "DICM"}, "DICOM"},   {{0, "PK\3\4"}, "Zip and Office"},
};

std::optional<FileFormat> find_format(std::string_view start) {
  for (const auto& [signature, format] : kReadFormats) {
    if (signature.fits(start)) return format;
  }
  // Text may begin with "BM" too, but has no zeros where a BMP has its header's size.
  if (start.starts_with("BM") && FileSignature{15, "\0\0\0"sv}.fits(start)) return FileFormat::kBmp;
  const bool has_pdf_mark = start.substr(0, kSignatureBytes).find("%PDF-") != start.npos;
  if (has_pdf_mark && !start.starts_with("PK")) return FileFormat::kPdf;
  return std::nullopt;
}

}  // namespace

bool starts_a_picture(std::string_view start) { return find_format(start).has_value(); }

FileFormat format_of(std::string_view start) {
  require(!start.empty(), "the file is empty");
  if (const std::optional<FileFormat> format = find_format(start)) return *format;
  for (const auto& [signature, name] : kOtherFormats) {
    require(!signature.fits(start), "{} files are not supported; convert it to JPEG or PNG", name);
  }
  fail("not a {} file", kFileFormatNames);
}

}  // namespace skiff::vision

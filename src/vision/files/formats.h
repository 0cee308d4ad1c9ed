// The formats of picture files. src/vision/codecs reads and writes them, and a build without it
// has no_codecs.cpp instead.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "skiff/vision/pages.h"

namespace skiff::vision {

enum class FileFormat : uint8_t { kJpeg, kPng, kBmp, kWebp, kTiff, kGif, kHeic, kPdf };
inline constexpr const char* kFileFormatNames = "JPEG, PNG, BMP, WebP, TIFF, GIF, HEIC or PDF";

/// So many of a file's first bytes tell its format. A PDF may have other bytes before its mark.
inline constexpr size_t kSignatureBytes = 1024;

/// Whether a file that starts so is in one of these formats.
bool starts_a_picture(std::string_view start);
/// Throws Error for any other format, which it names.
FileFormat format_of(std::string_view start);

/// An open file. It refers to the file's bytes, and serves one thread at a time.
struct PageDecoder {
  int count = 1;
  std::function<Image(int index)> decode;
};

/// Gives back the memory of what has been read of a mapped file, for a decoder that roams in one.
using Evict = std::function<void()>;

PageDecoder open_decoder(FileFormat format, Bytes file, const Evict& evict,
                         const PageOptions& options);

/// The bytes that Image::write would write at `path`, for a caller that adds to them.
std::string encode_picture(const Image& image, const std::string& path);

}  // namespace skiff::vision

// A file for each library that reads or writes pictures, and what they share. Each learns a page's
// size from its library and holds it to the limits, as a PixelBuffer does, before any is decoded.
#pragma once

#include "platform/library.h"
#include "vision/files/formats.h"
#include "vision/image/storage.h"

namespace skiff::vision {

PageDecoder open_jpeg(Bytes file);
PageDecoder open_png(Bytes file);
PageDecoder open_bmp(Bytes file);
PageDecoder open_gif(Bytes file);
PageDecoder open_webp(Bytes file);
PageDecoder open_tiff(Bytes file, const Evict& evict);
PageDecoder open_heic(Bytes file);
PageDecoder open_pdf(Bytes file, const Evict& evict, const PageOptions& options);

/// Throws Error where decoding would, in a fraction of the time.
void check_jpeg(Bytes file);

/// These take grey or RGB.
std::string encode_jpeg(const PixelBuffer& pixels);
std::string encode_png(const PixelBuffer& pixels);
std::string encode_bmp(const PixelBuffer& pixels);

inline const uint8_t* data_of(Bytes bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

/// From 1 to 8. The block may start with JPEG's mark, "Exif" and two zeros.
int exif_orientation(Bytes block);

/// With rows of its own if it had to turn, so that every later pass reads along them.
Image upright(const Image& image, int orientation);

#include "codec_files.inc"

/// A large library that few runs need, so it is loaded when its format is first met.
class LoadedCodec {
 public:
  /// The last of `files` needs those before it. Each is sought beside Skiff's own binary, and then
  /// as the system does: on the run path.
  LoadedCodec(std::span<const char* const> files, const char* format);

  template <class Function>
  Function* get(const char* name) const {
    Function* function = library_.find<Function>(name);
    require(function != nullptr, "'{}' is too old: it lacks {}", file_, name);
    return function;
  }

 private:
  const char* file_;
  platform::Library library_;
};

/// Declares a member that points to a C function of the member `library`.
#define SKIFF_CODEC_FUNCTION(Result, name, ...) \
  Result (*name)(__VA_ARGS__) = library.get<Result(__VA_ARGS__)>(#name)

}  // namespace skiff::vision

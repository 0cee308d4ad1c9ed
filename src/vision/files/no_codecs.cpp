// Takes the place of src/vision/codecs and of the font renderer, where an application has its own.
#include "base/error.h"
#include "vision/draw/font.h"
#include "vision/files/formats.h"

namespace skiff::vision {

PageDecoder open_decoder(FileFormat /*format*/, Bytes /*file*/, const Evict& /*evict*/,
                         const PageOptions& /*options*/) {
  unsupported(
      "this build has no codecs (SKIFF_BUILD_CODECS); decode the file, and pass its pixels");
}

std::string encode_picture(const Image& /*image*/, const std::string& path) {
  unsupported("cannot write '{}': this build has no codecs (SKIFF_BUILD_CODECS)", path);
}

Fonts::Fonts() = default;

TextBitmap Fonts::render(std::string_view /*text*/, int /*height*/) const { return {}; }

}  // namespace skiff::vision

#include "vision/draw/font.h"

#include <algorithm>

#include "vision/text.h"

namespace skiff::vision {
namespace {

/// Latin first, then Chinese, Japanese and Korean.
constexpr const char* kFontFiles[] = {
#if defined(_WIN32)
    "C:/Windows/Fonts/arial.ttf",
    "C:/Windows/Fonts/msyh.ttc",
    "C:/Windows/Fonts/malgun.ttf",
#elif defined(__APPLE__)
    "/System/Library/Fonts/Supplemental/Arial.ttf",
    "/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
#else
    "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
    "/usr/share/fonts/dejavu-sans-fonts/DejaVuSans.ttf",
    "/usr/share/fonts/TTF/DejaVuSans.ttf",
    "/system/fonts/Roboto-Regular.ttf",
    "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc",
    "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc",
    "/usr/share/fonts/truetype/droid/DroidSansFallbackFull.ttf",
    "/system/fonts/NotoSansCJK-Regular.ttc",
#endif
};

/// Adds a glyph whose origin is at (x, baseline), as far as it lies within the bitmap.
void stamp(TextBitmap& bitmap, const stbtt_fontinfo& font, float scale, int character, float x,
           int baseline) {
  Size size;
  int left = 0;
  int top = 0;
  const std::unique_ptr<uint8_t, void (*)(uint8_t*)> glyph(
      stbtt_GetCodepointBitmapSubpixel(&font, scale, scale, x - std::floor(x), 0, character,
                                       &size.width, &size.height, &left, &top),
      [](uint8_t* pixels) { stbtt_FreeBitmap(pixels, nullptr); });
  if (!glyph) return;
  left += static_cast<int>(x);
  top += baseline;
  for (int y = std::max(top, 0); y < std::min(top + size.height, bitmap.size.height); ++y) {
    for (int column = std::max(left, 0); column < std::min(left + size.width, bitmap.size.width);
         ++column) {
      uint8_t& pixel = bitmap.coverage[int64_t{y} * bitmap.size.width + column];
      pixel = std::max(pixel, glyph.get()[(y - top) * size.width + column - left]);
    }
  }
}

}  // namespace

Fonts::Fonts() {
  for (const char* path : kFontFiles) {
    if (!is_file(path)) continue;
    Face& face = faces_.emplace_back(Face{MappedFile(path)});
    const auto* data = reinterpret_cast<const uint8_t*>(face.file.bytes().data());
    const int offset = data == nullptr ? -1 : stbtt_GetFontOffsetForIndex(data, 0);
    if (offset < 0 || stbtt_InitFont(&face.info, data, offset) == 0) faces_.pop_back();
  }
}

const stbtt_fontinfo& Fonts::font_for(int character) const {
  for (const Face& face : faces_) {
    if (stbtt_FindGlyphIndex(&face.info, character) != 0) return face.info;
  }
  return faces_.front().info;
}

TextBitmap Fonts::render(std::string_view text, int height) const {
  if (faces_.empty()) return {};
  const std::u32string characters = code_points(text).value_or(U"?");
  const float em = static_cast<float>(height) * 0.8F;
  // Calls `visit` for each character, and returns the width.
  const auto lay_out = [&](const auto& visit) {
    float x = em / 4;
    for (const char32_t point : characters) {
      const auto character = static_cast<int>(point);
      const stbtt_fontinfo& font = font_for(character);
      const float scale = stbtt_ScaleForMappingEmToPixels(&font, em);
      visit(font, scale, character, x);
      int advance = 0;
      stbtt_GetCodepointHMetrics(&font, character, &advance, nullptr);
      x += static_cast<float>(advance) * scale;
    }
    return x + em / 4;
  };
  TextBitmap bitmap = {
      {std::min(static_cast<int>(lay_out([](const auto&...) {})) + 1, kMaxSide), height}};
  bitmap.coverage.resize(bitmap.size.area());
  lay_out([&](const stbtt_fontinfo& font, float scale, int character, float x) {
    stamp(bitmap, font, scale, character, x, static_cast<int>(em * 0.97F));
  });
  return bitmap;
}

}  // namespace skiff::vision

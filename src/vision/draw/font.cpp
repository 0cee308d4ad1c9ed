#include "vision/draw/font.h"

#include <freetype/freetype.h>

#include <algorithm>

#include "base/file.h"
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

/// Adds a rendered glyph whose origin is at (x, baseline), as far as it lies within the bitmap.
void stamp(TextBitmap& bitmap, const FT_GlyphSlotRec& glyph, int x, int baseline) {
  const int left = x + glyph.bitmap_left;
  const int top = baseline - glyph.bitmap_top;
  const int right = std::min(left + static_cast<int>(glyph.bitmap.width), bitmap.size.width);
  const int bottom = std::min(top + static_cast<int>(glyph.bitmap.rows), bitmap.size.height);
  for (int y = std::max(top, 0); y < bottom; ++y) {
    for (int column = std::max(left, 0); column < right; ++column) {
      uint8_t& pixel = bitmap.coverage[int64_t{y} * bitmap.size.width + column];
      pixel = std::max(pixel, glyph.bitmap.buffer[(y - top) * glyph.bitmap.pitch + column - left]);
    }
  }
}

}  // namespace

struct Fonts::Faces {
  std::vector<MappedFile> files;
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library{nullptr, FT_Done_FreeType};
  std::vector<FT_Face> all;  ///< which the library owns

  FT_Face face_for(char32_t character) const {
    for (FT_Face face : all) {
      if (FT_Get_Char_Index(face, character) != 0) return face;
    }
    return all.front();
  }
};

Fonts::Fonts() : faces_(std::make_shared<Faces>()) {
  FT_Library library = nullptr;
  require(FT_Init_FreeType(&library) == 0, "FreeType did not start");
  faces_->library.reset(library);
  for (const char* path : kFontFiles) {
    if (!is_file(path)) continue;
    const Bytes file = faces_->files.emplace_back(path).bytes();
    FT_Face face = nullptr;
    if (FT_New_Memory_Face(library, reinterpret_cast<const FT_Byte*>(file.data()),
                           static_cast<FT_Long>(file.size()), 0, &face) == 0) {
      faces_->all.push_back(face);
    }
  }
}

TextBitmap Fonts::render(std::string_view text, int height) const {
  if (faces_->all.empty()) return {};
  const std::u32string characters = code_points(text).value_or(U"?");
  constexpr int64_t kPixel = 64;  // in FreeType's units
  const int64_t em = height * kPixel * 4 / 5;
  for (FT_Face face : faces_->all) FT_Set_Char_Size(face, 0, static_cast<FT_F26Dot6>(em), 0, 0);
  // Returns the width, and draws if there is a bitmap.
  const auto lay_out = [&](TextBitmap* bitmap) {
    const FT_Int32 flags = FT_LOAD_NO_HINTING | FT_LOAD_NO_BITMAP | (bitmap ? FT_LOAD_RENDER : 0);
    int64_t x = em / 4;
    for (size_t i = 0; i < characters.size() && x < kMaxSide * kPixel; ++i) {
      FT_Face face = faces_->face_for(characters[i]);
      FT_Vector fraction = {static_cast<FT_Pos>(x % kPixel), 0};
      FT_Set_Transform(face, nullptr, &fraction);
      if (FT_Load_Char(face, characters[i], flags) != 0) continue;
      if (bitmap) stamp(*bitmap, *face->glyph, static_cast<int>(x / kPixel), height * 31 / 40);
      x += face->glyph->advance.x;
    }
    return static_cast<int>(std::min<int64_t>((x + em / 4) / kPixel + 1, kMaxSide));
  };
  TextBitmap bitmap = {{lay_out(nullptr), height}};
  bitmap.coverage.resize(bitmap.size.area());
  lay_out(&bitmap);
  return bitmap;
}

}  // namespace skiff::vision

// Lays a transparent picture over a ground on which its ink can be seen.
//
// White serves most pictures, but would hide a white logo or subtitle. Two shares say how much a
// ground hides: that of the outlines, which is what meets the ground, and that of all the ink. The
// first alone would be misled by the pale fringe of dark text that was cut from a white page, and
// the second by a large photo beside a few words.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "vision/image/storage.h"

namespace skiff::vision {
namespace {

constexpr int kOpaque = 255;
constexpr int kWhiteGround = 255;
/// Ink that is nearer to the ground than this many levels counts as hidden.
constexpr int kLeastContrast = 80;

using InkByLevel = std::array<int64_t, 256>;

double share_hidden_by(int ground, const InkByLevel& ink) {
  const int64_t all = std::accumulate(ink.begin(), ink.end(), int64_t{0});
  const int64_t hidden =
      std::accumulate(ink.begin() + std::max(ground - kLeastContrast, 0),
                      ink.begin() + std::min(ground + kLeastContrast, 255) + 1, int64_t{0});
  return all == 0 ? 0 : static_cast<double>(hidden) / static_cast<double>(all);
}

bool is_opaque(const Image::Storage& storage) {
  for (int y = 0; y < storage.size.height; ++y) {
    uint8_t least = kOpaque;
    const uint8_t* alpha = storage.pixels.at(0, y) + 3;
    if (storage.is_packed()) {  // a stride that the compiler knows lets it vectorise
      for (int64_t x = 0; x < storage.size.width; ++x) least &= alpha[x * 4];
    } else {
      for (int64_t x = 0; x < storage.size.width; ++x) least &= alpha[x * storage.pixels.x_stride];
    }
    if (least != kOpaque) return false;
  }
  return true;
}

int ink_level(const uint8_t* pixel, bool is_blue_first, bool is_premultiplied) {
  const int red = pixel[is_blue_first ? 2 : 0];
  const int blue = pixel[is_blue_first ? 0 : 2];
  const int level = (77 * red + 150 * pixel[1] + 29 * blue) >> 8;
  return is_premultiplied && pixel[3] != 0 ? std::min(level * kOpaque / pixel[3], 255) : level;
}

int choose_ground(const Image::Storage& storage, bool is_premultiplied) {
  InkByLevel outlines{};
  InkByLevel all{};
  for (int y = 0; y < storage.size.height; ++y) {
    int last_alpha = storage.pixels.at(0, y)[3];
    int last_level = 0;
    for (int x = 0; x < storage.size.width; ++x) {
      const uint8_t* pixel = storage.pixels.at(x, y);
      const int alpha = pixel[3];
      if (alpha == 0 && last_alpha == 0) continue;
      const int level = ink_level(pixel, storage.is_blue_first(), is_premultiplied);
      all[level] += alpha;
      outlines[alpha > last_alpha ? level : last_level] += std::abs(alpha - last_alpha);
      last_alpha = alpha;
      last_level = level;
    }
  }
  const auto hidden = [&](int ground) {
    return share_hidden_by(ground, outlines) + share_hidden_by(ground, all);
  };
  // Grey is for light and dark ink together. White gives way only to a ground that is far better.
  const int rival = hidden(0) <= hidden(128) + 0.01 ? 0 : 128;
  const bool is_better = hidden(rival) < hidden(kWhiteGround) / 2;
  return is_better && share_hidden_by(kWhiteGround, outlines) > 0.005 ? rival : kWhiteGround;
}

}  // namespace

Image Image::flattened(bool is_premultiplied) const {
  const Storage& from = *storage_;
  if (bytes_per_pixel(from.format) != 4 || is_opaque(from)) return *this;
  const int ground = choose_ground(from, is_premultiplied);
  const PixelBuffer flat(from.is_blue_first() ? PixelFormat::kBgr : PixelFormat::kRgb, width(),
                         height());
  uint8_t* to = flat.row(0);
  for (int y = 0; y < from.size.height; ++y) {
    for (int x = 0; x < from.size.width; ++x) {
      const uint8_t* pixel = from.pixels.at(x, y);
      const int weight = is_premultiplied ? kOpaque : pixel[3];
      const int behind = ground * (kOpaque - pixel[3]) + kOpaque / 2;
      for (int colour = 0; colour < 3; ++colour) {
        *to++ = static_cast<uint8_t>(std::min((pixel[colour] * weight + behind) / kOpaque, 255));
      }
    }
  }
  return flat.image();
}

}  // namespace skiff::vision

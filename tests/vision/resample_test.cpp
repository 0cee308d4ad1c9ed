// Pre-processing gives the same bytes on every processor. CI runs this on x86 and on Arm, and the
// Python tests hold the values to OpenCV's and Pillow's.
#include "vision/preprocess/resample.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "base/hash.h"

namespace skiff::vision {
namespace {

/// Noise, with gaps between the rows.
class Photo {
 public:
  explicit Photo(Size size) : size_(size), stride_(size.width * 3 + 5) {
    std::mt19937 random(1);
    levels_.resize(stride_ * size.height);
    for (uint8_t& level : levels_) level = static_cast<uint8_t>(random());
  }

  Image as(PixelFormat format) const {
    const bool has_chroma = format == PixelFormat::kNv21;
    return Image::view(format, size_.width, size_.height, {levels_.data(), stride_},
                       {has_chroma ? levels_.data() + size_.width : nullptr, stride_});
  }

 private:
  Size size_;
  int64_t stride_;
  std::vector<uint8_t> levels_;
};

uint64_t hash_of_input(const Image& image, Size size, Interpolation interpolation,
                       Channels channels = Channels::kRgb) {
  const PixelConversion conversion = {
      interpolation, channels, {0.0171F, 0.0175F, 0.0174F}, {-2.118F, -2.036F, -1.804F}};
  std::vector<float> planes(conversion.channel_count() * size.area());
  write_planes(image, resize_geometry(size_of(image), {Fit::kStretch, size}), conversion,
               planes.data());
  return checksum(std::as_bytes(std::span(planes)));
}

TEST(SameBytes, ShrinkingLinearly) {
  using enum Interpolation;
  EXPECT_EQ(hash_of_input(Photo({640, 480}).as(PixelFormat::kRgb), {160, 120}, kLinear),
            0xdbc19868817bb8b4U);
  EXPECT_EQ(hash_of_input(Photo({33, 17}).as(PixelFormat::kRgb), {8, 8}, kLinear),
            0xc900902c82bd8a6dU);
}

TEST(SameBytes, WithWeightsThatFloatsMustRound) {
  using enum Interpolation;
  const Photo photo({150, 110});
  const Image image = photo.as(PixelFormat::kRgb);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kNearest), 0xb9369b3ad3febcf0U);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kLinear), 0x52a2d056a607c5a7U);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kCubic), 0xda448b17ec54336eU);
  EXPECT_EQ(hash_of_input(image, {90, 66}, kArea), 0x1484d9f19846cc1dU);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kPillowLinear), 0xddd9907aec09c9caU);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kPillowCubic), 0xf375976ee0cc2b6eU);
}

TEST(SameBytes, FromACameraInPerspectiveToGrey) {
  const Photo photo({150, 110});
  const Image image =
      photo.as(PixelFormat::kNv21).straightened({{{-3, 20}, {100, 5}, {125, 80}, {15, 95}}});
  EXPECT_EQ(hash_of_input(image, {90, 132}, Interpolation::kLinear, Channels::kGrey),
            0xbf0cf8a5e75c2dadU);
}

}  // namespace
}  // namespace skiff::vision

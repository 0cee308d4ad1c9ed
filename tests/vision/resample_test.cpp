// Pre-processing gives the same bytes on every processor. CI runs this on x86 and on Arm, and the
// Python tests hold the values to OpenCV's and Pillow's.
#include "vision/resample.h"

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
  const Conversion conversion = {
      interpolation, channels, {0.0171F, 0.0175F, 0.0174F}, {-2.118F, -2.036F, -1.804F}};
  std::vector<float> planes(conversion.channel_count() * size.area());
  write_planes(image, place(size_of(image), {Fit::kStretch, size}), conversion, planes.data());
  return hash_bytes(std::as_bytes(std::span(planes)));
}

TEST(SameBytes, ShrinkingLinearly) {
  using enum Interpolation;
  EXPECT_EQ(hash_of_input(Photo({640, 480}).as(PixelFormat::kRgb), {160, 120}, kLinear),
            0xcc566f763d687bd7U);
  EXPECT_EQ(hash_of_input(Photo({33, 17}).as(PixelFormat::kRgb), {8, 8}, kLinear),
            0xb01225b2c272bd67U);
}

TEST(SameBytes, WithWeightsThatFloatsMustRound) {
  using enum Interpolation;
  const Photo photo({150, 110});
  const Image image = photo.as(PixelFormat::kRgb);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kNearest), 0x7122970138d00fa3U);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kLinear), 0xb7b195e3c7f45a2aU);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kCubic), 0x7216a798e2028138U);
  EXPECT_EQ(hash_of_input(image, {90, 66}, kArea), 0x421858c9ddce8043U);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kPillowLinear), 0x9f0e453660f01291U);
  EXPECT_EQ(hash_of_input(image, {90, 132}, kPillowCubic), 0x8d72347e5f8424adU);
}

TEST(SameBytes, FromACameraInPerspectiveToGrey) {
  const Photo photo({150, 110});
  const Image image =
      photo.as(PixelFormat::kNv21).straightened({{{-3, 20}, {100, 5}, {125, 80}, {15, 95}}});
  EXPECT_EQ(hash_of_input(image, {90, 132}, Interpolation::kLinear, Channels::kGrey),
            0x3af82073979e841fU);
}

}  // namespace
}  // namespace skiff::vision

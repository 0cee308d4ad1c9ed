// The parts of the vision library that Python cannot reach on their own.
#include <gtest/gtest.h>

#include <vector>

#include "skiff/vision/image.h"
#include "vision/image/geometry.h"

namespace skiff::vision {
namespace {

TEST(Image, TakesAndroidsPlanes) {
  // Red, then blue. U and V interleave, and their last row has no padding.
  const uint8_t luma[] = {76, 76, 29, 29, 0, 76, 76, 29, 29};
  const uint8_t colour[] = {255, 85, 107, 255};
  const auto view = [&](Image::YuvPlane u) {
    return Image::view_yuv420(4, 2, {luma, 5}, u, {colour, 3, 2}, YuvRange::kFull);
  };
  const Tensor rgb = view({colour + 1, 3, 2}).rgb();
  for (int i = 0; i < 24; ++i) {
    EXPECT_NEAR(rgb.values<uint8_t>()[i], i % 3 == (i % 12 < 6 ? 0 : 2) ? 254 : 0, 1) << i;
  }
  EXPECT_THROW(view({colour + 1, 2, 2}), Error);
  EXPECT_THROW(view({colour + 1, 3, 0}), Error);
  EXPECT_THROW(view({nullptr, 3, 2}), Error);
}

TEST(Image, FlattensPremultipliedInk) {
  const uint8_t faint_white[] = {0, 0, 0, 0, 100, 100, 100, 100};
  const Tensor rgb = Image::view(PixelFormat::kRgba, 2, 1, {faint_white}).flattened(true).rgb();
  for (int i = 0; i < 6; ++i) EXPECT_EQ(rgb.values<uint8_t>()[i], i < 3 ? 0 : 100) << i;
}

TEST(Image, TakesChromaFromAPlaneOfItsOwn) {
  const uint8_t luma[] = {81, 81, 0, 81, 81, 0};
  const uint8_t red_first[] = {240, 90};
  const Tensor rgb = Image::view(PixelFormat::kNv21, 2, 2, {luma, 3}, {red_first}).rgb();
  for (int i = 0; i < 12; ++i) EXPECT_NEAR(rgb.values<uint8_t>()[i], i % 3 == 0 ? 254 : 0, 1) << i;
  EXPECT_THROW(Image::view(PixelFormat::kRgb, 2, 1, {luma, 5}), Error);
}

}  // namespace
}  // namespace skiff::vision

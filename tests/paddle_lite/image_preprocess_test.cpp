// Paddle-Lite's ImagePreprocess, on images small enough to work out by hand.
#include <gtest/gtest.h>

#include "paddle_image_preprocess.h"

namespace {

using namespace paddle::lite::utils::cv;
using Levels = std::vector<uint8_t>;

/// The long forms ignore all of this.
ImagePreprocess unset() { return ImagePreprocess(GRAY, GRAY, TransParam()); }

Levels converted(const Levels& image, ImageFormat from, ImageFormat to, int width, int height,
                 size_t bytes) {
  Levels result(bytes);
  unset().image_convert(image.data(), result.data(), from, to, width, height);
  return result;
}

TEST(ImagePreprocess, ConvertsBetweenOrdersOfColours) {
  EXPECT_EQ(converted({1, 2, 3, 4}, RGBA, BGRA, 1, 1, 4), Levels({3, 2, 1, 4}));
  EXPECT_EQ(converted({1, 2, 3, 4, 5, 6}, BGR, RGBA, 2, 1, 8),
            Levels({3, 2, 1, 255, 6, 5, 4, 255}));
  EXPECT_EQ(converted({1, 2, 3, 4, 5, 6, 7, 8}, BGRA, BGR, 1, 2, 6), Levels({1, 2, 3, 5, 6, 7}));
  EXPECT_EQ(converted({9}, GRAY, BGRA, 1, 1, 4), Levels({9, 9, 9, 255}));
  EXPECT_EQ(converted({255, 1}, GRAY, GRAY, 2, 1, 2), Levels({255, 1}));
  const Levels primaries{128, 0, 0, 0, 128, 0, 0, 0, 128};
  EXPECT_EQ(converted(primaries, BGR, GRAY, 3, 1, 3), Levels({15, 75, 38}));
  EXPECT_EQ(converted(primaries, RGB, GRAY, 3, 1, 3), Levels({38, 75, 15}));
}

TEST(ImagePreprocess, ConvertsACamerasFrame) {
  // U = -28 and V = 72 add 100 to red, and take 41 from green and 50 from blue.
  const Levels nv12{0, 100, 200, 255, 100, 200};
  const Levels nv21{0, 100, 200, 255, 200, 100};
  const Levels bgr{0, 0, 100, 50, 59, 200, 150, 159, 255, 205, 214, 255};
  EXPECT_EQ(converted(nv12, NV12, BGR, 2, 2, 12), bgr);
  EXPECT_EQ(converted(nv21, NV21, BGR, 2, 2, 12), bgr);
  EXPECT_EQ(converted(nv21, NV21, RGBA, 2, 2, 16), converted(bgr, BGR, RGBA, 2, 2, 16));
  EXPECT_EQ(converted(nv21, NV21, NV21, 2, 2, 6), nv21);
  EXPECT_EQ(converted(nv21, NV21, GRAY, 2, 2, 4), Levels({0, 100, 200, 255}));
}

Levels resized(const Levels& image, ImageFormat format, int from_width, int from_height, int width,
               int height, size_t bytes) {
  Levels result(bytes);
  unset().image_resize(image.data(), result.data(), format, from_width, from_height, width, height);
  return result;
}

TEST(ImagePreprocess, ResizesBetweenCentres) {
  EXPECT_EQ(resized({0, 200}, GRAY, 2, 1, 4, 1, 4), Levels({0, 50, 150, 200}));
  EXPECT_EQ(resized({0, 200}, GRAY, 1, 2, 1, 4, 4), Levels({0, 50, 150, 200}));
  EXPECT_EQ(resized({0, 10, 20, 100, 50, 255}, RGB, 2, 1, 1, 1, 3), Levels({50, 30, 138}));
  EXPECT_EQ(resized({1, 2, 3, 255}, RGBA, 1, 1, 2, 1, 8), Levels({1, 2, 3, 255, 1, 2, 3, 255}));
  EXPECT_EQ(resized({0, 2, 4, 6, 8, 10, 12, 14, 10, 100, 30, 200}, NV12, 4, 2, 2, 2, 6),
            Levels({1, 5, 9, 13, 20, 150}));
}

/// Each level, in every channel of a pixel.
Levels spread(const Levels& levels, int channels) {
  Levels image;
  for (const uint8_t level : levels) {
    for (int i = 0; i < channels; ++i) image.push_back(static_cast<uint8_t>(10 * level + i));
  }
  return image;
}

TEST(ImagePreprocess, RotatesFlipsAndCrops) {
  for (const ImageFormat format : {GRAY, BGR, RGBA}) {
    const int channels = format == GRAY ? 1 : (format == BGR ? 3 : 4);
    const Levels image = spread({1, 2, 3, 4, 5, 6}, channels);
    Levels result(image.size());
    const auto rotated = [&](float degrees) {
      unset().image_rotate(image.data(), result.data(), format, 3, 2, degrees);
      return result;
    };
    const auto flipped = [&](FlipParam axis) {
      unset().image_flip(image.data(), result.data(), format, 3, 2, axis);
      return result;
    };
    EXPECT_EQ(rotated(90), spread({4, 1, 5, 2, 6, 3}, channels));
    EXPECT_EQ(rotated(180), spread({6, 5, 4, 3, 2, 1}, channels));
    EXPECT_EQ(rotated(270), spread({3, 6, 2, 5, 1, 4}, channels));
    EXPECT_EQ(flipped(X), spread({4, 5, 6, 1, 2, 3}, channels));
    EXPECT_EQ(flipped(Y), spread({3, 2, 1, 6, 5, 4}, channels));
    EXPECT_EQ(flipped(XY), rotated(180));
    Levels part(4 * static_cast<size_t>(channels));
    unset().image_crop(image.data(), part.data(), format, 3, 2, 1, 0, 2, 2);
    EXPECT_EQ(part, spread({2, 3, 5, 6}, channels));
  }
}

Tensor tensor_of(const paddle::lite_api::shape_t& shape) {
  Tensor tensor(std::make_shared<paddle::lite_api::bridge::Slot>());
  tensor.Resize(shape);
  return tensor;
}

TEST(ImagePreprocess, TheShortFormsMakeAPipeline) {
  const ImagePreprocess steps(BGR, RGBA, {1, 4, 1, 2, Y, 180});
  const Levels frame{0, 10, 20, 2, 12, 22, 100, 110, 120, 102, 112, 122};
  Levels rgba(16), small(8), mirrored(8), turned(8);
  steps.image_convert(frame.data(), rgba.data());
  steps.image_resize(rgba.data(), small.data());
  steps.image_flip(small.data(), mirrored.data());
  steps.image_rotate(mirrored.data(), turned.data());
  EXPECT_EQ(mirrored, Levels({121, 111, 101, 255, 21, 11, 1, 255}));
  const float means[] = {1, 11, 21};
  const float scales[] = {1, 0.5, 2};
  Tensor tensor = tensor_of({1, 3, 1, 2});
  std::vector<float> values(6);
  steps.image_to_tensor(turned.data(), &tensor, LayoutType::kNCHW, means, scales);
  tensor.CopyToCpu(values.data());
  EXPECT_EQ(values, std::vector<float>({20, 120, 0, 50, -40, 160}));
  steps.image_to_tensor(turned.data(), &tensor, LayoutType::kNHWC, means, scales);
  tensor.CopyToCpu(values.data());
  EXPECT_EQ(values, std::vector<float>({20, 0, -40, 120, 50, 160}));
}

TEST(ImagePreprocess, RefusesWhatItCannotDoAndWritesNothing) {
  const Levels image(64, 1);
  Levels result(64);
  const uint8_t* from = image.data();
  uint8_t* to = result.data();
  const float ones[] = {1, 1, 1};
  Tensor small = tensor_of({1, 3, 1, 2});
  using Failure = std::runtime_error;
  EXPECT_THROW(unset().image_convert(from, to, RGB, NV12, 2, 2), Failure);
  EXPECT_THROW(unset().image_convert(from, to, NV12, RGB, 3, 2), Failure);
  EXPECT_THROW(unset().image_convert(from, to, YUV444, RGB, 2, 2), Failure);
  EXPECT_THROW(unset().image_resize(from, to, RGB, 2, 2, 0, 2), Failure);
  EXPECT_THROW(unset().image_rotate(from, to, RGB, 2, 2, 45), Failure);
  EXPECT_THROW(unset().image_flip(from, to, NV21, 2, 2, X), Failure);
  EXPECT_THROW(unset().image_crop(from, to, RGB, 3, 2, 0, 1, 2, 2), Failure);
  EXPECT_THROW(unset().image_to_tensor(from, &small, RGB, 2, 2, LayoutType::kNCHW, ones, ones),
               Failure);
  EXPECT_EQ(result, Levels(64));
}

}  // namespace

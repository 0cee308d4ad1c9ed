// The parts of the vision library that Python cannot reach on their own.
#include <gtest/gtest.h>

#include <numbers>
#include <vector>

#include "vision/ocr/reading_order.h"
#include "vision/ocr/text_boxes.h"

namespace skiff::vision {
namespace {

constexpr Size kMap = {200, 120};
constexpr TextBoxConfig kConfig = {.threshold = 0.3F, .box_threshold = 0.6F, .unclip = 1.5F};

Point direction(float degrees) {
  const float angle = degrees * std::numbers::pi_v<float> / 180;
  return {std::cos(angle), std::sin(angle)};
}

struct Map {
  std::vector<float> values = std::vector<float>(kMap.area());

  /// Sets the pixels whose indices lie within a turned rectangle.
  Map& mark(Point centre, Point half, float degrees = 0, float value = 0.9F) {
    const Point along = direction(degrees);
    for (int y = 0; y < kMap.height; ++y) {
      for (int x = 0; x < kMap.width; ++x) {
        const Point offset = Point{static_cast<float>(x), static_cast<float>(y)} - centre;
        if (std::abs(dot(offset, along)) <= half.x && std::abs(cross(along, offset)) <= half.y) {
          values[y * kMap.width + x] = value;
        }
      }
    }
    return *this;
  }
  std::vector<Quad> boxes(const TextBoxConfig& config = kConfig) const {
    return find_text_boxes(values, kMap, config);
  }
};

TEST(TextBoxes, GrowByAreaOverPerimeter) {
  const std::vector<Quad> boxes = Map().mark({100, 60}, {45, 5}).boxes();
  ASSERT_EQ(boxes.size(), 1U);
  const float margin = 90 * 10 * 1.5F / 200;
  EXPECT_FLOAT_EQ(boxes[0][0].x, 55.5F - margin);
  EXPECT_FLOAT_EQ(boxes[0][0].y, 55.5F - margin);
  EXPECT_FLOAT_EQ(boxes[0][2].x, 145.5F + margin);
  EXPECT_FLOAT_EQ(boxes[0][2].y, 65.5F + margin);
}

TEST(TextBoxes, FollowATilt) {
  for (const float degrees : {-40.0F, -3.0F, 1.0F, 25.0F}) {
    const std::vector<Quad> boxes = Map().mark({100, 60}, {60, 5}, degrees).boxes();
    ASSERT_EQ(boxes.size(), 1U) << degrees;
    const Point run = boxes[0][1] - boxes[0][0];
    EXPECT_NEAR(cross(direction(degrees), run) / length(run), 0, 0.01) << degrees;
    EXPECT_NEAR(dot(direction(degrees), run), 134, 1.5) << degrees;
  }
}

TEST(TextBoxes, LeaveOutSpecksAndFaintBlobs) {
  EXPECT_TRUE(Map().mark({0, 0}, {0, 0}).mark({100, 60}, {40, 1}).boxes().empty());
  EXPECT_TRUE(Map().mark({100, 60}, {40, 5}, 0, 0.5F).boxes().empty());
  EXPECT_EQ(Map().mark({100, 60}, {200, 200}).boxes().size(), 1U);
}

TEST(TextBoxes, JoinWhatTouches) {
  const TextBoxConfig lenient = {.threshold = 0.3F, .unclip = 1};
  EXPECT_EQ(Map().mark({20, 20}, {5, 5}).mark({31, 31}, {5, 5}).boxes(lenient).size(), 1U);
  // The arms of a U meet only in its last rows.
  Map cup = Map().mark({20, 30}, {3, 20}).mark({40, 30}, {3, 20});
  EXPECT_EQ(cup.boxes(lenient).size(), 2U);
  EXPECT_EQ(cup.mark({30, 52}, {13, 2}).boxes(lenient).size(), 1U);

  const Map apart = Map().mark({20, 20}, {5, 5}).mark({32, 20}, {5, 5});
  EXPECT_EQ(apart.boxes(lenient).size(), 2U);
  EXPECT_EQ(apart.boxes({.threshold = 0.3F, .unclip = 1, .dilate = true}).size(), 1U);
}

TEST(ReadingOrder, IsTheSameHoweverThePageIsTurned) {
  for (const float degrees : {0.0F, 7.0F, -30.0F, 90.0F, 180.0F}) {
    const auto line = [&](const char* text, float x, float y) {
      const auto at = [&](float across, float down) {
        return direction(degrees) * (x + across) + perpendicular(direction(degrees)) * (y + down);
      };
      return TextLine{text, 1, {at(0, 0), at(100, 0), at(100, 20), at(0, 20)}};
    };
    std::vector<TextLine> lines = {line("d", 400, 22), line("b", 400, -4), line("c", 0, 24),
                                   line("a", 0, 0), line("e", 200, 50)};
    sort_for_reading(lines);
    std::string order;
    for (const TextLine& sorted : lines) order += sorted.text;
    EXPECT_EQ(order, "abcde") << degrees;
  }
}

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

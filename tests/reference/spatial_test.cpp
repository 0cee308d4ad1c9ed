// The operators on images and boxes.
#include "reference/tensors.h"

namespace skiff::test {
namespace {

using Mode = op::Resize::Mode;
using Nearest = op::Resize::Nearest;
using PoolKind = op::Pool::Kind;
using Rounding = op::Pool::Rounding;
using Transform = op::Resize::Transform;

Window line(int64_t kernel, int64_t stride, int64_t begin, int64_t end, int64_t dilation = 1) {
  return {{kernel}, {stride}, {dilation}, {begin}, {end}};
}

TEST(Conv, DepthwiseWithUnevenPadding) {
  const Window window{{3, 3}, {2, 2}, {1, 1}, {0, 0}, {1, 1}};
  Doubles weights(18);
  weights[0] = 1;   // the first channel reads its top left
  weights[17] = 2;  // and the second its bottom right
  EXPECT_TRUE(
      holds(run(op::Conv{window, 2}, {counting({1, 2, 4, 4}), floats({2, 1, 3, 3}, weights)}),
            {1, 2, 2, 2}, {0, 2, 8, 10, 52, 0, 0, 0}));
}

TEST(Conv, DilationBiasAndEpilogue) {
  op::Conv conv{line(2, 1, 1, 0, 2)};
  const uint8_t sum = conv.epilogue.input(0, DType::kFloat32);
  conv.epilogue.apply(Fn::kMul, std::array{sum, conv.epilogue.input(1, DType::kFloat32)});
  EXPECT_TRUE(holds(run(conv, {counting({1, 2, 3}), floats({1, 2, 2}, {1, 10, 100, 1000}),
                               floats({1}, {0.5}), floats({2}, {1, -1})}),
                    {1, 1, 2}, {4010.5, -5320.5}));
}

TEST(ConvTranspose, OutputSizeAddsCellsThatHoldTheBias) {
  const std::vector operands{floats({1, 2, 2}, {1, 2, 3, 4}),
                             floats({2, 1, 3}, {1, 10, 100, 1, 0, 0}), floats({2}, {0.5, 0})};
  EXPECT_TRUE(holds(run(op::ConvTranspose{line(3, 2, 1, 1), 2}, operands), {1, 2, 3},
                    {10.5, 102.5, 20.5, 0, 4, 0}));
  EXPECT_TRUE(holds(run(op::ConvTranspose{line(3, 2, 1, 1), 2, {5}}, operands), {1, 2, 5},
                    {10.5, 102.5, 20.5, 200.5, 0.5, 0, 4, 0, 0, 0}));
}

TEST(Pool, LastWindowInThePadding) {
  const Tensor x = floats({1, 1, 5}, {-1, -2, -3, -4, -5});
  const Window window = line(2, 2, 1, 1);
  EXPECT_TRUE(holds(run(op::Pool{PoolKind::kMax, window, Rounding::kCeilInside}, {x}), {1, 1, 3},
                    {-1, -2, -4}));
  EXPECT_TRUE(holds(run(op::Pool{PoolKind::kAverage, window, Rounding::kCeil}, {x}), {1, 1, 4},
                    {-1, -2.5, -4.5, 0}));
}

TEST(Pool, CountsPaddingButNotWhatLiesPastIt) {
  const op::Pool pool{PoolKind::kAverage, line(3, 2, 1, 1), Rounding::kCeil, true};
  EXPECT_TRUE(holds(run(pool, {floats({1, 1, 4}, {3, 6, 9, 12})}), {1, 1, 3}, {3, 9, 6}));
}

TEST(Pool, AdaptiveWindowsOverlap) {
  const op::Pool pool{.kind = PoolKind::kAverage, .window = Window::of({3}), .adaptive = true};
  EXPECT_TRUE(holds(run(pool, {counting({1, 1, 5})}), {1, 1, 3}, {0.5, 2, 3.5}));
}

TEST(Pool, IndicesCountThroughAllChannels) {
  const std::vector y = run_all(op::Pool{.window = line(2, 2, 0, 0), .indices = true},
                                {floats({1, 2, 2}, {1, 2, 4, 4})});
  EXPECT_TRUE(holds(y[1], {1, 2, 1}, {1, 2}));
}

Doubles resized_row(const op::Resize& resize, int64_t from, int64_t to) {
  return to_doubles(run(resize, {counting({from}), list({to})}));
}

TEST(Resize, NearestFollowsTheConventionGiven) {
  const Doubles centered = resized_row({.nearest = Nearest::kRoundPreferCeil}, 26, 64);
  const Doubles asymmetric =
      resized_row({.transform = Transform::kAsymmetric, .nearest = Nearest::kFloor}, 26, 64);
  EXPECT_EQ(Doubles(&centered[30], &centered[35]), (Doubles{12, 12, 13, 13, 14}));
  EXPECT_EQ(Doubles(&asymmetric[30], &asymmetric[35]), (Doubles{12, 12, 13, 13, 13}));
  EXPECT_EQ(resized_row({}, 4, 2), (Doubles{0, 2}));
  EXPECT_EQ(resized_row({.nearest = Nearest::kRoundPreferCeil}, 4, 2), (Doubles{1, 3}));
}

TEST(Resize, PaddleTakesItsRatioInFloat32) {
  op::Resize resize{.transform = Transform::kAsymmetric, .nearest = Nearest::kFloor};
  EXPECT_EQ(resized_row(resize, 2, 82)[41], 1);
  resize.float_ratio = true;  // float(2 / 82) * 41 is just below 1
  EXPECT_EQ(resized_row(resize, 2, 82)[41], 0);
}

TEST(Resize, SizesAreNotRoundedThroughAScale) {
  EXPECT_EQ(resized_row({}, 86, 256).size(), 256);
  EXPECT_EQ(run(op::Resize{}, {counting({86}), {}, floats({1}, {2.97})}).elements(), 255);
}

TEST(Resize, Filters) {
  EXPECT_EQ(resized_row({Mode::kLinear}, 2, 4), (Doubles{0, 0.25, 0.75, 1}));
  EXPECT_EQ(resized_row({Mode::kLinear, Transform::kAlignCorners}, 2, 5),
            (Doubles{0, 0.25, 0.5, 0.75, 1}));
  // Weights 1, 3, 3, 1 over 8, with the edge repeated.
  EXPECT_EQ(resized_row({.mode = Mode::kLinear, .antialias = true}, 4, 2), (Doubles{0.625, 2.375}));
  // Weights -3, 19, 19, -3 over 32.
  EXPECT_EQ(resized_row({Mode::kCubic}, 4, 2), (Doubles{13.0 / 32, 83.0 / 32}));
  EXPECT_FLOAT_EQ(resized_row({.mode = Mode::kCubic, .exclude_outside = true}, 4, 2)[0], 13.0 / 35);
}

TEST(Resize, CropsAndExtrapolates) {
  const op::Resize resize{
      .mode = Mode::kLinear, .transform = Transform::kCropAndResize, .extrapolation = 9};
  EXPECT_TRUE(
      holds(run(resize, {counting({2, 2}), list({2, 2}), {}, floats({4}, {0.5, 0, 1.5, 0.5})}),
            {2, 2}, {1, 1.5, 9, 9}));
}

TEST(GridSample, EveryPadding) {
  using Padding = op::GridSample::Padding;
  // The grid is at pixels 0.5, -0.5, -2 and 3 of a row.
  const std::vector operands{floats({1, 1, 1, 2}, {2, 4}),
                             floats({1, 1, 4, 2}, {0, 0, -1, 0, -2.5, 0, 2.5, 0})};
  const Shape shape{1, 1, 1, 4};
  EXPECT_TRUE(holds(run(op::GridSample{}, operands), shape, {3, 1, 0, 0}));
  EXPECT_TRUE(
      holds(run(op::GridSample{Mode::kLinear, Padding::kBorder}, operands), shape, {3, 2, 2, 4}));
  EXPECT_TRUE(holds(run(op::GridSample{Mode::kNearest, Padding::kReflection}, operands), shape,
                    {2, 2, 4, 2}));
  EXPECT_TRUE(
      holds(run(op::GridSample{}, {operands[0], floats({1, 1, 2, 2}, {NAN, 0, 1e30, -HUGE_VAL})}),
            {1, 1, 1, 2}, {0, 0}));
}

TEST(GridSample, CubicReachesInFromPastTheBorder) {
  // At pixel -0.5 the last tap, of weight -3/32, is on pixel 1.
  const op::GridSample sample{Mode::kCubic, op::GridSample::Padding::kBorder, true};
  EXPECT_TRUE(
      holds(run(sample, {floats({1, 1, 2}, {0, 32}), floats({1, 1, 1}, {-2})}), {1, 1, 1}, {-3}));
}

TEST(RoiAlign, AveragesBinsAndChecksItsImage) {
  const op::RoiAlign align{.width = 2, .scale = 0.5};
  const Tensor x = counting({2, 1, 2, 4});
  EXPECT_TRUE(
      holds(run(align, {x, floats({1, 4}, {0, 0, 8, 4}), list({1})}), {1, 1, 1, 2}, {10.5, 12.5}));
  EXPECT_EQ(refusal(align, {x, counting({1, 4}), list({2})}),
            "box 0 is on image 2, of a batch of 2");
  EXPECT_NE(refusal(align, {x, floats({1, 4}, {0, 0, 1e30, 4}), list({0})}), "");
}

/// Box 1 overlaps box 0 by 0.6 and box 2 by a third. Boxes 0 and 2 overlap by a seventh.
Tensor three_boxes() { return floats({1, 3, 4}, {0, 0, 4, 1, 1, 0, 5, 1, 3, 0, 7, 1}); }

std::vector<Tensor> suppress(const op::Nms& nms, const Doubles& scores, double overlap) {
  return run_all(nms, {three_boxes(),
                       floats({1, std::ssize(scores) / 3, 3}, scores),
                       {},
                       floats({}, {overlap}),
                       floats({}, {0.25})});
}

TEST(Nms, ThresholdsAreStrict) {
  EXPECT_TRUE(holds(suppress({}, {0.9, 0.8, 0.7}, 0.5)[0], {2, 3}, {0, 0, 0, 0, 0, 2}));
  EXPECT_TRUE(holds(suppress({}, {0.9, 0.8, 0.25}, 0.6)[1], {2}, {0.9, 0.8}));
  EXPECT_TRUE(holds(suppress({}, {0.1, 0.1, 0.1}, 0.5)[0], {0, 3}, {}));
}

TEST(Nms, AnImageWithoutDetections) {
  const std::vector y = run_all(op::Nms{}, {counting({2, 1, 4}), floats({2, 2, 1}, {0, 0, 0, 1}),
                                            list({5}), floats({}, {0.5}), floats({}, {0.5})});
  EXPECT_TRUE(holds(y[0], {1, 3}, {1, 1, 0}));
}

TEST(Nms, PaddlesLimits) {
  const Doubles scores{1, 1, 1, 0.5, 0.3, 0.4, 0.9, 0.8, 0.45};
  EXPECT_TRUE(holds(suppress({.background = 0, .max_per_image = 2}, scores, 0.5)[0], {2, 3},
                    {0, 1, 0, 0, 2, 0}));
  EXPECT_TRUE(holds(suppress({.candidates = 2}, {0.9, 0.8, 0.7}, 0.5)[1], {1}, {0.9}));
  EXPECT_TRUE(holds(suppress({.eta = 0.5}, {0.9, 0.8, 0.7}, 0.7)[1], {2}, {0.9, 0.7}));
  // A pixel more on each side makes the first overlap two thirds.
  EXPECT_TRUE(holds(suppress({.pixel_offset = 1}, {0.9, 0.8, 0.7}, 0.65)[1], {2}, {0.9, 0.7}));
}

TEST(Nms, MatrixDecay) {
  const Doubles scores{0.9, 0.8, 0.7};
  EXPECT_TRUE(
      holds(suppress({.decay = op::Nms::Decay::kLinear}, scores, 0)[1], {3}, {0.9, 0.6, 0.32}));
  EXPECT_TRUE(
      holds(suppress({.decay = op::Nms::Decay::kGaussian, .post_threshold = 0.5}, scores, 0)[1],
            {2}, {0.9, 0.7 * std::exp(-2.0 / 49)}));
}

}  // namespace
}  // namespace skiff::test

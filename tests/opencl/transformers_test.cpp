// The launches that a transformer's parts take, and half precision within their fused kernels.
#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

class Transformers : public OpenClTest {
 protected:
  void SetUp() override {
    OpenClTest::SetUp();
    pose_as("nvidia");
  }
};

Var times(Var a, Var b) { return a.builder().add(op::MatMul{}, {a, b}); }

Var linear(Var x, int64_t outputs, float largest = 0.3F) {
  return times(x, x.builder().constant(random_tensor({x.size(-1), outputs}, -largest, largest)));
}

Var normalized(Var x, float scale = 1) {
  return x.builder().add(op::Norm{}, {x, x.builder().constant(filled({x.size(-1)}, scale))});
}

TEST_F(Transformers, ANormedBlockWithACausalMaskTakesThreeLaunches) {
  const Shape shape{1, 9, 16};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = normalized(linear(in[0], 16));
    const auto heads = [&](const Shape& order) {
      return transpose(reshape(linear(x, 16), {1, 9, 2, 8}), order);
    };
    const Var scores = times(heads({0, 2, 1, 3}) * 0.6, heads({0, 2, 3, 1}) * 0.6);
    const Var positions = iota(x.builder().integers({9}));
    const Var masked = select(less_equal(positions, unsqueeze(positions, {1})), scores, -1e30);
    const Var mixed = times(x.builder().add(op::Softmax{}, {masked}), heads({0, 2, 1, 3}));
    return {linear(reshape(transpose(mixed, {0, 2, 1, 3}), {1, 9, 16}), 16) + x};
  });
  EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance), "gemm norm+gemm attention gemm");
}

TEST_F(Transformers, RollsAndResidualsCostNoLaunch) {
  const Shape shape{1, 6, 16};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const auto roll = [](Var x, int64_t shift) {
      return concat({slice(x, {shift}, {6}, {1}), slice(x, {0}, {shift}, {1})}, 1);
    };
    const Var x = linear(in[0], 16);
    const Var inner = relu(linear(reshape(roll(normalized(x), 2), {2, 3, 16}), 16));
    return {roll(reshape(linear(inner, 16), {1, 6, 16}), 4) + x};
  });
  EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance), "gemm norm+gemm gemm");
}

TEST_F(Transformers, AFusedNormTakesLargeMeansAndConstantRows) {
  const Shape shape{1, 5, 16};
  const Model model = model_of(
      {shape}, [](const Vars& in) -> Vars { return {linear(normalized(in[0] + 2000), 16)}; });
  Tensor input = filled(shape, 0);
  for (int64_t i = 16; i < input.elements(); i += 3) input.values<float>()[i] = 1;
  EXPECT_EQ(check(model, {input}, kHalfTolerance), "map norm+gemm");
}

TEST_F(Transformers, AFusedNormReportsItsOverflow) {
  const Shape shape{1, 5, 16};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = normalized(in[0] + 2000, 1e5F);
    return {linear(x, 16, 0.001F), relu(x)};
  });
  Tensor input = filled(shape, 0);
  for (int64_t i = 0; i < input.elements(); i += 3) input.values<float>()[i] = 1;
  check(model, {input}, kHalfTolerance);
  EXPECT_CONTAINS(warnings, "overflowed fp16");
}

TEST_F(Transformers, ScoresMayPassTheRangeOfHalf) {
  const Shape shape{2, 6, 8};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = relu(in[0]);
    const Var scores = times(x, transpose(x, {0, 2, 1}));
    return {times(x.builder().add(op::Softmax{}, {scores}), x)};
  });
  Tensor input = filled(shape, 0);
  for (int64_t i = 0; i < input.elements(); i += 7) input.values<float>()[i] = 1000;
  EXPECT_EQ(check(model, {input}, kHalfTolerance), "map attention");
  EXPECT_EQ(warnings, "");
}

TEST_F(Transformers, AShortcutIsWrittenIntoItsConcat) {
  const Shape shape{1, 4, 5, 5};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = conv(in[0], 8);
    return {conv(concat({x, conv(x, 8)}, 1), 4)};
  });
  EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance), "gemm gemm gemm");
}

}  // namespace
}  // namespace skiff::gpu::opencl

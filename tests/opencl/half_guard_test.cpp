// By default fp16 is checked against fp32, and mended.
#include <cmath>

#include "base/error.h"
#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

Shape guarded_shape() { return {1, 4, 48, 48}; }

/// Gives x / 512 in exact arithmetic, and in fp16 twice the rounding error of x besides.
/// Inputs that are powers of two lose nothing.
Model cancelling(float gain = 2) {
  return model_of({guarded_shape()}, [=](const Vars& x) -> Vars {
    const Var back = amplify(amplify(x[0], gain, "lift"), 1 / gain, "drop");
    return {amplify(back - x[0] + x[0] * (1.0 / 1024), 2, "last")};
  });
}

Tensor smooth_picture(float phase) {
  Tensor picture(DType::kFloat32, guarded_shape());
  for (float& value : picture.values<float>()) value = 1 + std::sin(phase += 0.01F) / 2;
  return picture;
}

class HalfGuardTest : public OpenClTest {
 protected:
  void SetUp() override {
    OpenClTest::SetUp();
    options.precision = "";
    options.cache_dir = new_folder();
  }

  static double error_in(Predictor& predictor, const Tensor& input) {
    return error_of(predictor.model(), {input}, run(predictor, {input}));
  }
  static std::string repairs(Predictor& predictor, const Tensor& input) {
    return join(predictor.inspect({{"input0", input}}).repairs, "\n");
  }
  long launches(Predictor& predictor, const Tensor& input) const {
    const long before = spy->launches;
    run(predictor, {input});
    return spy->launches - before;
  }
};

TEST_F(HalfGuardTest, OnlyTheLayersThatNeedItMove) {
  const Tensor input = smooth_picture(0);
  Predictor predictor(cancelling(), options);
  EXPECT_LE(error_in(predictor, input), 2e-3);
  EXPECT_TRUE(predictor.warnings().empty());
  EXPECT_CONTAINS(repairs(predictor, input), "lost accuracy");
  EXPECT_EQ(repairs(predictor, input).find("last"), std::string::npos);
  EXPECT_EQ(predictor.precision(), "fp16");

  options.precision = "fp16";
  Predictor unchecked(cancelling(), options);
  EXPECT_GT(error_in(unchecked, input), 0.1);
}

TEST_F(HalfGuardTest, AWarmUpProvesNothingAboutOtherInputs) {
  Tensor page = filled(guarded_shape(), 1);
  std::fill_n(&page.values<float>()[3000], 200, 1.3F);
  for (const Tensor& input : {smooth_picture(0), random_tensor(guarded_shape()), page}) {
    options.cache_dir = new_folder();
    Predictor predictor(cancelling(), options);
    for (int i = 0; i < 20; ++i) {
      run(predictor, {filled(guarded_shape(), 0)});
      run(predictor, {filled(guarded_shape(), 1)});
    }
    EXPECT_EQ(repairs(predictor, filled(guarded_shape(), 1)), "");
    Predictor later(cancelling(), options);
    EXPECT_LE(error_in(later, input), 2e-3);
    EXPECT_LE(error_in(predictor, input), 2e-3);
  }
}

TEST_F(HalfGuardTest, ARepairIsRememberedForTheseWeightsOnThisDevice) {
  const Tensor input = smooth_picture(0);
  const auto first_run_is_plain = [&](const Model& model) {
    Predictor predictor(model, options);
    const long first = launches(predictor, input);
    EXPECT_LE(error_in(predictor, input), 2e-3);
    return first == launches(predictor, input);
  };
  EXPECT_FALSE(first_run_is_plain(cancelling()));
  EXPECT_TRUE(first_run_is_plain(cancelling()));
  EXPECT_FALSE(first_run_is_plain(cancelling(4)));
  answer(CL_DRIVER_VERSION, "another");
  EXPECT_FALSE(first_run_is_plain(cancelling()));
}

TEST_F(HalfGuardTest, ChecksThinOut) {
  Predictor predictor(
      model_of({guarded_shape()}, [](const Vars& x) -> Vars { return {conv(x[0], 4)}; }), options);
  std::vector<int> checked;
  for (int i = 1; i <= 100; ++i) {
    const Tensor input = random_tensor(guarded_shape(), -2, 2);
    if (launches(predictor, input) > 1) checked.push_back(i);
    EXPECT_EQ(launches(predictor, input), 1);
  }
  EXPECT_EQ(checked, (std::vector{1, 2, 3, 4, 5, 6, 7, 8, 64}));
}

TEST_F(HalfGuardTest, AnInputOnTheDeviceIsCheckedToo) {
  const OwnQueue& own = use_own_queue();
  const Tensor input = smooth_picture(0);
  const Handle<cl_mem> buffer = own.buffer(input.bytes(), input.data());
  Predictor predictor(cancelling(), options);
  const Tensor resident = Tensor::view_opencl(DType::kFloat32, guarded_shape(), buffer.get());
  EXPECT_LE(error_of(predictor.model(), {input}, run(predictor, {resident})), 2e-3);
}

TEST_F(HalfGuardTest, AnOverflowIsALineInTheReportAndIsRemembered) {
  const Model model = model_of({guarded_shape()}, [](const Vars& x) -> Vars {
    return {amplify(amplify(x[0], 1024, "large"), 1.0F / 1024, "small")};
  });
  Predictor first(model, options);
  EXPECT_LE(error_in(first, random_tensor(guarded_shape(), 100, 200)), 2e-3);
  EXPECT_TRUE(first.warnings().empty());
  Predictor second(model, options);
  EXPECT_EQ(repairs(second, filled(guarded_shape(), 1)),
            "fp16 overflowed, so these layers run in fp32: large");
}

TEST_F(HalfGuardTest, AQuantisedModelRoundsAsInFp32) {
  const Model model = model_of({guarded_shape()}, [](const Vars& x) -> Vars {
    Builder& builder = x[0].builder();
    const Var scale = builder.constant(filled({}, 1.0F / 64));
    const Var levels = builder.add(op::Quantize{}, {amplify(x[0], 0.75F, "gain"), scale});
    return {builder.add(op::Dequantize{}, {levels, scale})};
  });
  Predictor predictor(model, options);
  EXPECT_CONTAINS(repairs(predictor, filled(guarded_shape(), 0)), "gain");
  EXPECT_EQ(error_in(predictor, smooth_picture(0)), 0);
}

TEST_F(HalfGuardTest, ACancelledCheckIsMadeAgain) {
  Predictor predictor(cancelling(), options);
  const Tensor input = smooth_picture(0);
  const long start = spy->launches;
  spy->on_launch = [&] {
    if (spy->launches == start + 8) predictor.cancel();
  };
  EXPECT_CONTAINS(error_from([&] { run(predictor, {input}); }), "cancel");
  EXPECT_LE(error_in(predictor, input), 2e-3);
}

}  // namespace
}  // namespace skiff::gpu::opencl

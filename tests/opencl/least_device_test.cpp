// A device that gives no more than OpenCL 1.2 and its embedded profile promise.
#include <cmath>

#include "fixture.h"
#include "gpu/opencl/devices.h"

namespace skiff::gpu::opencl {
namespace {

class LeastDevice : public OpenClTest {
 protected:
  /// Changes each program's text, in a context that no other test's programs outlive.
  void replace_in_source(const std::string& from, const std::string& to) {
    use_own_queue();
    spy->edit_source = [from, to, earlier = spy->edit_source](std::string text) {
      if (earlier) text = earlier(text);
      const size_t at = text.find(from);
      return at == text.npos ? text : text.replace(at, from.size(), to);
    };
  }
  void add_to_source(const std::string& lines) { replace_in_source("", lines); }
};

TEST_F(LeastDevice, MultipliesInHalfOnlyIfAnOverflowShows) {
  constexpr cl_device_info kHalfFpConfig = 0x1033;
  pose_as("adreno");
  answer(CL_DEVICE_EXTENSIONS, "cl_khr_fp16");
  const auto multiplies_with = [&](cl_ulong config) {
    answer(kHalfFpConfig, config);
    return find_devices()[0].family.half_arithmetic;
  };
  EXPECT_TRUE(multiplies_with(CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN));
  EXPECT_FALSE(multiplies_with(CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN));
  EXPECT_FALSE(multiplies_with(CL_FP_ROUND_TO_NEAREST));
}

TEST_F(LeastDevice, UsesImagesOnlyIfAKernelMayReadMany) {
  pose_as("adreno");
  EXPECT_TRUE(find_devices()[0].family.images);
  answer(CL_DEVICE_MAX_READ_IMAGE_ARGS, 8);
  EXPECT_FALSE(find_devices()[0].family.images);
}

TEST_F(LeastDevice, StoresHalvesToTheNearestThoughItRoundsTowardsZero) {
  add_to_source(
      "#define __EMBEDDED_PROFILE__ 1\n"
      "#undef vstore_half4\n"
      "#define vstore_half4 vstore_half4_rtz\n");
  const Shape shape{1, 4, 2, 2};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    return {x[0].builder().add(op::Pool{.window = Window::of({1, 2})}, {x[0] + 1})};
  });
  Predictor predictor(model, options);
  EXPECT_EQ(run(predictor, {filled(shape, 0x3p-12F)})[0].values<float>()[0], 1 + 0x1p-10F);
}

TEST_F(LeastDevice, GivesWholeQuotientsThoughItDividesRoughly) {
  answer(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN);
  replace_in_source("t0 / t1", "nextafter(t0 / t1, 0.0F)");
  const Shape shape{400};
  const Model model = model_of(
      {shape, shape}, [](const Vars& x) -> Vars { return {apply(Fn::kFloor, x[0] / x[1])}; });
  Tensor dividends = filled(shape, 0);
  Tensor divisors = filled(shape, INFINITY);
  for (int i = 1; i < shape[0]; ++i) {
    divisors.values<float>()[i] = static_cast<float>(i);
    dividends.values<float>()[i] = static_cast<float>(i * (i % 7 - 3));
  }
  check(model, {dividends, divisors}, 0);
}

TEST_F(LeastDevice, LeavesToTheCpuWhatNeeds64BitIntegers) {
  answer(CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
  answer(CL_DEVICE_EXTENSIONS, " ");
  add_to_source("#pragma GCC poison long ulong long4 convert_long_sat\n");
  replace_in_source("UL;", " + (ulong)0;");
  options.strict = false;
  const Shape shape{1, 4, 5, 5};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const Var whole = cast(x[0], DType::kInt32);
    const op::Pool adaptive{.window = Window::of({2, 2}), .adaptive = true};
    return {take(x[0], whole, 1), reduce(op::Reduce::Kind::kSum, whole, {1}, false), whole + -3,
            x[0].builder().add(adaptive, {x[0]})};
  });
  EXPECT_CONTAINS(check(model, {random_tensor(shape, 0, 4)}, kFloatTolerance), "map");
}

TEST_F(LeastDevice, Takes256BytesOfArguments) {
  pose_as("cpu");
  // No two neighbouring axes of these operands can be joined.
  const Shape even{2, 1, 2, 1, 2, 1, 2, 4};
  const Shape odd{1, 2, 1, 2, 1, 2, 1, 4};
  const Shape whole{2, 2, 2, 2, 2, 2, 2, 4};
  const std::vector<Shape> shapes{whole, even, odd, even, odd};
  const Model model =
      model_of(shapes, [](const Vars& x) -> Vars { return {(x[0] * x[1] + x[2]) * x[3] + x[4]}; });
  std::vector<Tensor> inputs;
  for (const Shape& shape : shapes) inputs.push_back(random_tensor(shape));
  const auto bytes_within = [&](cl_ulong limit) {
    answer(CL_DEVICE_MAX_PARAMETER_SIZE, limit);
    spy->most_argument_bytes = 0;
    check(model, inputs, kFloatTolerance);
    return spy->most_argument_bytes;
  };
  EXPECT_GT(bytes_within(1024), 256U);
  EXPECT_LE(bytes_within(256), 256U);
}

TEST_F(LeastDevice, HasAKilobyteOfLocalMemory) {
  answer(CL_DEVICE_LOCAL_MEM_SIZE, 1024);
  pose_as("nvidia");
  spy->most_local_bytes = 0;
  const Shape shape{1, 8, 30, 30};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const Var mean = reduce(op::Reduce::Kind::kMean, x[0], {2, 3}, true);
    return {conv(relu(conv(mean, 256)), 8),
            reduce(op::Reduce::Kind::kSum, cast(x[0], DType::kInt64), {1, 2, 3}, false)};
  });
  check(model, {random_tensor(shape, 0, 9)}, kHalfTolerance);
  EXPECT_LT(spy->most_local_bytes, 1024U);
}

TEST_F(LeastDevice, HasNoRoomForSpareLanes) {
  const Shape shape{1, 1, 64, 64};
  const Tensor input = random_tensor(shape);
  answer(CL_DEVICE_MAX_MEM_ALLOC_SIZE, input.bytes());
  const Model model = model_of(
      {shape}, [](const Vars& x) -> Vars { return {conv(relu(conv(x[0], 1, 3)), 1, 3, 2)}; });
  for (const char* storage : {"buffer", "image"}) {
    options.opencl.storage = storage;
    spy->largest_allocation = 0;
    check(model, {input}, kHalfTolerance);
    EXPECT_LE(spy->largest_allocation, input.bytes());
  }
}

}  // namespace
}  // namespace skiff::gpu::opencl

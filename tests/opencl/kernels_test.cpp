// The results: half precision, four-channel packing, small devices, and the GPU families' kernels.
#include <cmath>

#include "fixture.h"

namespace skiff::gpu::opencl {
namespace {

using Kind = op::Reduce::Kind;
using HalfPrecision = OpenClTest;
using Packing = OpenClTest;
using Fusion = OpenClTest;
using Indices = OpenClTest;

TEST_F(HalfPrecision, LargeSumsStayFinite) {
  const Shape shape{1, 8, 112, 112};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = amplify(in[0], 1, "copy");
    const op::Pool global{.kind = op::Pool::Kind::kAverage, .window = Window::of({112, 112})};
    return {x.builder().add(global, {x}), reduce(Kind::kMean, x, {2, 3}, true),
            reduce(Kind::kSum, x, {2, 3}, true) * (1.0 / 12544)};
  });
  check(model, {filled(shape, 10)}, kFloatTolerance);
  EXPECT_EQ(warnings, "");
}

TEST_F(HalfPrecision, ASquareMayPassTheRange) {
  const Shape shape{1, 8, 2, 2};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    x[0].builder().set_name("square");
    return {amplify(x[0] * x[0], 0.001F, "shrink")};
  });
  check(model, {filled(shape, 300)}, kHalfTolerance);
  EXPECT_CONTAINS(warnings, "'square' overflowed fp16");
}

TEST_F(HalfPrecision, AClampDoesNotHideAnOverflow) {
  const Shape shape{1, 8, 3, 3};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const Var large = amplify(amplify(x[0], 2, "first"), 1000, "large");
    return {clamp(amplify(large, 0.0005F, "small"), 0, 500)};
  });
  for (const char* storage : {"buffer", "image"}) {
    options.opencl.storage = storage;
    check(model, {random_tensor(shape, 1, 2)}, kHalfTolerance);
    EXPECT_EQ(warnings, "");
    check(model, {random_tensor(shape, 100, 200)}, kHalfTolerance);
    EXPECT_EQ(warnings, "Conv 'large' overflowed fp16, so it now runs in fp32");
  }
}

TEST_F(HalfPrecision, AClampDoesNotHideAnOverflowingProduct) {
  const Shape shape{1, 8, 3, 3};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    return {clamp(amplify(amplify(x[0], 2, "first"), 1000, "large") * 0.5 - 100'000, 0, 60'000)};
  });
  check(model, {random_tensor(shape, 110, 150)}, kHalfTolerance);
}

TEST_F(HalfPrecision, InputsAndWeightsNeedNotFit) {
  const Shape shape{1, 8, 3, 3};
  const auto scaled_by = [&](float factor) {
    return model_of({shape},
                    [=](const Vars& x) -> Vars { return {amplify(x[0], factor, "scale")}; });
  };
  check(scaled_by(0.001F), {random_tensor(shape, 1e5, 1e6)}, kHalfTolerance);
  for (const float factor : {1e6F, 1e-8F}) {
    check(scaled_by(factor), {random_tensor(shape)}, kHalfTolerance);
    EXPECT_CONTAINS(warnings, "the weights of Conv 'scale'");
  }
}

TEST_F(HalfPrecision, StoresRoundToTheNearestHalf) {
  const Shape shape{1, 4, 2, 2};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const op::Pool pool{.window = Window::of({1, 2})};
    return {x[0].builder().add(pool, {x[0] + 1})};
  });
  for (const char* storage : {"buffer", "image"}) {
    options.opencl.storage = storage;
    Predictor predictor(model, options);
    EXPECT_EQ(run(predictor, {filled(shape, 0x3p-12F)})[0].values<float>()[0], 1 + 0x1p-10F);
  }
}

TEST_F(HalfPrecision, ANanInTheInputIsNoOverflow) {
  const Shape shape{1, 8, 3, 3};
  Tensor input = random_tensor(shape);
  input.values<float>()[4] = NAN;
  check(model_of({shape}, [](const Vars& x) -> Vars { return {conv(conv(x[0], 8), 8)}; }), {input},
        kHalfTolerance);
  EXPECT_EQ(warnings, "");
}

TEST_F(HalfPrecision, LayerNormOfLargeAndOfZeroValues) {
  const Shape shape{1, 40, 120};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const Var centred = x[0] - reduce(Kind::kMean, x[0], {2}, true);
    const Var variance = reduce(Kind::kMean, apply(Fn::kPow, centred, 2), {2}, true);
    // Returning the variance keeps the spelled-out form from becoming one operator.
    return {x[0].builder().add(op::Norm{.epsilon = 1e-12F}, {x[0]}),
            centred / apply(Fn::kSqrt, variance + 1e-12), variance};
  });
  Tensor alternating = filled(shape, 300);
  for (int64_t i = 0; i < alternating.elements(); i += 2) alternating.values<float>()[i] = -300;
  check(model, {alternating}, kHalfTolerance);
  check(model, {filled(shape, 0)}, 0);
}

TEST_F(HalfPrecision, WholeNumbersAreNeverRounded) {
  const Shape shape{2, 3000};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    const Var positions = cast(reduce(Kind::kArgMax, x[0], {1}, true), DType::kFloat32);
    return {reduce(Kind::kSum, positions, {0}, false)};
  });
  Tensor input = random_tensor(shape);
  input.values<float>()[2999] = input.values<float>()[3000 + 2049] = 2;
  check(model, {input}, 0);
}

TEST_F(Packing, SpareLanesTakeNoPart) {
  const Shape shape{1, 3, 4, 4};
  const Model model = model_of({shape, shape}, [](const Vars& x) -> Vars {
    const Var a = amplify(x[0], 1, "a");
    return {conv(a / amplify(x[1], 1, "b"), 4), conv(apply(Fn::kLog, a), 4),
            conv(1 / apply(Fn::kSqrt, a), 4), conv(1 / a, 4)};
  });
  for (const char* storage : {"buffer", "image"}) {
    options.opencl.storage = storage;
    check(model, {random_tensor(shape, 1, 2), random_tensor(shape, 1, 2)}, kHalfTolerance);
  }
}

TEST_F(Packing, ConcatOfOddSizesOnEveryAxis) {
  options.opencl.storage = "image";
  const Shape shape{1, 4, 5, 7};
  const Model model = model_of({shape}, [](const Vars& in) {
    const Var joined = concat({conv(in[0], 3), conv(in[0], 2), conv(in[0], 6)}, 1);
    Vars outputs{slice(joined, {0}, {3}, {1}), slice(joined, {3}, {5}, {1}),
                 slice(joined, {5}, {11}, {1}), conv(joined, 4)};
    for (const int64_t axis : {0, 2, 3})
      outputs.push_back(conv(concat({conv(in[0], 5), conv(in[0], 5)}, axis), 4));
    return outputs;
  });
  check(model, {random_tensor(shape)}, kHalfTolerance);
}

TEST_F(Packing, ATensorPastTheImageLimitUsesABuffer) {
  options.opencl.storage = "image";
  options.opencl.max_image_size = 64;
  const auto images_for = [&](const Shape& shape) {
    const long before = spy->images;
    check(model_of({shape}, [](const Vars& x) -> Vars { return {conv(relu(conv(x[0], 8)), 4)}; }),
          {random_tensor(shape)}, kHalfTolerance);
    return spy->images - before;
  };
  EXPECT_EQ(images_for({1, 4, 64, 32}), 1);
  EXPECT_EQ(images_for({1, 4, 64, 33}), 0);
  EXPECT_EQ(images_for({1, 4, 65, 32}), 0);
}

TEST_F(Packing, RealSizesPassAPhonesImageLimit) {
  options.opencl.storage = "image";
  options.opencl.max_image_size = 16'384;
  const long before = spy->images;
  for (const Shape& shape : {Shape{1, 256, 4, 512}, Shape{1, 4, 20'000, 2}}) {
    check(model_of({shape}, [](const Vars& x) -> Vars { return {conv(relu(x[0]), 4)}; }),
          {random_tensor(shape)}, kHalfTolerance);
  }
  EXPECT_EQ(spy->images, before);
}

TEST_F(Packing, ReusedImagesKeepNothingFromRunToRun) {
  options.opencl.storage = "image";
  const Shape shape{1, 32, 112, 112};
  const Model model = model_of({shape}, [](const Vars& x) -> Vars {
    return {conv(conv(conv(conv(x[0], 8), 8, 3, 2), 128), 4)};
  });
  Predictor predictor(model, options);
  const Tensor a = random_tensor(shape);
  const std::vector<Tensor> first = run(predictor, {a});
  EXPECT_LE(error_of(model, {a}, first), kHalfTolerance);
  EXPECT_FALSE(same_bits(first[0], run(predictor, {random_tensor(shape)})[0]));
  EXPECT_TRUE(same_bits(first[0], run(predictor, {a})[0]));
}

TEST_F(Packing, WorkGroupsObeyTheKernelsOwnLimit) {
  pose_as("nvidia");
  options.precision = "fp32";
  const Model model = model_of({{1, 1024}}, [](const Vars& x) -> Vars {
    Builder& builder = x[0].builder();
    const Var product = builder.add(
        op::MatMul{}, {x[0], builder.constant(random_tensor({1024, 1000}, -0.05F, 0.05F))});
    return {builder.add(op::Softmax{}, {product})};
  });
  for (const size_t limit : {288, 96, 64, 1}) {
    spy->kernel_group_limit = limit;
    spy->largest_group = 0;
    check(model, {random_tensor({1, 1024})}, kFloatTolerance);
    EXPECT_LE(spy->largest_group, limit);
  }
  spy->kernel_group_limit = spy->largest_group = 0;
  options.opencl.max_work_group_size = 24;
  check(model, {random_tensor({1, 1024})}, kFloatTolerance);
  EXPECT_LE(spy->largest_group, 24U);
}

TEST_F(Fusion, AMobileBlockTakesFewLaunches) {
  const Shape shape{2, 10, 9, 7};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var x = conv(relu(conv(relu(conv(in[0], 22)), 22, 3, 2, 22)), 18);
    const Var gate =
        apply(Fn::kSigmoid, conv(relu(conv(reduce(Kind::kMean, x, {2, 3}, true), 6)), 18));
    return {conv(x * gate, 18) + x};
  });
  for (const char* family : {"nvidia", "adreno"}) {
    pose_as(family);
    EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance),
              "copy gemm depthwise+gemm reduce excite gate+gemm");
  }
}

TEST_F(Fusion, AChannelShuffleIsWrittenInPlace) {
  const Shape shape{1, 4, 5, 5};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    const Var parts = reshape(concat({conv(in[0], 6), conv(in[0], 6)}, 1), {1, 2, 6, 5, 5});
    const Var shuffled = reshape(transpose(parts, {0, 2, 1, 3, 4}), {1, 12, 5, 5});
    return {conv(slice(shuffled, {6}, {12}, {1}), 4), conv(slice(shuffled, {0}, {6}, {1}), 4)};
  });
  EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance), "gemm gemm gemm gemm");
}

TEST_F(Fusion, AttentionIsOneLaunch) {
  pose_as("nvidia");
  const Shape shape{2, 21, 36};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    Builder& builder = in[0].builder();
    const auto times = [&](Var a, Var b) { return builder.add(op::MatMul{}, {a, b}); };
    const Var projected = times(in[0], builder.constant(random_tensor({36, 108}, -0.3F, 0.3F)));
    const Var heads = transpose(reshape(projected, {2, 21, 9, 12}), {0, 2, 1, 3});
    const auto third = [&](int64_t i) { return slice(heads, {3 * i}, {3 * i + 3}, {1}); };
    const Var scores = times(third(0) * 0.3, transpose(third(1), {0, 1, 3, 2}));
    const Var mixed = times(builder.add(op::Softmax{}, {scores}), third(2));
    return {reshape(transpose(mixed, {0, 2, 1, 3}), {2, 21, 36})};
  });
  EXPECT_EQ(check(model, {random_tensor(shape)}, kHalfTolerance), "gemm attention");
}

TEST_F(Fusion, AScaledImageCanEnterAMatMul) {
  pose_as("adreno");
  const Shape shape{1, 4, 6, 6};
  const Model model = model_of({shape}, [](const Vars& in) -> Vars {
    Builder& builder = in[0].builder();
    const Var pooled = builder.add(op::Pool{.window = Window::of({2, 2})}, {in[0]});
    return {builder.add(op::MatMul{}, {pooled * 0.3, slice(in[0], {0}, {5}, {2})})};
  });
  check(model, {random_tensor(shape)}, kHalfTolerance);
}

TEST_F(Fusion, APhoneRunsALarge3x3ByWinograd) {
  pose_as("mali");
  options.opencl.portable = true;
  const Shape shape{1, 62, 41, 39};
  const Model model =
      model_of({shape}, [](const Vars& x) -> Vars { return {relu(conv(x[0], 62, 3) + x[0])}; });
  const std::string kernels = check(model, {random_tensor(shape)}, kHalfTolerance);
  // A real GPU weighs the launches by its own size.
  if (!is_gpu) {
    EXPECT_EQ(kernels, "copy winograd_input gemm winograd_output");
  }
  options.precision = "fp32";
  check(model, {random_tensor(shape)}, kFloatTolerance);
}

/// `use` gets data of [1,5,3,3] and two indices. Each of `bad` is an error that names the layer,
/// after which the predictor still gives the right answer for `good`.
void expect_checked(const Options& options, const std::function<Var(Var, Var)>& use, float good,
                    std::initializer_list<float> bad) {
  const Shape shape{1, 5, 3, 3};
  const Model model = model_of({shape, {2}}, [&](const Vars& x) -> Vars {
    x[0].builder().set_name("lookup");
    return {use(x[0], cast(x[1], DType::kInt64))};
  });
  Predictor predictor(model, options);
  std::vector<Tensor> inputs{random_tensor(shape), filled({2}, good)};
  for (const float index : bad) {
    inputs[1].values<float>()[1] = index;
    EXPECT_CONTAINS(error_from([&] { run(predictor, inputs); }),
                    "'lookup': an index is out of range")
        << index;
  }
  inputs[1] = filled({2}, good);
  EXPECT_LE(error_of(model, inputs, run(predictor, inputs)), kHalfTolerance);
}

// In each, 2^32 would be a valid index if it were cut to 32 bits.
TEST_F(Indices, OfAGatherAreChecked) {
  const auto slices = [](Var x, Var at) { return take(x, at, 1); };
  const auto elements = [](Var x, Var at) {
    return x.builder().add(op::Gather{op::Indexing::kElements, 1}, {x, reshape(at, {1, 2, 1, 1})});
  };
  const auto point = [](Var x, Var at) {
    return x.builder().add(op::Gather{op::Indexing::kPoints, 0}, {x, at});
  };
  expect_checked(options, slices, -5, {5, -6, 0x1p32F, -INFINITY});
  expect_checked(options, elements, 4, {5, -6, 0x1p32F});
  expect_checked(options, point, -1, {5, -6, 0x1p32F});
}

TEST_F(Indices, OfAScatterAreChecked) {
  const auto scatter = [](Var x, Var at) {
    const Var updates = x.builder().constant(random_tensor({1, 2, 1, 1}));
    return x.builder().add(op::Scatter{.axis = 1}, {x, reshape(at, {1, 2, 1, 1}), updates});
  };
  expect_checked(options, scatter, -5, {5, -6, 0x1p32F});
}

TEST_F(Indices, OfTheImagesOfBoxesAreChecked) {
  const auto align = [](Var x, Var at) {
    const Var boxes = x.builder().constant(random_tensor({2, 4}, -9, 9));
    return x.builder().add(op::RoiAlign{.samples = 2}, {x, boxes, at});
  };
  expect_checked(options, align, 0, {1, -1, 0x1p32F});
}

TEST_F(Indices, OfAWindowStayWithin32Bits) {
  const Model model = model_of({{1, 1, 2, 2}}, [](const Vars& x) -> Vars {
    op::Pool pool{.window = Window::of({1 << 16, 1 << 16})};
    pool.window.pads_begin = pool.window.pads_end = {1 << 15, 1 << 15};
    return {x[0].builder().add(pool, {x[0]})};
  });
  Predictor predictor(model, options);
  EXPECT_CONTAINS(error_from([&] {
                    predictor.inspect({{"input0", filled({1, 1, 2, 2}, 1)}});
                  }),
                  "its window is too large");
}

}  // namespace
}  // namespace skiff::gpu::opencl

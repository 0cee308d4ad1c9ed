// The CPU back end on its own: that a graph gets the kernel meant for it, and the right answer from
// it, with every instruction set. The conformance suite covers the breadth of each operator.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "cpu/cpu_info.h"
#include "cpu/isa_table.h"
#include "cpu/planned.h"
#include "reference/compare.h"
#include "reference/evaluate.h"
#include "tools/conformance/layers.h"

void* operator new(size_t bytes) {
  ++skiff::conformance::allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace skiff::conformance {
namespace {

TEST(CpuSteps, StemReadsPlanesWithNoCopy) {
  expect_steps("conv_stem copy", [](CaseBuilder& m) {
    return Vars{hard_swish(conv(m, m.input({2, 3, 37, 131}), 20, square(3, 2)))};
  });
}

TEST(CpuSteps, WideImageTakesWinogradInBlocks) {
  expect_among_steps("conv_winograd_4", [](CaseBuilder& m) {
    const Var x = pointwise(m, m.input({2, 8, 45, 50}), 40);
    return Vars{swish(conv(m, pointwise(m, x, 36), 40, square(3)) + x)};
  });
}

TEST(CpuSteps, LowImageTakesTheSmallerWinograd) {
  expect_among_steps("conv_winograd_2", [](CaseBuilder& m) {
    return Vars{relu(conv(m, m.input({1, 96, 2, 59}), 112, square(3)))};
  });
}

/// Ones, and at a stride that meets every place in a tile, a NaN or an infinity.
Var with_strays(CaseBuilder& m, const Shape& shape, int64_t stride) {
  std::vector<double> values(shape.elements(), 1);
  for (size_t i = 0; i < values.size(); i += stride) values[i] = i % 2 == 0 ? NAN : -INFINITY;
  return m.input_of(shape, values);
}

TEST(CpuSteps, WinogradKeepsANanOrAnInfinityToItsOwnWindows) {
  expect_among_steps("conv_winograd_4", [](CaseBuilder& m) {
    const Var shortcut = pointwise(m, m.input({2, 8, 45, 50}), 40);
    const Var y = conv(m, with_strays(m, {2, 36, 45, 50}, 2903), 40, square(3));
    return Vars{apply(Fn::kTanh, relu(y + shortcut))};
  });
  expect_among_steps("conv_winograd_2", [](CaseBuilder& m) {
    return Vars{relu(conv(m, with_strays(m, {1, 96, 2, 59}, 1511), 112, square(3)))};
  });
}

TEST(CpuSteps, WideGroupsTakeWinograd) {
  expect_among_steps("conv_winograd_4", [](CaseBuilder& m) {
    const Var shortcut = pointwise(m, m.input({2, 8, 25, 30}), 120);
    return Vars{swish(conv(m, m.input({2, 108, 25, 30}), 120, square(3), 3) + shortcut),
                conv(m, with_strays(m, {1, 64, 25, 30}, 2903), 96, square(3), 2)};
  });
}

TEST(CpuSteps, WinogradKeepsTheSignOfAnInfiniteWeight) {
  expect_among_steps("conv_winograd", [](CaseBuilder& m) {
    std::vector<double> filters(size_t{24} * 16 * 9, 0.125);
    filters[21 * 16 * 9 + 2] = INFINITY;
    const Var weights =
        m.builder().constant(from_doubles(DType::kFloat32, {24, 16, 3, 3}, filters));
    return Vars{m.add(op::Conv{Window::of({3, 3})}, {m.input({1, 16, 30, 30}), weights})};
  });
}

constexpr Values kBytes{INT8_MIN, INT8_MAX, DType::kInt8};

MaybeIntegerMath math_for(int64_t channels, DType result) {
  return std::make_shared<IntegerMath>(
      IntegerMath{.zero = 3, .factors = std::vector(channels, 1e-3F), .result = result});
}

Var int8_conv(CaseBuilder& m, Var x, int64_t outputs, const Window& window,
              DType result = DType::kInt8, const Values& weights = kBytes) {
  return m.add(op::Conv{window, 1, {}, math_for(outputs, result)},
               {x, m.constant(filter_shape(outputs, x.size(1), window), weights)});
}

TEST(CpuSteps, Int8GemmsTakeInTheirNeighbours) {
  expect_steps("conv_stem conv_pointwise conv_windows copy", [](CaseBuilder& m) {
    const auto quantize = [&](Var x) {
      return m.add(op::Quantize{},
                   {x, m.builder().scalar(0.02), m.builder().scalar(3, DType::kInt8)});
    };
    const auto look_up = [&](Var x) {
      return m.add(op::LookupTable{}, {x, m.constant({256}, kBytes)});
    };
    const Var x = look_up(int8_conv(m, quantize(m.input({2, 3, 37, 131})), 70, square(3, 2)));
    const Var y = quantize(relu(int8_conv(m, x, 12, square(1), DType::kFloat32)));
    const op::QuantizedBinary add{.weights = {100, 200}, .scale = FixedPointMultiplier::of(0x1p-8)};
    return Vars{look_up(m.add(add, {x, int8_conv(m, y, 70, square(5))}))};
  });
}

TEST(CpuSteps, FloatFusionsLeaveInt8GemmsAlone) {
  expect_among_steps("conv_pointwise conv_depthwise", [](CaseBuilder& m) {
    const Var wide = int8_conv(m, m.input({1, 8, 61, 59}, kBytes), 24, square(1), DType::kFloat32);
    return Vars{depthwise(m, wide, square(3))};
  });
  expect_steps("pack matmul softmax_rows pack matmul", [](CaseBuilder& m) {
    const Var scores = m.add(op::MatMul{{}, math_for(1, DType::kFloat32)},
                             {m.input({2, 9, 4}, kBytes), m.input({2, 4, 20}, kBytes)});
    return Vars{m.add(op::MatMul{}, {m.add(op::Softmax{}, {scores}), m.input({2, 20, 5})})};
  });
}

/// One phase has two taps, and the others none. Padded, their filters are of one size.
TEST(CpuSteps, Int8PhasesKeepTheirOwnFilters) {
  expect_among_steps("conv_transpose", [](CaseBuilder& m) {
    Window window = Window::of({1, 2});
    window.strides = window.dilations = {1, 3};
    window.pads_begin = {0, 1};
    return Vars{m.add(op::ConvTranspose{window, 1, {}, {}, math_for(5, DType::kFloat32)},
                      {m.input({1, 1, 2, 6}, kBytes), m.constant({1, 5, 1, 2}, kBytes)})};
  });
}

/// With 227 channels, the largest sum is just within the 26 bits that F(4, 3) gives.
template <int kChannels>
Vars largest_sums(CaseBuilder& m) {
  constexpr Values kLowest{INT8_MIN, INT8_MIN, DType::kInt8};
  return {int8_conv(m, m.input({1, kChannels, 16, 16}, kLowest), 16, square(3), DType::kFloat32,
                    kLowest)};
}

TEST(CpuSteps, Int8WinogradStopsWhereItsSumsWouldWrap) {
  std::string steps;
  const auto collect = [&](const std::string& kernels) { steps += kernels; };
  check(largest_sums<228>, collect);
  EXPECT_EQ(steps.find("conv_winograd_4"), std::string::npos) << steps;
  check(largest_sums<227>, collect);
  EXPECT_NE(steps.find("conv_winograd_4"), std::string::npos) << steps;
}

/// 1 x 1 convolutions of an input whose zero point is its lowest value.
Vars rectified_gemms(CaseBuilder& m, const Values& inputs, const Values& weights) {
  Vars results;
  // Each width of block, short last vectors, and one to three lists for a row.
  for (const auto& [depth, outputs] : {std::pair{58, 58}, {256, 32}, {77, 97}, {531, 140}}) {
    IntegerMath math = *math_for(outputs, DType::kFloat32);
    math.zero = INT8_MIN;
    std::fill(math.factors.begin(), math.factors.end(), 1.0F);
    const Var x = m.input({2, depth, 5, 15}, inputs);
    const Var filters = m.constant({outputs, depth, 1, 1}, weights);
    results.push_back(m.add(op::Conv{square(1), 1, {}, std::make_shared<IntegerMath>(math)},
                            {x, filters, m.constant({outputs}, {-1000, 1000, DType::kInt32})}));
  }
  return results;
}

TEST(CpuSteps, Int8GemmsMaySkipZerosAndNeverSaturate) {
  constexpr Values kLowest{INT8_MIN, INT8_MIN, DType::kInt8};
  constexpr Values kHighest{INT8_MAX, INT8_MAX, DType::kInt8};
  constexpr Values kHalfZeros{INT8_MIN, INT8_MIN + 1, DType::kInt8};
  for (const auto& [inputs, weights] : {std::pair{kBytes, kBytes},
                                        {kHalfZeros, kBytes},
                                        {kLowest, kBytes},
                                        {kHighest, kLowest},
                                        {kHighest, kHighest}}) {
    CaseBuilder maker("cpu", 1, Size::kNormal, false);
    const TestCase test_case = maker.finish(rectified_gemms(maker, inputs, weights));
    const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
    for (const cpu::InstructionSet* set : cpu::instruction_sets({})) {
      for (const int threads : {1, 5}) {
        Planned planned(test_case, threads, set->name);
        const std::string kernels = planned.profile();
        if (std::string_view(set->name) == "avx2") {
          EXPECT_EQ(kernels.find("conv_pointwise"), std::string::npos) << kernels;
        }
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_EQ(compare(planned.outputs[i], expected[i], {}).wrong, 0) << set->name;
        }
      }
    }
  }
}

TEST(CpuSteps, DeepGemmsAddTheirResidualOnce) {
  expect_steps("matmul matmul", [](CaseBuilder& m) {
    const Var x = m.input({29, 1301});
    const Var shortcut = dense(m, x, 37);
    return Vars{relu(dense(m, x, 37) + shortcut), shortcut};
  });
}

TEST(CpuSteps, OneRowTakesSeveralPanelsAtOnce) {
  expect_among_steps("matmul", [](CaseBuilder& m) {
    const Var x = m.input({1, 531});
    Vars results;
    for (const int64_t columns : {16, 64, 97, 256, 601}) {
      results.push_back(hard_swish(dense(m, x, columns) + relu(dense(m, x, columns))));
    }
    return results;
  });
}

TEST(CpuSteps, GemmsMaySkipTheZerosOfARelu) {
  // Each width of tile, a short last vector, a narrow last panel, and many chunks and rows.
  expect_among_steps("conv_indirect", [](CaseBuilder& m) {
    Var x = relu(m.input({1, 70, 13, 23}));
    for (const int64_t channels : {48, 58, 80, 116, 600, 91, 181})
      x = relu(pointwise(m, x, channels));
    const Var shortcut = conv(m, x, 128, square(3, 2));
    return Vars{relu(conv(m, x, 128, square(3, 2)) + shortcut)};
  });
}

TEST(CpuSteps, DepthwiseRowsOfEveryWidth) {
  expect_among_steps("conv_depthwise", [](CaseBuilder& m) {
    Vars results;
    for (int64_t width = 5; width <= 34; ++width) {
      const Var x = m.input({1, 19, 3, width});
      for (const Window& window : {square(3), square(3, 2), square(5), square(9)}) {
        results.push_back(relu(depthwise(m, x, window)));
      }
      results.push_back(depthwise(m, x, Window::of({3, 3})));
    }
    return results;
  });
}

TEST(CpuSteps, GroupsThatFitAVectorTradeLanes) {
  expect_among_steps("conv_grouped", [](CaseBuilder& m) {
    Vars results;
    for (const int64_t width : {2, 4, 8, 16}) {
      for (const int64_t pixels : {5, 15, 20}) {
        const Var x = m.input({2, 11 * width, 4, pixels});
        results.push_back(relu(conv(m, x, 11 * width, square(3), 11) + x));
        results.push_back(conv(m, x, 11 * width, square(3, 2), 11));
      }
    }
    return results;
  });
}

TEST(CpuSteps, NarrowGroupsKeepANanToThemselves) {
  expect_among_steps("conv_grouped", [](CaseBuilder& m) {
    return Vars{conv(m, with_strays(m, {1, 36, 9, 14}, 701), 36, square(3), 9)};
  });
}

TEST(CpuSteps, DepthwiseMayMultiplyItsChannels) {
  expect_among_steps("repeat conv_depthwise", [](CaseBuilder& m) {
    const Var x = conv(m, m.input({2, 9, 17, 23}), 18, square(7, 2), 9);
    return Vars{swish(conv(m, x, 54, square(3), 18)),
                conv(m, m.input({1, 2, 5, 5}), 4, square(3), 2)};
  });
}

TEST(CpuSteps, PointwiseTakesInTheMapBeforeIt) {
  expect_among_steps("conv_mapped copy conv_mapped", [](CaseBuilder& m) {
    const Var x = pointwise(m, m.input({2, 8, 23, 25}), 256);
    const Var gated = pointwise(m, x * m.input({2, 256, 1, 1}), 256) + x;
    return Vars{pointwise(m, relu(batch_norm(m, gated)), 50), gated};
  });
}

TEST(CpuSteps, LargeMobileBlockIsOneStep) {
  expect_steps("copy conv_block copy", [](CaseBuilder& m) {
    const Var x = m.input({2, 8, 61, 59});
    const Var wide = hard_swish(depthwise(m, swish(pointwise(m, x, 52)), square(5)));
    return Vars{pointwise(m, wide, 8) + x};
  });
}

TEST(CpuSteps, BlockMayLackEitherEnd) {
  expect_steps("copy conv_block conv_block copy", [](CaseBuilder& m) {
    const Var narrow = pointwise(m, depthwise(m, m.input({1, 16, 90, 93}), square(3)), 5);
    return Vars{depthwise(m, relu(pointwise(m, narrow, 44)), square(3, 2))};
  });
}

TEST(CpuSteps, ConcatAndSplitCostNothing) {
  expect_steps("copy conv_pointwise conv_pointwise conv_pointwise copy", [](CaseBuilder& m) {
    const Var x = m.input({1, 9, 6, 7});
    const Var both = concat({pointwise(m, x, 11), pointwise(m, x, 6)}, 1);
    return Vars{pointwise(m, channel_range(both, 4, 15), 3)};
  });
}

TEST(CpuSteps, ConcatAndShuffleAreOneStep) {
  expect_steps("copy conv_pointwise shuffle copy", [](CaseBuilder& m) {
    const Var x = m.input({2, 13, 6, 7});
    return Vars{shuffle_channels(concat({x, pointwise(m, x, 13)}, 1), 2)};
  });
}

TEST(CpuSteps, AttentionAbsorbsItsTransposesAndMask) {
  expect_steps("attention", [](CaseBuilder& m) {
    const auto heads = [&](const Shape& order) {
      return transpose(m.input({2, 70, 3, 20}), order);
    };
    const Var scores = m.add(op::MatMul{}, {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
    const Var shares = m.add(op::Softmax{}, {scores / 4 + m.input({2, 1, 1, 70})});
    return Vars{transpose(m.add(op::MatMul{}, {shares, heads({0, 2, 1, 3})}), {0, 2, 1, 3})};
  });
}

TEST(CpuSteps, ResizeAbsorbsTheSumOfAPyramid) {
  expect_steps("copy copy resize copy", [](CaseBuilder& m) {
    const Var larger = resize_by({.mode = op::Resize::Mode::kLinear}, m.input({1, 10, 5, 6}), 2, 2);
    return Vars{relu(larger + m.input({1, 10, 10, 12}))};
  });
}

TEST(CpuSteps, NothingThatIsStillNeededIsOverwritten) {
  expect_among_steps("map", [](CaseBuilder& m) {
    const Var x = pointwise(m, m.input({1, 8, 9, 9}), 24);
    const Var part = channel_range(x, 0, 8);
    const Var y = pointwise(m, squeeze_excite(m, x), 24);
    const Var z = pointwise(m, y, 24) + y;
    return Vars{pointwise(m, z, 8) + part};
  });
}

TEST(CpuSteps, LongMeansStayAccurate) {
  expect_among_steps("reduce_columns reduce_columns reduce_columns", [](CaseBuilder& m) {
    const Var x = m.input({300, 300, 5}, {99, 101});
    return Vars{reduce(op::Reduce::Kind::kMean, x, {0, 1}, false)};
  });
}

/// Small steps near zero, powers out to the largest floats, and the values that are no numbers.
std::vector<double> arguments_to_try() {
  std::vector<double> all{INFINITY, -INFINITY, NAN};
  for (int i = -4400; i <= 4400; ++i) all.push_back(i / 43.0);
  for (int i = -300; i <= 380; ++i) {
    all.push_back(std::pow(10, i / 10.0));
    all.push_back(-all.back());
  }
  return all;
}

/// ARMv7's vectors have no subnormals, and there the portable set uses them too.
Tensor as_vectors_hold(Tensor results) {
  if (std::string_view(cpu::instruction_sets({}).front()->name) != "neon_v7") return results;
  for (float& x : results.values<float>()) x = std::fpclassify(x) == FP_SUBNORMAL ? 0 : x;
  return results;
}

TEST(CpuFunctions, AreAccurateForEveryArgument) {
  const struct {
    Var (*function)(Var);
    Tolerance tolerance;
    bool takes_infinity;
  } cases[] = {
      {[](Var x) { return apply(Fn::kExp, x); }, {4e-7, 1e-44}, true},
      {[](Var x) { return apply(Fn::kTanh, x); }, {5e-7}, true},
      {[](Var x) { return apply(Fn::kErf, x); }, {5e-7}, true},
      {[](Var x) { return apply(Fn::kSigmoid, x); }, {8e-6, 1e-38}, true},
      {[](Var x) { return apply(Fn::kLog, x); }, {5e-7}, true},
      {[](Var x) { return apply(Fn::kSoftplus, x); }, {5e-7, 1e-44}, true},
      {[](Var x) { return apply(Fn::kFloor, x); }, {}, true},
      {[](Var x) { return apply(Fn::kCeil, x); }, {}, true},
      {[](Var x) { return apply(Fn::kRound, x); }, {}, true},
      {swish, {8e-6, 1e-36}, false},
      {gelu, {2e-7, 1e-6}, false},
  };
  for (const auto& [function, tolerance, takes_infinity] : cases) {
    std::vector<double> arguments = arguments_to_try();
    if (!takes_infinity) arguments.erase(arguments.begin(), arguments.begin() + 2);
    CaseBuilder maker("cpu", 1, Size::kNormal, false);
    const TestCase test_case =
        maker.finish({function(maker.input_of({std::ssize(arguments)}, arguments))});
    const Tensor expected =
        as_vectors_hold(reference::evaluate(test_case.graph, test_case.inputs)[0]);
    for (const cpu::InstructionSet* set : cpu::instruction_sets({})) {
      Planned planned(test_case, 1, set->name);
      planned.profile();
      const Difference difference =
          compare(as_vectors_hold(planned.outputs[0]), expected, tolerance);
      ASSERT_EQ(difference.wrong, 0)
          << set->name << ": " << arguments[difference.first_wrong] << " gave "
          << to_doubles(planned.outputs[0])[difference.first_wrong] << ", expected "
          << to_doubles(expected)[difference.first_wrong];
    }
  }
}

TestCase small_network() {
  CaseBuilder maker("cpu", 1, Size::kNormal, false);
  return maker.finish({pointwise(maker, maker.input({1, 16, 20, 20}), 16)});
}

TEST(CpuBackend, NamesTheInstructionSetsThatItHas) {
  try {
    const Planned planned(small_network(), 1, "sse9");
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_NE(message.find("'sse9'"), std::string::npos) << message;
    EXPECT_NE(message.find("portable"), std::string::npos) << message;
  }
}

TEST(CpuBackend, BoundsTheCacheSizesThatAMachineReports) {
  const auto in_kib = [](int64_t l1, int64_t l2) {
    const cpu::CacheSizes caches = cpu::CacheSizes::bounded(l1 << 10, l2 << 10);
    return std::pair<int, int>(caches.l1 >> 10, caches.l2 >> 10);
  };
  EXPECT_EQ(in_kib(48, 256), std::pair(48, 256));
  EXPECT_EQ(in_kib(128, 2048), std::pair(64, 1024));
  EXPECT_EQ(in_kib(8, 128), std::pair(16, 256));
  EXPECT_EQ(in_kib(0, 0), std::pair(32, 512));
  EXPECT_EQ(in_kib(4096, 1 << 20), std::pair(32, 512));
}

TEST(CpuBackend, InvertedResidualIsFusedOnlyWhereItWouldLeaveL2) {
  CaseBuilder m("cpu", 1, Size::kNormal, false);
  const TestCase block =
      m.finish({depthwise(m, pointwise(m, m.input({1, 8, 50, 50}), 40), square(3))});
  EXPECT_EQ(Planned(block, 1, "", {.l2 = 512 << 10}).profile(), "copy conv_block copy");
  EXPECT_EQ(Planned(block, 1, "", {.l2 = 1 << 20}).profile(),
            "copy conv_pointwise conv_depthwise copy");
}

TEST(CpuBackend, CancelledPlanRunsNoStep) {
  Planned planned(small_network(), 1, "");
  planned.cancelled.request();
  EXPECT_EQ(planned.profile(), "");
  planned.cancelled.clear();
  EXPECT_NE(planned.profile(), "");
}

TEST(CpuBackend, TrimGivesTheArenaBack) {
  Planned planned(small_network(), 1, "");
  EXPECT_GE(planned.backend->activation_bytes(), 2 * 16 * 20 * 20 * 4);
  planned.plan.reset();
  planned.backend->trim();
  EXPECT_EQ(planned.backend->activation_bytes(), 0);
}

TEST(CpuBackend, LeavesSubnormalsToItsCaller) {
  Planned(small_network(), 1, "").profile();
  volatile float tiny = 1e-38F;
  EXPECT_GT(tiny / 16 * 1e30F, 0);
}

}  // namespace
}  // namespace skiff::conformance

// Lowering to integers. A test gives the graph that must come out, and its numbers are held to
// those of the graph that went in, computed in floats.
#include <regex>
#include <thread>

#include "core/support.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/optimize.h"
#include "passes/specialize.h"
#include "reference/evaluate.h"
#include "runtime/model_state.h"
#include "skiff/predictor.h"

namespace skiff {
namespace {

constexpr double kOutputStep = 0.031;

/// Through uint8 and back.
Var round_trip(Var x, double step = kOutputStep, int zero = 128) {
  Builder& b = x.builder();
  const Var zero_point = b.scalar(zero, DType::kUInt8);
  const Var levels = b.add(op::Quantize{DType::kUInt8, 0, 255}, {x, b.scalar(step), zero_point});
  return b.add(op::Dequantize{}, {levels, b.scalar(step), zero_point});
}

Var stored(Builder& b, const Shape& shape, const std::vector<double>& levels,
           const std::vector<double>& steps, int zero = 0, DType dtype = DType::kInt8) {
  Shape per_channel = Shape::filled(shape.rank(), 1);
  per_channel[0] = std::ssize(steps);
  return b.add(op::Dequantize{},
               {b.constant(tensor_of(shape, levels, dtype)),
                b.constant(tensor_of(per_channel, steps)), b.scalar(zero, dtype)});
}

Var mixed(Var x, Var weights, const std::vector<double>& bias = {0.25, -0.5}) {
  return x.builder().add(op::Conv{Window::of({1, 1})},
                         {x, weights, x.builder().constant(tensor_of({2}, bias))});
}

Var mixed(Var x) {
  return mixed(x, stored(x.builder(), {2, 2, 1, 1}, {127, -40, 9, -127}, {0.01, 0.007}));
}

/// The input is already rounded, to steps of 1/100 with the zero point 120.
Graph quantized_graph(const Shape& shape, const std::function<Var(Var)>& build) {
  Builder b;
  return b.finish({build(round_trip(b.input(floats(shape)), 0.01, 120))});
}

/// The nodes after the first Quantize, without their shapes. A result may differ by `tolerance`,
/// and one in fifty by a step.
std::string in_integers(const std::function<Var(Var)>& build, const Shape& shape = {1, 2, 16, 16},
                        double tolerance = 1e-6) {
  const Tensor x = noise(shape);
  const Graph source = quantized_graph(shape, build);
  const Graph general = lowered(optimize(source), LoweringOptions::Quantized::kIntegers);
  verify(general);
  const Graph graph = specialize(general, std::array{Value{Type::of(x), {}}});
  verify(graph);
  const std::vector<double> expected = to_doubles(reference::evaluate(source, std::array{x})[0]);
  const std::vector<double> found = to_doubles(reference::evaluate(graph, std::array{x})[0]);
  size_t differing = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_NEAR(found[i], expected[i], kOutputStep * 1.001) << "element " << i;
    differing += std::abs(found[i] - expected[i]) > tolerance ? 1 : 0;
  }
  EXPECT_LE(differing, found.size() / 50);
  const std::string text = std::regex_replace(
      to_string(graph), std::regex(R"(\[[\d,]*\](?= =)|, const\[\]|input .*\n.*\n|output .*\n)"),
      "");
  return text;
}

TEST(Integers, TheRoundingRuleTakesTiesToEvenAndShiftsEarly) {
  const FixedPointMultiplier half = FixedPointMultiplier::of(0.5);
  EXPECT_EQ(requantize(1, half, {}), 0);
  EXPECT_EQ(requantize(3, half, {}), 2);
  EXPECT_EQ(requantize(-5, half, {.zero = 10}), 8);
  EXPECT_EQ(requantize(-5, half, {.zero = 10, .min = 10}), 10);
  EXPECT_EQ(requantize(INT32_MAX, FixedPointMultiplier::of(1e9), {}), 127);
  // 2^-20 shifts by 4 early, which drops the 15 that would break the tie.
  EXPECT_EQ(requantize((1 << 19) + 15, FixedPointMultiplier::of(0x1p-20), {}), 0);
  EXPECT_EQ(requantize((1 << 19) + 16, FixedPointMultiplier::of(0x1p-20), {}), 1);
}

TEST(Integers, ALayerTakesInItsBatchNormAndItsClamp) {
  EXPECT_EQ(in_integers([](Var x) {
              const Var scale = x.builder().constant(tensor_of({2, 1, 1}, {2, -1}));
              return round_trip(clamp(mixed(x) * scale + 0.3, 0, 2));
            }),
            "%2 int8 = Conv(%1, const[2,2,1,1], const[2]) integers x_zero=-8 factor=0.00645161,... "
            "min=0 max=65\n"
            "%3 float32 = Dequantize(%2)\n");
}

TEST(Integers, ALayerWithoutAnOutputStepGivesFloatsAndKeepsItsEpilogue) {
  EXPECT_EQ(in_integers([](Var x) { return apply(Fn::kTanh, mixed(x)); }, {1, 2, 16, 16}, 1e-4),
            "%2 float32 = Conv(%1, const[2,2,1,1], const[2]) integers x_zero=-8 factor=0.0001,... "
            "then tanh($0)\n");
}

TEST(Integers, ALayerThatIsReadTwiceIsComputedOnce) {
  EXPECT_EQ(in_integers(
                [](Var x) {
                  const Var y = mixed(x);
                  return round_trip(y) + y;
                },
                {1, 2, 16, 16}, 1e-4),
            "%2 float32 = Conv(%1, const[2,2,1,1], const[2]) integers x_zero=-8 factor=0.0001,...\n"
            "%3 int8 = Quantize(%2)\n"
            "%4 float32 = Dequantize(%3)\n"
            "%5 float32 = Map(%4, %2) add($0, $1)\n");
}

TEST(Integers, AnActivationThatIsRoundedInsideIsOneTable) {
  EXPECT_EQ(in_integers([](Var x) {
              const Var gate = round_trip(apply(Fn::kSigmoid, x * 3), 1.0 / 255, 0);
              return round_trip(maximum(round_trip(x * gate, 0.008) - x, 0));
            }),
            "%2 int8 = LookupTable(%1, const[256])\n"
            "%3 float32 = Dequantize(%2)\n");
}

TEST(Integers, TwoTensorsMeetInAQuantizedBinary) {
  EXPECT_EQ(in_integers([](Var x) {
              const Var turned = transpose(x, {0, 1, 3, 2});
              return round_trip(maximum(round_trip(x * turned, 0.008) - x, 0));
            }),
            "%2 int8 = Transpose(%1) [0,1,3,2]\n"
            "%3 int8 = QuantizedBinary(%1, %2) mul zeros=[-8,-8] scale=104858/2^23\n"
            "%4 int8 = QuantizedBinary(%3, %1) add zeros=[0,-8] weights=[16913,-21141] "
            "scale=65536/2^32 min=0\n"
            "%5 float32 = Dequantize(%4)\n");
}

TEST(Integers, AveragesAndPicksStayInBytes) {
  EXPECT_EQ(in_integers([](Var x) {
              const op::Pool average{op::Pool::Kind::kAverage, Window::of({3, 3})};
              const Var pooled = round_trip(x.builder().add(average, {x}));
              const Var largest = x.builder().add(op::Pool{.window = Window::of({3, 3})}, {x});
              return round_trip(transpose(concat({pooled, largest}, 1), {0, 1, 3, 2}));
            }),
            "%2 int8 = Pool(%1) max kernel=[3,3]\n"
            "%3 int8 = Pool(%1) average kernel=[3,3] integers x_zero=-8 factor=0.322581\n"
            "%4 int8 = LookupTable(%2, const[256])\n"
            "%5 int8 = Concat(%3, %4) axis=1\n"
            "%6 int8 = Transpose(%5) [0,1,3,2]\n"
            "%7 float32 = Dequantize(%6)\n");
}

TEST(Integers, AQuantizeMovesAboveAMaximumOnlyWhereNoNanCanArrive) {
  const auto pooled = [](Fn fn) {
    return in_integers([=](Var x) {
      return round_trip(x.builder().add(op::Pool{.window = Window::of({3, 3})}, {apply(fn, x)}));
    });
  };
  EXPECT_EQ(pooled(Fn::kTanh),
            "%2 int8 = LookupTable(%1, const[256])\n"
            "%3 int8 = Pool(%2) max kernel=[3,3]\n"
            "%4 float32 = Dequantize(%3)\n");
  EXPECT_EQ(pooled(Fn::kSqrt),
            "%2 float32 = Dequantize(%1)\n"
            "%3 float32 = Map(%2) sqrt($0)\n"
            "%4 float32 = Pool(%3) max kernel=[3,3]\n"
            "%5 int8 = Quantize(%4)\n"
            "%6 float32 = Dequantize(%5)\n");
}

TEST(Integers, WeightsOfNineBitsBecomeTwoOfEight) {
  EXPECT_EQ(
      in_integers([](Var x) {
        return round_trip(mixed(
            x, stored(x.builder(), {2, 2, 1, 1}, {255, 0, 17, 200}, {0.004}, 3, DType::kUInt8)));
      }),
      "%2 int8 = Concat(%1, %1) axis=1\n"
      "%3 int8 = Conv(%2, const[2,4,1,1], const[2]) integers x_zero=-8 factor=-0.00129032,...\n"
      "%4 float32 = Dequantize(%3)\n");
}

TEST(Integers, DeadChannelsKeepABiasThatIsHugeInTheirOwnSteps) {
  EXPECT_EQ(
      in_integers([](Var x) {
        const Var weights = stored(x.builder(), {2, 2, 1, 1}, {127, -40, 0, 0}, {1e-12, 1e-30});
        return round_trip(mixed(x, weights, {1.3, -2.7}));
      }),
      "%2 int8 = Conv(%1, const[2,2,1,1], const[2]) integers x_zero=-8 factor=3.90555e-08,...\n"
      "%3 float32 = Dequantize(%2)\n");
}

TEST(Integers, ABiasThatIsFinerThanTheSumsStaysAFloat) {
  EXPECT_EQ(
      in_integers([](Var x) {
        return mixed(x, stored(x.builder(), {2, 2, 1, 1}, {1, -1, 0, 1}, {1}), {0.004, 0.123});
      }),
      "%2 float32 = Conv(%1, const[2,2,1,1], const[2], const[2,1,1]) integers x_zero=-8 "
      "factor=0.01,... then add($0, $1)\n");
}

TEST(Integers, SumsThatCouldLeaveInt32StayInFloatsAndSaySo) {
  constexpr int64_t kDepth = 70000;
  const Graph graph = quantized_graph({1, kDepth}, [](Var x) {
    x.builder().set_name("deep");
    const Var weights =
        stored(x.builder(), {kDepth, 1}, std::vector<double>(kDepth, -128), {0x1p-20});
    return x.builder().add(op::MatMul{}, {x, weights});
  });
  Predictor predictor(make_model({graph}), {.device = "reference", .precision = "int8"});
  const Tensor y = predictor.run(tensor_of({1, kDepth}, std::vector<double>(kDepth, 5)))[0].tensor;
  EXPECT_NEAR(to_doubles(y)[0], -128 * 0x1p-20 * 1.35 * kDepth, 1e-4);
  ASSERT_EQ(predictor.warnings().size(), 1);
  EXPECT_TRUE(predictor.warnings()[0].ends_with("use floats: deep"));
}

TEST(Integers, AMeanThatOutgrowsInt32MovesToFloatsAtThatSize) {
  const Graph general =
      lowered(optimize(quantized_graph(
                  {1, 1, kFree, kFree},
                  [](Var x) {
                    return round_trip(reduce(op::Reduce::Kind::kMean, x, {2, 3}, true));
                  })),
              LoweringOptions::Quantized::kIntegers);
  const auto in_integers_at = [&](int64_t side) {
    const Graph graph = specialize(general, std::array{Value{floats({1, 1, side, side}), {}}});
    return to_string(graph).find("mean integers") != std::string::npos;
  };
  EXPECT_TRUE(in_integers_at(2900));
  EXPECT_FALSE(in_integers_at(2903));
}

TEST(Integers, TheFasterFormLeavesWeightsOfNineBitsInFloats) {
  const Graph source = quantized_graph({1, 2, 4, 4}, [](Var x) {
    const Var wide =
        stored(x.builder(), {2, 2, 1, 1}, {255, 0, 17, 200}, {0.004}, 3, DType::kUInt8);
    return mixed(round_trip(mixed(x)), wide);
  });
  std::vector<bool> have_integers;
  for (const Node& node : lowered(optimize(source), LoweringOptions::Quantized::kFaster).nodes) {
    if (node.is<op::Conv>()) have_integers.push_back(integers_of(node.op) != nullptr);
  }
  EXPECT_EQ(have_integers, (std::vector{true, false}));
}

TEST(Integers, PredictorsOfOneModelTellTheirOwnPrecision) {
  const Model model =
      make_model({quantized_graph({1, 2, 4, 4}, [](Var x) { return round_trip(mixed(x)); })});
  std::vector<std::thread> threads;
  for (const char* precision : {"int8", "fp32", "int8", "fp32"}) {
    threads.emplace_back([&model, precision] {
      Predictor predictor(model, {.precision = precision, .threads = 1});
      for (const NodeReport& node : predictor.inspect({{"input0", noise({1, 2, 4, 4})}}).nodes) {
        EXPECT_EQ(node.precision, precision) << node.op;
      }
      EXPECT_EQ(predictor.precision(), precision);
      EXPECT_TRUE(predictor.warnings().empty());
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Integers, AFloatModelSaysThatItHasNone) {
  Builder b;
  const Predictor predictor(make_model({b.finish({b.input(floats({2})) * 2})}),
                            {.precision = "int8"});
  EXPECT_EQ(predictor.precision(), "fp32");
  ASSERT_EQ(predictor.warnings().size(), 1);
  EXPECT_NE(predictor.warnings()[0].find("skiff quantize"), std::string::npos);
}

}  // namespace
}  // namespace skiff

// Shape rules, folding and passes. A pass's test gives the graph that must come out, and its
// numbers are held to those of the graph that went in.
#include "core/support.h"
#include "ir/rnn_slots.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/optimize.h"
#include "passes/specialize.h"
#include "reference/evaluate.h"
#include "runtime/lowered_model.h"

namespace skiff {
namespace {

/// The nodes of the optimised and specialised graph of `build`, whose input declares free sizes.
std::string compiled(const Tensor& x, const std::function<Vars(Var)>& build) {
  Builder b;
  const Graph source =
      b.finish(build(b.input({x.dtype(), Shape::filled(x.shape().rank(), kFree)})));
  const Graph optimized = lowered(optimize(source), LoweringOptions::Quantized::kFloats);
  verify(optimized);
  const Graph graph = specialize(optimized, std::array{Value{Type::of(x), {}}});
  verify(graph);
  const std::vector<Tensor> expected = reference::evaluate(source, std::array{x});
  const std::vector<Tensor> found = reference::evaluate(graph, std::array{x});
  for (size_t i = 0; i < found.size(); ++i) expect_close(found[i], expected[i]);
  const std::string text = to_string(graph);
  const size_t first = text.find('\n') + 1;
  return text.substr(first, text.find("output") - first);
}

Var weights_for(Var x, const Shape& shape, unsigned seed = 2) {
  return x.builder().constant(noise(shape, seed));
}

Var convolved(Var x, const Shape& kernel = {1, 1}) {
  Shape shape{4, 4};
  for (const int64_t size : kernel) shape.push_back(size);
  return x.builder().add(op::Conv{Window::of(kernel)}, {x, weights_for(x, shape)});
}

Tensor image() { return noise({1, 4, 3, 3}); }

TEST(ShapeRules, CarryAlongWhatIsKnown) {
  Builder b;
  const Var y = convolved(b.input(floats({kFree, 4, 9, kFree})), {3, 3});
  EXPECT_EQ(to_string(y.type()), "float32[?,4,7,?]");
  EXPECT_EQ(to_string(reshape(y, concat({dim(y, 0), b.integers({-1})}, 0)).type()), "float32[?,?]");
  EXPECT_EQ(to_string(b.add(op::Reshape{op::Reshape::Kind::kSqueeze}, {y}).type()), "float32[...]");
  EXPECT_EQ(to_integers(dim(y, 2).constant()), std::vector<int64_t>{7});
}

TEST(ShapeRules, SayWhatWasExpectedAndFound) {
  Builder b;
  const Var x = b.input(floats({1, 3, 2, 2}));
  const Var y = b.input(floats({1, 4, 2, 2}));
  EXPECT_EQ(error_of([&] { convolved(x); }), "expected 4 input channels, found shape [1,3,2,2]");
  EXPECT_EQ(error_of([&] {
              convolved(y, {3, 3});
            }),
            "the [3,3] window does not fit in an input of shape [1,4,2,2]");
  EXPECT_EQ(error_of([&] { x + y; }), "shapes [1,3,2,2] and [1,4,2,2] do not broadcast");
  EXPECT_EQ(error_of([&] { reshape(x, {5, -1}); }), "cannot reshape [1,3,2,2] to [5,-1]");
  EXPECT_EQ(error_of([&] { transpose(x, {0, 1, 1, 2}); }), "axis 1 is named twice");
  EXPECT_THROW(expand(x, {1 << 30, 1 << 30, 1, 1, 1}), Error);
}

TEST(ShapeRules, APoolMayOverhangByLessThanItsStride) {
  Builder b;
  op::Pool pool{.window = Window::of({2, 2})};
  const Var x = b.input(floats({1, 1, 1, 6}));
  EXPECT_THROW(b.add(pool, {x}), Error);
  pool.window.strides = {2, 2};
  EXPECT_EQ(b.add(pool, {x}).type().shape, (Shape{1, 1, 1, 3}));
}

TEST(Verify, FindsAValueThatIsReadTooEarly) {
  Builder b;
  Graph graph = b.finish({-apply(Fn::kExp, b.input(floats({2})))});
  std::swap(graph.nodes[0], graph.nodes[1]);
  EXPECT_EQ(error_of([&] { verify(graph); }), "Map: value 1 is read before it is made");
}

TEST(Passes, AnRnnNeedsNoFirstStateOfZeros) {
  const auto optimized = [](double first) {
    Builder b;
    const Var x = b.input(floats({kFree, kFree, 3}));
    const Var state =
        expand(b.scalar(first), concat({b.integers({1}), dim(x, 1), b.integers({4})}, 0));
    const Var y = b.add(op::Rnn{op::Rnn::Cell::kSimple},
                        {x, weights_for(x, {1, 4, 3}), weights_for(x, {1, 4, 4}), {}, {}, state});
    return optimize(b.finish({y}));
  };
  EXPECT_EQ(optimized(0).nodes.size(), 1U);
  EXPECT_TRUE(optimized(0.5).nodes.back().has(rnn::kFirstHidden));
}

TEST(Passes, ShapeArithmeticFoldsAway) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       return {reshape(x, concat({dim(x, 1) * dim(x, 2), dim(x, 3)}, 0))};
                     }),
            "%1 float32[12,3] = Reshape(%0, {12,3})\n");
}

TEST(Passes, BatchNormAndResidualJoinTheConvolution) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       const Var normal = convolved(x) * weights_for(x, {4, 1, 1}, 3) +
                                          weights_for(x, {1, 4, 1, 1}, 4);
                       return {maximum(normal / 2 + x, 0)};
                     }),
            "%1 float32[1,4,3,3] = Conv(%0, const[4,4,1,1], const[4], %0) "
            "then max(add($0, $1), 0)\n");
}

TEST(Passes, ScalesFoldIntoGroupedTransposedConvolutionsAndMatMul) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       Builder& b = x.builder();
                       const Var y = b.add(op::ConvTranspose{Window::of({2, 2}), 2},
                                           {x, weights_for(x, {4, 3, 2, 2})});
                       const Var z = b.add(op::MatMul{},
                                           {y * weights_for(x, {6, 1, 1}), weights_for(x, {4, 5})});
                       return {weights_for(x, {5}, 7) - z * weights_for(x, {5})};
                     }),
            "%1 float32[1,6,4,4] = ConvTranspose(%0, const[4,3,2,2]) groups=2\n"
            "%2 float32[1,6,4,5] = MatMul(%1, const[4,5], const[5])\n");
}

TEST(Passes, AScaleAlongAnotherAxisIsNotFolded) {
  EXPECT_EQ(compiled(noise({1, 4, 4, 4}),
                     [](Var x) -> Vars { return {convolved(x) * weights_for(x, {4})}; }),
            "%1 float32[1,4,4,4] = Conv(%0, const[4,4,1,1], _, const[4]) then mul($0, $1)\n");
}

TEST(Passes, AValueThatIsReadTwiceIsKept) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       const Var y = convolved(x);
                       return {y * 2, y};
                     }),
            "%1 float32[1,4,3,3] = Conv(%0, const[4,4,1,1])\n"
            "%2 float32[1,4,3,3] = Map(%1) mul($0, 2)\n");
}

TEST(Passes, ASmallMapIsNotRecomputedForEveryPixel) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       const Var mean = reduce(op::Reduce::Kind::kMean, x, {2, 3}, true);
                       return {x * apply(Fn::kSigmoid, mean * 3)};
                     }),
            "%1 float32[1,4,1,1] = Reduce(%0, {2,3}) mean\n"
            "%2 float32[1,4,1,1] = Map(%1) sigmoid(mul($0, 3))\n"
            "%3 float32[1,4,3,3] = Map(%0, %2) mul($0, $1)\n");
}

TEST(Passes, IdleNodesVanishButAReversalDoesNot) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       const Var back = transpose(transpose(x * 1, {0, 2, 3, 1}), {0, 3, 1, 2});
                       return {slice(slice(back, {0}, {kEnd}, {1}), {-1}, {-9}, {3}, {-1})};
                     }),
            "%1 float32[1,4,3,3] = Slice(%0, {-1}, {-9}, {3}, {-1})\n");
}

TEST(Passes, OnlyZeroPaddingMovesIntoAConvolution) {
  const auto padded_with = [](double value) {
    return compiled(image(), [&](Var x) -> Vars {
      Builder& b = x.builder();
      return {convolved(
          b.add(op::Pad{}, {x, b.integers({0, 0, 1, 0, 0, 0, 0, 2}), b.scalar(value)}), {3, 3})};
    });
  };
  EXPECT_EQ(padded_with(0), "%1 float32[1,4,2,3] = Conv(%0, const[4,4,3,3]) pads=[1,0][0,2]\n");
  EXPECT_NE(padded_with(1).find("Pad"), std::string::npos);
}

TEST(Passes, SpeltOutLayerNormIsRecognised) {
  const auto normalized_over = [](int64_t axis) {
    return compiled(noise({2, 3, 8}), [&](Var x) -> Vars {
      const auto mean = [&](Var y) { return reduce(op::Reduce::Kind::kMean, y, {axis}, true); };
      const Var d = x - mean(x);
      return {d / apply(Fn::kSqrt, mean(apply(Fn::kPow, d, 2)) + 1e-3) * weights_for(x, {8}) +
              weights_for(x, {8}, 5)};
    });
  };
  EXPECT_EQ(normalized_over(-1),
            "%1 float32[2,3,8] = Norm(%0, const[8], const[8]) axis=2 epsilon=0.001\n");
  EXPECT_EQ(normalized_over(1).find("Norm"), std::string::npos);
}

TEST(Passes, RmsNormIsRecognisedInEitherOrder) {
  const auto normalized = [](Var (*formula)(Var, Var)) {
    return compiled(noise({2, 8}), [&](Var x) -> Vars {
      const Var squares = reduce(op::Reduce::Kind::kMean, x * x, {-1}, true);
      return {weights_for(x, {8}) * formula(x, apply(Fn::kSqrt, squares + 0.5))};
    });
  };
  const std::string norm = "%1 float32[2,8] = Norm(%0, const[8]) axis=1 epsilon=0.5 rms\n";
  EXPECT_EQ(normalized([](Var x, Var root) { return x * (1 / root); }), norm);
  EXPECT_EQ(normalized([](Var x, Var root) { return 1 / root * x; }), norm);
  EXPECT_EQ(normalized([](Var x, Var root) { return x * (2 / root); }).find("Norm"),
            std::string::npos);
  EXPECT_EQ(normalized([](Var x, Var root) { return -x / root; }).find("Norm"), std::string::npos);
}

TEST(Passes, AMeanOverOtherAxesStaysOutsideTheNorm) {
  EXPECT_EQ(compiled(noise({2, 3, 8}),
                     [](Var x) -> Vars {
                       const Var d = x - reduce(op::Reduce::Kind::kMean, x, {1, 2}, true);
                       const Var squares = reduce(op::Reduce::Kind::kMean, d * d, {2}, true);
                       return {d / apply(Fn::kSqrt, squares + 1)};
                     }),
            "%1 float32[2,1,1] = Reduce(%0, {1,2}) mean\n"
            "%2 float32[2,3,8] = Map(%0, %1) sub($0, $1)\n"
            "%3 float32[2,3,8] = Norm(%2) axis=2 epsilon=1 rms\n");
}

TEST(Passes, QuantisedValuesStayInFloats) {
  EXPECT_EQ(compiled(image(),
                     [](Var x) -> Vars {
                       Builder& b = x.builder();
                       const Var zero = b.scalar(3, DType::kInt8);
                       const Var q = b.add(op::Quantize{}, {x, b.scalar(0.25), zero});
                       return {b.add(op::Dequantize{}, {transpose(q, {}), b.scalar(0.25), zero})};
                     }),
            "%1 float32[1,4,3,3] = Map(%0) t5 = add(round(div($0, 0.25)), 3); "
            "min(max(select(is_nan(t5), -128, t5), -128), 127)\n"
            "%2 float32[3,3,4,1] = Transpose(%1) [3,2,1,0]\n"
            "%3 float32[3,3,4,1] = Map(%2) mul(sub($0, 3), 0.25)\n");
}

TEST(Passes, HalvesAreConvertedAtTheEdges) {
  EXPECT_EQ(
      compiled(tensor_of({2}, {1, 2}, DType::kFloat16), [](Var x) -> Vars { return {x * x}; }),
      "%1 float16[2] = Map(%0) t1 = float32($0); float16(mul(t1, t1))\n");
}

TEST(Passes, BackEndsSeeCanonicalWindows) {
  EXPECT_EQ(compiled(noise({1, 4, 6}),
                     [](Var x) -> Vars {
                       const op::Pool global{.window = Window::of({1}), .adaptive = true};
                       return {x.builder().add(global, {convolved(x, {3})})};
                     }),
            "%1 float32[1,4,1,6] = Reshape(%0, {-2})\n"
            "%2 float32[1,4,1,4] = Conv(%1, const[4,4,1,3])\n"
            "%3 float32[1,4,1,1] = Reduce(%2, {2,3}) max\n"
            "%4 float32[1,4,1] = Reshape(%3, {2})\n");
}

}  // namespace
}  // namespace skiff

// Single layers through a Predictor, in the RTL under the stress memory model.
#include <cmath>

#include "base/convert.h"
#include "base/error.h"
#include "fpga/rig.h"
#include "ir/text.h"
#include "reference/compare.h"
#include "reference/evaluate.h"
#include "tools/conformance/layers.h"

namespace skiff::fpga {
namespace {

using namespace conformance;

class IntegerLayers : public testing::TestWithParam<const char*> {};

TEST_P(IntegerLayers, GiveTheBitsOfTheReferenceAndTheCpu) {
  const Family family = family_named(GetParam());
  const bool is_conv_or_matmul =
      family.name.starts_with("int8_conv") || family.name.ends_with("dense");
  int on_device = 0;
  for (const uint64_t seed : seeds(6, 30)) {
    CaseBuilder m(family.name, seed, Size::kNormal, false);
    const TestCase test_case = m.finish(family.make(m));
    SCOPED_TRACE(skiff::format("seed {}\n{}", seed, test_case.graph));
    const Result result = run_under("stress", test_case);
    on_device += count_on_device(result);
    if (is_conv_or_matmul) {
      ASSERT_EQ(count_on_device(result, "Conv") + count_on_device(result, "MatMul"), 1);
    }
    const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
    if (test_case.accuracy == Accuracy::kExact) {
      ASSERT_EQ(count_wrong(result.outputs, expected), 0);
      ASSERT_EQ(count_wrong(result.outputs, run_on_cpu(test_case)), 0);
    } else {  // the CPU goes on with a float activation
      ASSERT_LE(compare(result.outputs[0], expected[0]).error,
                1e-4 * std::max(largest_magnitude(expected[0]), 0.25));
    }
  }
  EXPECT_GT(on_device, 0);
}

INSTANTIATE_TEST_SUITE_P(Fpga, IntegerLayers,
                         testing::Values("int8_conv_any", "int8_conv_pointwise", "int8_conv_3x3",
                                         "int8_conv_deep", "int8_conv_stem", "int8_conv_depthwise",
                                         "int8_conv_grouped", "int8_conv_1d",
                                         "int8_conv_transposed", "int8_matmul_dense", "int8_pool",
                                         "int8_pool_adaptive", "int8_mean", "int8_add", "int8_mul",
                                         "int8_lookup", "int8_movement"),
                         [](const auto& about) { return about.param; });

Var any_float_gemm(CaseBuilder& m) {
  const int64_t groups = m.pick({1, 1, 3});
  const Var x = m.image(groups * m.channels(20), 1, 10);
  switch (m.in_turn({0, 1, 2, 3, 4})) {
    case 0: return conv(m, x, groups * m.channels(9), any_window(m, spatial_sizes(x), 3), groups);
    case 1: return depthwise(m, x, square(m.pick({3, 5}), m.pick({1, 2})));
    case 2: return conv_transpose(m, x, groups * 5, transposed_window(m, spatial_sizes(x)), groups);
    case 3: return dense(m, x, m.channels(40));
    default: return pointwise(m, conv(m, m.image(3, 8), 12, square(3, 2)), 20);
  }
}

TEST(FloatLayers, AreAsCloseAsInt8Allows) {
  for (const uint64_t seed : seeds(10, 50)) {
    CaseBuilder m("float", seed, Size::kNormal, false);
    const TestCase test_case = m.finish({any_float_gemm(m)});
    SCOPED_TRACE(skiff::format("seed {}\n{}", seed, test_case.graph));
    const Result result = run_under("stress", test_case);
    EXPECT_EQ(count_on_device(result), std::ssize(result.nodes));
    // Each of the two operands is off by up to 1/254 of its maximum, in each of two layers at most.
    const Tensor expected = reference::evaluate(test_case.graph, test_case.inputs)[0];
    EXPECT_LT(compare(result.outputs[0], expected).error, 4.0 / 254 * largest_magnitude(expected));
  }
}

TestCase three_copies(const std::vector<double>& pattern) {
  CaseBuilder m("copies", 0, Size::kNormal, false);
  const Var filter = m.builder().constant(Tensor::copy_of({3, 1, 1, 1}, std::vector<float>(3, 1)));
  return m.finish({m.add(op::Conv{square(1), 3}, {m.input_of({1, 3, 1, 2}, pattern), filter})});
}

TEST(FloatLayers, ScaleEachGroupByItsOwnMaximum) {
  const std::vector<double> values{1e-20, -1e-20, 0, 0, 127e20, 3e20};
  const std::vector<double> found =
      to_doubles(run_under("stress", three_copies(values)).outputs[0]);
  for (size_t i = 0; i < values.size(); ++i) {
    EXPECT_NEAR(found[i], values[i], 1e-6 * std::abs(values[i]));
  }
}

TEST(FloatLayers, DoNotHideWhatIsNotFinite) {
  const Result result = run_under("stress", three_copies({NAN, 1, INFINITY, 1, 1, 1}));
  const std::vector<double> found = to_doubles(result.outputs[0]);
  EXPECT_TRUE(std::isnan(found[0]) && std::isnan(found[2]));
  EXPECT_NEAR(found[4], 1, 1e-6);
}

TEST(Placement, LeavesInFloatsWhatAQuantisedModelDoes) {
  CaseBuilder m("mixed", 0, Size::kNormal, false);
  const Var rounded = byte_conv(m, byte_input(m, {1, 4, 3, 3}), 4, square(1));
  const TestCase test_case = m.finish({rounded, pointwise(m, m.input({1, 4, 3, 3}), 4)});
  const Result result = run_under("stress", test_case);
  EXPECT_EQ(count_on_device(result, "Conv"), 1);
  EXPECT_EQ(count_wrong(result.outputs, run_on_cpu(test_case)), 0);
}

TEST(Placement, FollowsAPrecisionPlan) {
  CaseBuilder m("planned", 0, Size::kNormal, false);
  const TestCase test_case = m.finish({pointwise(m, pointwise(m, m.input({1, 4, 3, 3}), 4), 4)});
  const Options options = options_under("stress");
  WeightCache weights;
  const Cancellation cancelled;
  const std::unique_ptr<Backend> backend = make_backend(
      {.options = options, .weights = weights, .cancelled = cancelled, .fp32_layers = {"layer1"}});
  EXPECT_EQ(backend->supports(test_case.graph, test_case.graph.nodes[0]).refusal, "");
  EXPECT_EQ(backend->supports(test_case.graph, test_case.graph.nodes[1]).refusal,
            "the precision plan keeps it in fp32");
}

TEST(Placement, KeepsEveryConvolutionAndExplainsTheRest) {
  CaseBuilder m("islands", 0, Size::kNormal, false);
  Var x = m.input({1, 2, 2, 2});
  for (int layer = 0; layer < 3; ++layer) x = m.add(op::Softmax{1}, {pointwise(m, x, 2)});
  const Result result = run_under("stress", m.finish({x}));
  EXPECT_EQ(count_on_device(result, "Conv"), 3);
  EXPECT_EQ(result.nodes.back().device, "cpu");
  EXPECT_EQ(result.nodes.back().reason, "the FPGA has no such operator");
}

}  // namespace
}  // namespace skiff::fpga

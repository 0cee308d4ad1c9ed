// The conformance suite's random graphs, shared between the RTL and the CPU as a user's would be.
#include <cstdio>
#include <random>

#include "base/convert.h"
#include "base/error.h"
#include "fpga/compiler/support.h"
#include "fpga/rig.h"
#include "ir/text.h"
#include "reference/compare.h"
#include "reference/evaluate.h"

namespace skiff::fpga {
namespace {

using namespace conformance;

/// Moves each element as far as rounding the whole tensor to int8 might.
Tensor shaken(const Tensor& tensor, std::minstd_rand& random) {
  const double scale = largest_magnitude(tensor) / 127;
  std::vector<double> values = to_doubles(tensor);
  for (double& value : values) value += scale * (static_cast<double>(random() % 1001) / 1000 - 0.5);
  return from_doubles(tensor.dtype(), tensor.shape(), values);
}

/// The reference, with the operands of each Conv or MatMul by constant weights shaken.
std::vector<Tensor> evaluate_shaken(const TestCase& test_case, std::minstd_rand& random) {
  const Graph& graph = test_case.graph;
  std::vector<Tensor> values;
  for (const Value& value : graph.values) values.push_back(value.constant);
  for (size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i]] = test_case.inputs[i];
  for (const Node& node : graph.nodes) {
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNone ? Tensor() : values[id]);
    if (is_conv_or_matmul(node) && graph.is_constant(node.inputs[1])) {
      for (const int slot : {0, 1}) operands[slot] = shaken(operands[slot], random);
    }
    const std::vector<Tensor> results = reference::evaluate(node.op, operands);
    for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = results[i];
  }
  std::vector<Tensor> outputs;
  for (const ValueId id : graph.outputs) outputs.push_back(values[id]);
  return outputs;
}

/// A float graph is multiplied in int8, and what follows may amplify that rounding without bound.
/// So the graph itself says how much it may cost: thrice the worst of four shaken runs, on top of
/// the conformance suite's bound for fp32.
void expect_as_close_as_int8_allows(const TestCase& test_case, const std::vector<Tensor>& found) {
  const std::vector<Tensor> expected = reference::evaluate(test_case.graph, test_case.inputs);
  std::vector<double> noise(expected.size());
  std::minstd_rand random;
  for (int trial = 0; trial < 4; ++trial) {
    const std::vector<Tensor> outputs = evaluate_shaken(test_case, random);
    for (size_t i = 0; i < noise.size(); ++i) {
      noise[i] = std::max(noise[i], compare(outputs[i], expected[i]).error);
    }
  }
  for (size_t i = 0; i < noise.size(); ++i) {
    const double scale = std::max(largest_magnitude(expected[i]), 0.25);
    const double error = compare(found[i], expected[i]).error;
    EXPECT_LE(error, 3 * noise[i] + 1e-4 * scale) << "output " << i;
  }
}

/// How much of some graphs ran in the RTL.
struct Share {
  int nodes = 0;
  int nodes_in_rtl = 0;
  int64_t macs = 0;
  int64_t macs_in_rtl = 0;

  void add(const Result& result) {
    nodes += static_cast<int>(result.nodes.size());
    nodes_in_rtl += count_on_device(result);
    for (const NodeReport& node : result.nodes) {
      macs += node.macs;
      macs_in_rtl += node.device == kSimulatorName ? node.macs : 0;
    }
  }
};

/// The share of a family's MACs that the RTL runs, as measured and rounded down: on the first 5
/// seeds, and on the first 100. docs/fpga.md quotes the latter, which is GCC's. Clang evaluates
/// arguments in another order, and so draws other graphs: the former is the lesser of the two.
struct MeasuredShare {
  const char* family;
  int percent_of_5;
  int percent_of_100;
};

/// Keeps the pointer's bytes out of the test's name.
void PrintTo(const MeasuredShare& share, std::ostream* out) { *out << share.family; }

class RandomGraphs : public testing::TestWithParam<MeasuredShare> {};

TEST_P(RandomGraphs, AgreeWithTheReference) {
  const Family family = family_named(GetParam().family);
  const std::vector<uint64_t> all_seeds = seeds(5, 100);
  Share share;
  for (const uint64_t seed : all_seeds) {
    CaseBuilder m(family.name, seed, Size::kNormal, false);
    const TestCase test_case = m.finish(family.make(m));
    SCOPED_TRACE(skiff::format("seed {}\n{}", seed, test_case.graph));
    const Result result = run_under("stress", test_case);
    share.add(result);
    if (family.is_int8()) {
      EXPECT_EQ(count_wrong(result.outputs, reference::evaluate(test_case.graph, test_case.inputs)),
                0);
    } else {
      expect_as_close_as_int8_allows(test_case, result.outputs);
    }
  }
  std::puts(skiff::format("{}: the RTL ran {} of {} nodes, and {} of {} MACs", family.name,
                          share.nodes_in_rtl, share.nodes, share.macs_in_rtl, share.macs)
                .c_str());
  // Seeds that were chosen by hand have no measured share.
  if (all_seeds.front() != 1 || (all_seeds.size() != 5 && all_seeds.size() != 100)) return;
  EXPECT_GE(100 * share.macs_in_rtl / share.macs,
            all_seeds.size() == 5 ? GetParam().percent_of_5 : GetParam().percent_of_100);
}

INSTANTIATE_TEST_SUITE_P(Fpga, RandomGraphs,
                         testing::Values(MeasuredShare{"random_graph", 24, 79},
                                         MeasuredShare{"random_graph_without_passes", 79, 92},
                                         MeasuredShare{"int8_random_graph", 97, 89}),
                         [](const auto& about) { return about.param.family; });

}  // namespace
}  // namespace skiff::fpga

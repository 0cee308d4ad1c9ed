#include "fpga/rig.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "base/error.h"
#include "passes/specialize.h"
#include "reference/compare.h"
#include "runtime/model_state.h"
#include "skiff/predictor.h"
#include "tools/conformance/layers.h"

namespace skiff::fpga {
namespace {

using conformance::CaseBuilder;
using conformance::TestCase;

constexpr conformance::Values kBytes{INT8_MIN, INT8_MAX, DType::kInt8};

std::string setting(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

int8_t some_zero(CaseBuilder& m) { return static_cast<int8_t>(m.integer(-30, 30)); }

/// For sums of `terms` products of a weight of about 74 and an input of about 50.
MaybeIntegerMath product_math(CaseBuilder& m, int64_t channels, int64_t terms) {
  IntegerMath math{.zero = some_zero(m), .bounds = {some_zero(m)}};
  if (m.chance(0.3)) math.bounds.min = math.bounds.zero;
  for (int64_t channel = 0; channel < channels; ++channel) {
    math.factors.push_back(static_cast<float>(m.real(0.7, 1.4) / 74 / std::sqrt(terms)));
  }
  return std::make_shared<IntegerMath>(math);
}

Var some_biases(CaseBuilder& m, int64_t count) {
  return m.constant({count}, {-3000, 3000, DType::kInt32});
}

}  // namespace

std::string configuration() { return setting("SKIFF_FPGA_CONFIGURATION", "small"); }

std::vector<uint64_t> seeds(int usual, int full) {
  const int count = setting("SKIFF_FULL", "") == "1" ? full : usual;
  std::vector<uint64_t> all(std::stoi(setting("SKIFF_SEEDS", std::to_string(count))));
  std::iota(all.begin(), all.end(), std::stoull(setting("SKIFF_SEED", "1")));
  return all;
}

conformance::Family family_named(std::string_view name) {
  for (const conformance::Family& family : conformance::families()) {
    if (family.name == name) return family;
  }
  fail("no family is named '{}'", name);
}

Options options_under(const std::string& memory) {
  return {.device = "fpga:sim", .threads = 1, .fpga = {configuration(), memory}};
}

Result run_under(const std::string& memory, const TestCase& test_case) {
  const Progress progress = test_case.skips_passes ? Progress::kLowered : Progress::kImported;
  Predictor predictor(make_model({.graph = test_case.graph}, progress), options_under(memory));
  NamedTensors named;
  for (const Tensor& input : test_case.inputs) {
    named.push_back({predictor.inputs()[named.size()].name, input});
  }
  Result result{{}, predictor.inspect(named).nodes};
  for (const NamedTensor& output : predictor.run(named)) result.outputs.push_back(output.tensor);
  return result;
}

int count_on_device(const Result& result, std::string_view op) {
  return static_cast<int>(std::count_if(result.nodes.begin(), result.nodes.end(), [&](auto& node) {
    return node.device == kSimulatorName && node.op.starts_with(op);
  }));
}

Rig::Rig(std::unique_ptr<Tap> owned)
    : tap(*owned),
      backend(make_backend_on(std::make_shared<Driver>(std::move(owned)),
                              {options, weights, cancelled})) {}

std::unique_ptr<Plan> Rig::plan(const TestCase& test_case) {
  std::vector<Value> inputs;
  for (const Tensor& input : test_case.inputs) inputs.push_back({Type::of(input)});
  const Graph graph = specialize(test_case.graph, inputs, backend->lowering_options().epilogues);
  for (const Node& node : graph.nodes) {
    const Support support = backend->supports(graph, node);
    require(static_cast<bool>(support), "{}: {}", describe(node), support.refusal);
  }
  return backend->plan(graph);
}

std::vector<Tensor> run(Plan& plan, const std::vector<Tensor>& inputs,
                        const std::vector<Tensor>& like, std::vector<StepProfile>* profile) {
  std::vector<Tensor> outputs;
  for (const Tensor& output : like)
    outputs.push_back(Tensor::zeros(output.dtype(), output.shape()));
  plan.run(inputs, outputs, profile);
  return outputs;
}

int64_t count_wrong(const std::vector<Tensor>& found, const std::vector<Tensor>& expected) {
  int64_t wrong = 0;
  for (size_t i = 0; i < expected.size(); ++i) wrong += compare(found[i], expected[i]).wrong;
  return wrong;
}

std::vector<Tensor> run_on_cpu(const TestCase& test_case) {
  Predictor predictor(make_model({.graph = test_case.graph}), {.precision = "int8", .threads = 1});
  std::vector<Tensor> outputs(test_case.graph.outputs.size());
  predictor.run_into(test_case.inputs, outputs);
  return outputs;
}

Var byte_input(CaseBuilder& m, const Shape& shape) { return m.input(shape, kBytes); }

Var byte_conv(CaseBuilder& m, Var x, int64_t outputs, const Window& window, int64_t groups) {
  const int64_t inputs = x.size(1) / groups;
  const Var filter = m.constant(conformance::filter_shape(outputs, inputs, window), kBytes);
  const MaybeIntegerMath math = product_math(m, outputs, inputs * window.kernel.elements());
  return m.add(op::Conv{window, groups, {}, math}, {x, filter, some_biases(m, outputs)});
}

Var byte_conv_transpose(CaseBuilder& m, Var x, int64_t outputs, const Window& window) {
  const Var filter = m.constant(conformance::filter_shape(x.size(1), outputs, window), kBytes);
  const MaybeIntegerMath math = product_math(m, outputs, 2 * x.size(1));
  return m.add(op::ConvTranspose{window, 1, {}, {}, math}, {x, filter, some_biases(m, outputs)});
}

Var byte_dense(CaseBuilder& m, Var x, int64_t outputs) {
  const Var matrix = m.constant({x.size(-1), outputs}, kBytes);
  const MaybeIntegerMath math = product_math(m, outputs, x.size(-1));
  return m.add(op::MatMul{{}, math}, {x, matrix, some_biases(m, outputs)});
}

Var byte_combine(CaseBuilder& m, Var a, Var b, op::QuantizedBinary::Kind kind) {
  const auto weight = [&] { return static_cast<int16_t>(m.integer(8000, 16000)); };
  op::QuantizedBinary binary{
      kind, {some_zero(m), some_zero(m)}, {}, FixedPointMultiplier::of(0.02), {some_zero(m)}};
  if (kind == op::QuantizedBinary::Kind::kAdd) {
    binary.weights = {weight(), weight()};
    binary.scale = FixedPointMultiplier::of(0x1p-14);
  }
  return m.add(binary, {a, b});
}

Var byte_lookup(CaseBuilder& m, Var x) {
  return m.add(op::LookupTable{}, {x, m.constant({op::LookupTable::kEntries}, kBytes)});
}

Var byte_mean(CaseBuilder& m, Var x) {
  const auto math =
      std::make_shared<IntegerMath>(IntegerMath{.zero = some_zero(m), .factors = {2}});
  return m.add(op::Reduce{.kind = op::Reduce::Kind::kMean, .integers = math},
               {x, m.builder().integers({2, 3})});
}

}  // namespace skiff::fpga

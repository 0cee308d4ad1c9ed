#include "tools/conformance/suite.h"

#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "ir/text.h"
#include "passes/optimize.h"
#include "reference/compare.h"
#include "reference/evaluate.h"
#include "runtime/model_state.h"
#include "skiff/predictor.h"

namespace skiff::conformance {
namespace {

/// A tensor that is aligned only to its element size, between bytes that read as NaN.
class Guarded {
 public:
  /// With no `margin` the block ends with the tensor, where a sanitiser sees any read past it.
  Guarded(const Type& type, size_t margin)
      : front_(margin + size_of(type.dtype)), block_(front_ + type.bytes() + margin, kPoison) {
    tensor_ = Tensor::view(type.dtype, type.shape, block_.data() + front_);
  }

  const Tensor& tensor() const { return tensor_; }
  void fill(const Tensor& source) {
    if (source.elements() > 0) std::memcpy(tensor_.data(), source.data(), source.bytes());
  }
  bool margins_are_intact() const {
    const auto intact = [](std::byte byte) { return byte == kPoison; };
    const std::span all(block_);
    const std::span before = all.first(front_);
    const std::span after = all.subspan(front_ + tensor_.bytes());
    return std::all_of(before.begin(), before.end(), intact) &&
           std::all_of(after.begin(), after.end(), intact);
  }

 private:
  static constexpr std::byte kPoison{0xff};
  size_t front_;
  std::vector<std::byte> block_;
  Tensor tensor_;
};

std::vector<Tensor> run_guarded(Predictor& predictor, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& expected, size_t input_margin) {
  std::vector<Guarded> blocks;
  blocks.reserve(inputs.size() + expected.size());
  std::vector<Tensor> placed;
  for (const Tensor& input : inputs) {
    blocks.emplace_back(Type::of(input), input_margin).fill(input);
    placed.push_back(blocks.back().tensor());
  }
  std::vector<Tensor> outputs;
  for (const Tensor& like : expected) {
    outputs.push_back(blocks.emplace_back(Type::of(like), 256).tensor());
  }
  predictor.run_into(placed, outputs);
  for (const Guarded& block : blocks) {
    require(block.margins_are_intact(), "memory next to an input or output was written");
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(compare(placed[i], inputs[i]).wrong == 0, "input {} was changed", i);
  }
  for (Tensor& output : outputs) output = output.clone();
  return outputs;
}

/// fp16 has steps of 1e-3, and a device may round towards zero. Sums are in float, but their terms
/// may have been stored or multiplied in fp16, and Winograd's transforms amplify rounding tenfold.
/// The CPU has 16 bits only in GEMMs. Its fp16 also rounds each of a run's 64 sums, by 2^-11 at
/// most. bf16 rounds both operands by up to 2^-8, and a case has up to four GEMMs in a row.
Tolerance tolerance_for(const Tensor& expected, Accuracy accuracy, const Predictor& predictor) {
  const std::string precision = predictor.precision();
  if (accuracy == Accuracy::kExact) return {};
  if (accuracy == Accuracy::kPointwise) {
    const bool half = precision == "fp16" && predictor.device() != "cpu";
    return half ? Tolerance{3e-3, 2e-4} : Tolerance{2e-5, 2e-6};
  }
  // Terms are near 1, so a tensor of a few small sums says nothing of their rounding.
  const double scale = std::max(largest_magnitude(expected), 0.25);
  return {.absolute = (precision == "bf16"   ? 8 * 0x1p-8
                       : precision == "fp16" ? 1e-2
                                             : 1e-4) *
                      scale};
}

void expect_close(const Tensor& found, const Tensor& expected, const Tolerance& tolerance,
                  std::string_view what) {
  require(Type::of(found) == Type::of(expected), "{} is {}, expected {}", what, Type::of(found),
          Type::of(expected));
  const Difference difference = compare(found, expected, tolerance);
  if (difference.wrong == 0) return;
  Shape index = expected.shape();
  int64_t rest = difference.first_wrong;
  for (int axis = index.rank() - 1; axis >= 0; --axis) {
    index[axis] = rest % expected.shape()[axis];
    rest /= expected.shape()[axis];
  }
  fail("{}: {} of {} elements are wrong, by up to {:.3g}; the first is {}: {:.9g}, expected {:.9g}",
       what, difference.wrong, expected.elements(), difference.error, index,
       to_doubles(found)[difference.first_wrong], to_doubles(expected)[difference.first_wrong]);
}

void check_results(Predictor& predictor, const TestCase& test_case) {
  const auto run_and_compare = [&](const std::vector<Tensor>& inputs, size_t margin,
                                   std::string_view run) {
    const std::vector<Tensor> expected = reference::evaluate(test_case.graph, inputs);
    std::vector<Tensor> found = run_guarded(predictor, inputs, expected, margin);
    for (size_t i = 0; i < found.size(); ++i) {
      expect_close(found[i], expected[i], tolerance_for(expected[i], test_case.accuracy, predictor),
                   skiff::format("output {} of the {} run", i, run));
    }
    return found;
  };
  const std::vector<Tensor> first = run_and_compare(test_case.inputs, 256, "first");
  const size_t early_warnings = predictor.warnings().size();
  run_and_compare(test_case.other_inputs, 0, "second");
  const std::vector<Tensor> again = run_guarded(predictor, test_case.inputs, first, 256);

  const std::vector<std::string> warnings = predictor.warnings();
  require(warnings.empty() || test_case.overflows_half, "unexpected warning: {}",
          join(warnings, "; "));
  if (warnings.size() > early_warnings) return;  // a layer has since moved to fp32
  for (size_t i = 0; i < first.size(); ++i) {
    expect_close(again[i], first[i], {}, skiff::format("output {} of the repeated first run", i));
  }
}

PlanReport inspect(Predictor& predictor, const TestCase& test_case) {
  NamedTensors inputs;
  for (const Tensor& input : test_case.inputs) {
    inputs.push_back({predictor.inputs()[inputs.size()].name, input});
  }
  return predictor.inspect(inputs);
}

void expect_precision(Predictor& predictor, const TestCase& test_case,
                      const std::string& precision) {
  const auto has_it = [&](const NodeReport& node) {
    return node.precision == precision && node.macs > 0;
  };
  require(std::ranges::any_of(inspect(predictor, test_case).nodes, has_it),
          "no Conv or MatMul ran in {}", precision);
}

/// The first node that does not run on the predictor's device, and why; empty if all do.
std::string find_fallback(Predictor& predictor, const TestCase& test_case) {
  for (const NodeReport& node : inspect(predictor, test_case).nodes) {
    if (node.device != predictor.device()) {
      return skiff::format("{} '{}' ran on {}: {}", node.op, node.name, node.device, node.reason);
    }
  }
  return {};
}

/// Only `strict` keeps a tiny case on a GPU, where it is not worth its transfers.
Predictor predictor_for(const TestCase& test_case, const Target& target, bool must_stay) {
  Options options = target.options;
  if (test_case.max_image_size > 0) options.opencl.max_image_size = test_case.max_image_size;
  if (test_case.max_work_group_size > 0) {
    options.opencl.max_work_group_size = test_case.max_work_group_size;
  }
  if (test_case.in_integers && has_integers(test_case.graph)) {
    options.precision = "int8";
  }
  const Model model = make_model({.graph = test_case.graph},
                                 test_case.skips_passes ? Progress::kLowered : Progress::kImported);
  options.strict = true;
  Predictor strict(model, options);
  if (must_stay) return strict;
  try {
    find_fallback(strict, test_case);
  } catch (const Unsupported&) {
    options.strict = false;
  }
  return Predictor(model, options);
}

std::string describe_inputs(const std::vector<Tensor>& inputs) {
  std::vector<std::string> shapes;
  for (const Tensor& input : inputs) shapes.push_back(to_string(input.shape()));
  return join(shapes, " ");
}

}  // namespace

std::vector<Family> families() {
  std::vector<Family> all;
  for (const std::span table :
       {spatial_families(), arithmetic_families(), movement_families(), network_families(),
        attention_families(), integer_families(), random_families(), half_families(),
        packed_families(), nan_families(), named_families(), transformer_families()}) {
    all.insert(all.end(), table.begin(), table.end());
  }
  return all;
}

Outcome run(const Family& family, uint64_t seed, Size size, const Target& target) {
  const bool must_stay = (family.native & (target.is_cpu() ? kOnCpu : kOnOpenCl)) != 0;
  TestCase test_case;
  try {
    CaseBuilder case_builder(family.name, seed, size,
                             target.options.precision == "fp16" && !target.is_cpu());
    test_case = case_builder.finish(family.make(case_builder));
    test_case.in_integers = family.is_int8();
    Predictor predictor = predictor_for(test_case, target, must_stay);
    check_results(predictor, test_case);
    if (family.is_half()) expect_precision(predictor, test_case, target.options.precision);
    const std::string fallback = find_fallback(predictor, test_case);
    require(fallback.empty() || !must_stay, "{}", fallback);
    return {.fell_back = !fallback.empty()};
  } catch (const Error& error) {
    return {.failure =
                skiff::format("{} with seed {} on {}: {}\ninputs {}, then {}\n{}", family.name,
                              seed, target.name, error.what(), describe_inputs(test_case.inputs),
                              describe_inputs(test_case.other_inputs), test_case.graph)};
  }
}

}  // namespace skiff::conformance

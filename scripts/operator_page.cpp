// Writes docs/operators.md. The lists come from the importers' own tables. The table of devices
// comes from asking each back end about a sample of each operator, so it needs an OpenCL driver.
#include <cstdio>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "cpu/cpu_backend.h"
#include "formats/onnx/import.h"
#include "formats/paddle/import.h"
#include "formats/tflite/import.h"
#include "gpu/opencl/opencl_backend.h"
#include "passes/optimize.h"
#include "passes/specialize.h"
#include "runtime/lowered_model.h"

namespace skiff {
namespace {

using Kind = op::Reduce::Kind;
using Mode = op::Resize::Mode;
constexpr DType kInt64 = DType::kInt64;

/// A builder with shorthands for operands.
struct Sketch : Builder {
  Var in(const Shape& shape, DType dtype = DType::kFloat32) { return input({dtype, shape}); }
  Var weights(const Shape& shape) { return constant(Tensor::zeros(DType::kFloat32, shape)); }
  Var image(DType dtype = DType::kFloat32) { return in({1, 8, 6, 6}, dtype); }
  Var volume() { return in({1, 8, 6, 6, 6}); }

  Var resize(Mode mode) { return add(op::Resize{.mode = mode}, {image(), integers({1, 8, 9, 9})}); }
  Var pad(op::Pad::Mode mode) {
    return add(op::Pad{mode}, {image(), integers({0, 0, 1, 1, 0, 0, 1, 1})});
  }
  Var gather(op::Indexing indexing) {
    return add(op::Gather{indexing}, {in({4, 4}), in({2, 2}, kInt64)});
  }
  Var recurrent(op::Rnn::Cell cell, int64_t gates) {
    const Shape matrix = {1, 4 * gates, 4};
    return add(op::Rnn{cell}, {in({5, 1, 4}), weights(matrix), weights(matrix)});
  }
};

struct Sample {
  const char* op;
  const char* form;
  Var (*make)(Sketch&);
};

// clang-format off
constexpr Sample kSamples[] = {
    {"Conv", "1-D and 2-D", [](Sketch& s) {
       return s.add(op::Conv{Window::of({3, 3})}, {s.image(), s.weights({8, 8, 3, 3})}); }},
    {"Conv", "grouped, depthwise", [](Sketch& s) {
       return s.add(op::Conv{Window::of({3, 3}), 8}, {s.image(), s.weights({8, 1, 3, 3})}); }},
    {"Conv", "weights computed in the model", [](Sketch& s) {
       return s.add(op::Conv{Window::of({3, 3})}, {s.image(), s.in({8, 8, 3, 3})}); }},
    {"Conv", "3-D", [](Sketch& s) {
       return s.add(op::Conv{Window::of({3, 3, 3})}, {s.volume(), s.weights({8, 8, 3, 3, 3})}); }},
    {"ConvTranspose", "1-D and 2-D", [](Sketch& s) {
       return s.add(op::ConvTranspose{Window::of({2, 2})},
                    {s.image(), s.weights({8, 8, 2, 2})}); }},
    {"MatMul", "by weights", [](Sketch& s) {
       return s.add(op::MatMul{}, {s.in({4, 8}), s.weights({8, 8})}); }},
    {"MatMul", "batched", [](Sketch& s) { return s.add(op::MatMul{}, {s.image(), s.image()}); }},
    {"Pool", "1-D and 2-D", [](Sketch& s) {
       return s.add(op::Pool{.window = Window::of({2, 2})}, {s.image()}); }},
    {"Pool", "adaptive", [](Sketch& s) {
       return s.add(op::Pool{.window = Window::of({4, 4}), .adaptive = true}, {s.image()}); }},
    {"Pool", "with indices", [](Sketch& s) {
       return s.add_multi(op::Pool{.window = Window::of({2, 2}), .indices = true},
                          Vars{s.image()})[1]; }},
    {"Pool", "3-D", [](Sketch& s) {
       return s.add(op::Pool{.window = Window::of({2, 2, 2})}, {s.volume()}); }},
    {"Resize", "nearest", [](Sketch& s) { return s.resize(Mode::kNearest); }},
    {"Resize", "linear", [](Sketch& s) { return s.resize(Mode::kLinear); }},
    {"Resize", "cubic", [](Sketch& s) { return s.resize(Mode::kCubic); }},
    {"GridSample", "2-D", [](Sketch& s) {
       return s.add(op::GridSample{}, {s.image(), s.in({1, 4, 4, 2})}); }},
    {"Reduce", "sum, mean and extremes; global pooling", [](Sketch& s) {
       return reduce(Kind::kMean, s.image(), {2, 3}, true); }},
    {"Reduce", "argmax, argmin", [](Sketch& s) {
       return reduce(Kind::kArgMax, s.image(), {1}, true); }},
    {"Cumulative", "running sum or product", [](Sketch& s) {
       return s.add(op::Cumulative{}, {s.image(), s.integers({1})}); }},
    {"Softmax", "", [](Sketch& s) { return s.add(op::Softmax{}, {s.image()}); }},
    {"Norm", "layer, instance, group, RMS", [](Sketch& s) {
       return s.add(op::Norm{}, {s.image()}); }},
    {"Map", "activations and float arithmetic", [](Sketch& s) { return s.image() * s.image(); }},
    {"Map", "integer arithmetic", [](Sketch& s) { return s.image(kInt64) + s.image(kInt64); }},
    {"Map", "comparisons", [](Sketch& s) { return less(s.image(), s.image()); }},
    {"Map", "casts", [](Sketch& s) { return cast(s.image(DType::kUInt8), DType::kFloat32); }},
    {"Map", "float64", [](Sketch& s) { return s.image(DType::kFloat64) * 2; }},
    {"Quantize", "", [](Sketch& s) { return s.add(op::Quantize{}, {s.image(), s.scalar(2)}); }},
    {"Dequantize", "", [](Sketch& s) {
       return s.add(op::Dequantize{}, {s.image(DType::kInt8), s.scalar(2)}); }},
    {"Reshape", "squeeze, flatten", [](Sketch& s) { return reshape(s.image(), {-1}); }},
    {"Transpose", "", [](Sketch& s) { return transpose(s.image(), {0, 2, 3, 1}); }},
    {"Slice", "split", [](Sketch& s) { return slice(s.image(), {1}, {4}, {1}); }},
    {"Concat", "", [](Sketch& s) { return concat({s.image(), s.image()}, 1); }},
    {"Pad", "constant", [](Sketch& s) { return s.pad(op::Pad::Mode::kConstant); }},
    {"Pad", "reflect", [](Sketch& s) { return s.pad(op::Pad::Mode::kReflect); }},
    {"Expand", "tile", [](Sketch& s) { return expand(s.image(), {2, 8, 6, 6}); }},
    {"Gather", "slices; embedding", [](Sketch& s) { return s.gather(op::Indexing::kSlices); }},
    {"Gather", "elements", [](Sketch& s) { return s.gather(op::Indexing::kElements); }},
    {"Gather", "points", [](Sketch& s) { return s.gather(op::Indexing::kPoints); }},
    {"Scatter", "", [](Sketch& s) {
       return s.add(op::Scatter{}, {s.image(), s.image(kInt64), s.image()}); }},
    {"TopK", "sort", [](Sketch& s) { return s.add(op::TopK{}, {s.image(), s.integers({2})}); }},
    {"Attention", "other devices run its parts", [](Sketch& s) {
       return s.add(op::Attention{.after = 0}, {s.image(), s.image(), s.image()}); }},
    {"RoiAlign", "", [](Sketch& s) {
       return s.add(op::RoiAlign{}, {s.image(), s.in({2, 4}), s.in({2}, kInt64)}); }},
    {"Rnn", "LSTM", [](Sketch& s) { return s.recurrent(op::Rnn::Cell::kLstm, 4); }},
    {"Rnn", "GRU", [](Sketch& s) { return s.recurrent(op::Rnn::Cell::kGru, 3); }},
};
// clang-format on

Graph specialized_graph(const Sample& sample, const Backend& backend) {
  Sketch sketch;
  const Graph graph =
      lowered(optimize(sketch.finish({sample.make(sketch)})), backend.lowering_options().quantized);
  std::vector<Value> inputs;
  inputs.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) inputs.push_back(graph.values[input]);
  return specialize(graph, inputs);
}

const char* verdict(const Backend& backend, const Sample& sample) {
  const Graph graph = specialized_graph(sample, backend);
  for (const Node& node : graph.nodes) {
    if (!backend.supports(graph, node)) return "no";
  }
  return "yes";
}

std::string device_rows() {
  const Options options{.threads = 1, .cache_dir = "off"};
  WeightCache weights;
  const Cancellation cancelled;
  const BackendContext context{options, weights, cancelled};
  const std::unique_ptr<Backend> on_cpu = cpu::make_backend(context);
  const std::unique_ptr<Backend> on_opencl = gpu::opencl::make_backend(context);

  std::string rows;
  for (const Sample& sample : kSamples) {
    rows += skiff::format("| {} | {} | {} | {} |\n", sample.op, sample.form,
                          verdict(*on_cpu, sample), verdict(*on_opencl, sample));
  }
  return rows;
}

/// A line for each initial, so that a new operator changes one line.
std::string name_list(const std::vector<std::string>& names) {
  std::string list = skiff::format("{} operators:\n", names.size());
  char initial = 0;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    list += skiff::format("{}`{}`", name[0] == initial ? ", " : "\n- ", name);
    initial = name[0];
  }
  return list;
}

constexpr const char* kPage = R"(# Operators

<!-- Written by scripts/operator_page.cpp: cmake --build --preset test --target operator_page -->

Every operator listed under [ONNX](#onnx), [TFLite](#tflite) and [Paddle](#paddle) loads and runs with any `device`. A
model that needs others is refused with all their names.

## By device

Importers lower those operators to the few below. A node that the chosen device lacks goes to the CPU,
and one that the CPU's fast kernels lack goes to the slow reference kernels, which have them all.
`strict` makes an error of that. Each row is the back ends' answer for a typical node, in float32 unless
it says otherwise; `skiff inspect MODEL --device NAME` gives the answer, and the reason, for your own.
[The int8 page](int8.md) says which of them compute in integers in a quantised model.

| Operator | Form | `cpu` | `opencl` |
|---|---|---|---|
{}
ShapeOf and Range are worked out while planning. NonZero and Nms, whose sizes depend on the data, run on
the host. If and Loop are steered from the host, and the nodes inside them are placed like any others.
PackedMatMul and PackedGather are the CPU's, for [weights that stay small](weights.md). Other devices get a
MatMul, a Conv or a Gather in their place.

## ONNX

[The ONNX page](onnx.md) gives the opsets, types and limits. {}

## TFLite

[The TFLite page](tflite.md) gives the types and limits. {}

## Paddle

[The Paddle page](paddle.md) gives the encodings and limits. {}
)";

}  // namespace
}  // namespace skiff

int main(int argc, char** argv) {
  using namespace skiff;
  try {
    require(argc == 2, "usage: write_operator_page FILE");
    write_file(argv[1],
               as_bytes(skiff::format(kPage, device_rows(), name_list(onnx::operator_names()),
                                      name_list(tflite::operator_names()),
                                      name_list(paddle::operator_names()))));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

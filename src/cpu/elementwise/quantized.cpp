// Element-wise nodes on int8, and the conversions from and to floats.
#include "base/convert.h"
#include "cpu/elementwise/map.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// For a node with one operand that matters. Calls body(task, input, its row stride, patch).
template <class From, class To, class Body>
void add_conversion(Planner& planner, const Node& node, const char* kernel,
                    int64_t cycles_per_vector, bool dense, Body body) {
  const Elementwise layout(planner, node.output(), std::span(node.inputs).first(1), dense);
  const Grid input = layout.operands[0].column_stride == 0
                         ? planner.read(node.inputs[0], layout.folding)
                         : layout.operands[0];
  const int64_t vectors = layout.folding.shape.elements() / planner.int8_kernels().lanes;
  layout.add_step<int8_t>(planner, kernel, vectors * cycles_per_vector,
                          [=, out = layout.out](const Task& task, const Area& area) {
                            body(task, input.at<From>(task, area), input.row_stride,
                                 patch_of<To>(task, out, area));
                          });
}

DType quantized_type(const Graph& graph, const Node& node) {
  return graph.dtype(node.is<op::Quantize>() ? node.output() : node.inputs[0]);
}

}  // namespace

BinaryParams binary_params(const op::QuantizedBinary& binary) {
  return {binary.kind == op::QuantizedBinary::Kind::kMul,
          {binary.zeros[0], binary.zeros[1]},
          {binary.weights[0], binary.weights[1]},
          RequantScale::of(binary.scale),
          binary.bounds};
}

QuantizeParams quantize_params(const Graph& graph, const Node& node) {
  const bool is_unsigned = quantized_type(graph, node) == DType::kUInt8;
  const auto to_int8 = [&](int64_t value) {
    return static_cast<int8_t>(std::clamp<int64_t>(value - (is_unsigned ? 128 : 0), -128, 127));
  };
  QuantizeParams how{
      .scale = *static_cast<const float*>(graph.constant(node.inputs[1]).data()),
      .bounds = {to_int8(node.has(2) ? to_integers(graph.constant(node.inputs[2]))[0] : 0)},
      .is_unsigned = is_unsigned};
  if (const auto* quantize = node.as<op::Quantize>()) {
    how.bounds.min = to_int8(quantize->min);
    how.bounds.max = to_int8(quantize->max);
    how.ties_away = quantize->ties_away;
  }
  return how;
}

const char* refuses_quantization(const Graph& graph, const Node& node) {
  const DType quantized = quantized_type(graph, node);
  const DType floats = graph.dtype(node.is<op::Quantize>() ? node.inputs[0] : node.output());
  if ((quantized != DType::kInt8 && quantized != DType::kUInt8) || floats != DType::kFloat32 ||
      graph.dtype(node.inputs[1]) != DType::kFloat32 ||
      (node.has(2) && graph.dtype(node.inputs[2]) != quantized)) {
    return "the CPU kernel converts only between float32 and bytes";
  }
  const auto is_single = [&](ValueId id) {
    return graph.is_constant(id) && graph.shape(id).elements() == 1;
  };
  const bool single = is_single(node.inputs[1]) && (!node.has(2) || is_single(node.inputs[2]));
  return single ? nullptr : "the CPU kernel takes one constant scale and zero point";
}

void plan_int8_binary(Planner& planner, const Node& node) {
  const Elementwise layout(planner, node.output(), node.inputs);
  const BinaryParams how = binary_params(*node.as<op::QuantizedBinary>());
  const auto binary = planner.int8_kernels().elementwise.binary;
  const auto body = [=](const Task& task, const Area& area) {
    const auto source = [&](const Grid& grid) {
      return Int8Source{grid.at<int8_t>(task, area), grid.row_stride, grid.column_stride};
    };
    binary(how, source(layout.operands[0]), source(layout.operands[1]),
           patch_of<int8_t>(task, layout.out, area));
  };
  const int64_t vectors = layout.folding.shape.elements() / planner.int8_kernels().lanes;
  layout.add_step<int8_t>(planner, how.multiplies ? "multiply" : "add", 4 * vectors, body);
}

void plan_int8_lut(Planner& planner, const Node& node) {
  const Address table = planner.read_dense(node.inputs[1]);
  const auto lut = planner.int8_kernels().elementwise.lut;
  const auto body = [=](const Task& task, auto... rows) { lut(task.at<int8_t>(table), rows...); };
  add_conversion<int8_t, int8_t>(planner, node, "lookup", 2, false, body);
}

/// A change of layout costs least on the quantised values, so the result lies as the floats do.
void plan_quantize(Planner& planner, const Node& node) {
  const QuantizeParams how = quantize_params(planner.graph, node);
  const auto quantize = planner.int8_kernels().elementwise.quantize;
  const auto body = [=](const Task& /*task*/, auto... rows) { quantize(how, rows...); };
  add_conversion<float, int8_t>(planner, node, "quantize", 6, false, body);
}

/// For the same reason, the quantised values of an output are put in the caller's order first.
void plan_dequantize(Planner& planner, const Node& node) {
  const bool is_output = planner.uses.last[node.output()] >= std::ssize(planner.graph.nodes);
  const QuantizeParams how = quantize_params(planner.graph, node);
  const auto dequantize = planner.int8_kernels().elementwise.dequantize;
  const auto body = [=](const Task& /*task*/, auto... rows) { dequantize(how, rows...); };
  add_conversion<int8_t, float>(planner, node, "dequantize", 3, is_output, body);
}

}  // namespace skiff::cpu

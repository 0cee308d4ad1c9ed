// Element-wise nodes on int8, and the conversions from and to floats.
#include "base/convert.h"
#include "cpu/ops/bytes.h"
#include "cpu/ops/map.h"
#include "cpu/ops/ops.h"

namespace skiff::cpu {
namespace {

/// Adds a step that calls body(task, area) for all of the result.
template <class Body>
void add_byte_map(Planner& planner, const char* kernel, const Elementwise& layout,
                  int64_t cycles_per_vector, const Body& body) {
  const int64_t vectors = layout.folding.shape.elements() / planner.integer_kernels().lanes;
  const Tiling tiling = layout.tiling(planner, vectors * cycles_per_vector);
  add_int8_step(planner, kernel, tiling.tasks(),
                [=](const Task& task) { body(task, tiling.area(task.index)); });
}

/// The layout of a node with one operand that matters, whose columns then lie side by side.
Elementwise unary_layout(Planner& planner, const Node& node, bool dense = false) {
  Elementwise layout(planner, node.output(), std::span(node.inputs).first(1), dense);
  if (layout.operands[0].column_stride == 0) {
    layout.operands[0] = planner.read(node.inputs[0], layout.folding);
  }
  return layout;
}

DType quantized_type(const Graph& graph, const Node& node) {
  return graph.dtype(node.is<op::Quantize>() ? node.output() : node.inputs[0]);
}

}  // namespace

Combination combination_of(const op::QuantizedBinary& combine) {
  return {combine.kind == op::QuantizedBinary::Kind::kMul,
          {combine.zeros[0], combine.zeros[1]},
          {combine.weights[0], combine.weights[1]},
          Factor::of(combine.scale),
          combine.bounds};
}

Quantization quantization_of(const Graph& graph, const Node& node) {
  const bool is_unsigned = quantized_type(graph, node) == DType::kUInt8;
  const auto level = [&](int64_t value) {
    return static_cast<int8_t>(std::clamp<int64_t>(value - (is_unsigned ? 128 : 0), -128, 127));
  };
  Quantization how{
      .step = *static_cast<const float*>(graph.constant(node.inputs[1]).data()),
      .bounds = {level(node.has(2) ? to_integers(graph.constant(node.inputs[2]))[0] : 0)},
      .is_unsigned = is_unsigned};
  if (const auto* quantize = node.as<op::Quantize>()) {
    how.bounds.min = level(quantize->min);
    how.bounds.max = level(quantize->max);
    how.ties_away = quantize->ties_away;
  }
  return how;
}

const char* refuses_quantization(const Graph& graph, const Node& node) {
  const DType bytes = quantized_type(graph, node);
  const DType floats = graph.dtype(node.is<op::Quantize>() ? node.inputs[0] : node.output());
  if ((bytes != DType::kInt8 && bytes != DType::kUInt8) || floats != DType::kFloat32 ||
      graph.dtype(node.inputs[1]) != DType::kFloat32 ||
      (node.has(2) && graph.dtype(node.inputs[2]) != bytes)) {
    return "the CPU kernel converts only between float32 and bytes";
  }
  const auto is_single = [&](ValueId id) {
    return graph.is_constant(id) && graph.shape(id).elements() == 1;
  };
  const bool single = is_single(node.inputs[1]) && (!node.has(2) || is_single(node.inputs[2]));
  return single ? nullptr : "the CPU kernel takes one constant scale and zero point";
}

void plan_combine(Planner& planner, const Node& node) {
  const Elementwise layout(planner, node.output(), node.inputs);
  const Combination how = combination_of(*node.as<op::QuantizedBinary>());
  const auto combine = planner.integer_kernels().bytes.combine;
  add_byte_map(
      planner, how.multiplies ? "multiply" : "add", layout, 4,
      [=](const Task& task, const Area& area) {
        const auto source = [&](const Grid& grid) {
          return ByteSource{grid.at<int8_t>(task, area), grid.row_stride, grid.column_stride};
        };
        combine(how, source(layout.operands[0]), source(layout.operands[1]),
                byte_patch(task, layout.out, area));
      });
}

void plan_lookup(Planner& planner, const Node& node) {
  const Address table = planner.read_dense(node.inputs[1]);
  const Elementwise layout = unary_layout(planner, node);
  const auto lookup = planner.integer_kernels().bytes.lookup;
  add_byte_map(planner, "lookup", layout, 2, [=](const Task& task, const Area& area) {
    const Grid& input = layout.operands[0];
    lookup(task.at<int8_t>(table), input.at<int8_t>(task, area), input.row_stride,
           byte_patch(task, layout.out, area));
  });
}

/// A change of layout costs least on the bytes, so the result lies as the floats do.
void plan_quantize(Planner& planner, const Node& node) {
  const Elementwise layout = unary_layout(planner, node);
  const Quantization how = quantization_of(planner.graph, node);
  const auto quantize = planner.integer_kernels().bytes.quantize;
  add_byte_map(planner, "quantize", layout, 6, [=](const Task& task, const Area& area) {
    const Grid& input = layout.operands[0];
    quantize(how, input.at(task, area), input.row_stride, byte_patch(task, layout.out, area));
  });
}

/// For the same reason, the bytes of an output are put in the caller's order first.
void plan_dequantize(Planner& planner, const Node& node) {
  const bool is_output = planner.uses.last[node.output()] >= std::ssize(planner.graph.nodes);
  const Elementwise layout = unary_layout(planner, node, is_output);
  const Quantization how = quantization_of(planner.graph, node);
  const auto dequantize = planner.integer_kernels().bytes.dequantize;
  add_byte_map(planner, "dequantize", layout, 3, [=](const Task& task, const Area& area) {
    const Grid& input = layout.operands[0];
    dequantize(
        how, input.at<int8_t>(task, area), input.row_stride,
        {layout.out.at(task, area), layout.out.row_stride, area.rows.count, area.columns.count});
  });
}

}  // namespace skiff::cpu

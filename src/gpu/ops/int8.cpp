// The element-wise operators on int8.
#include "gpu/ops/int8.h"

namespace skiff::gpu {
namespace {

/// The result of an element-wise node, and its operands as that sees them.
class SameElements {
 public:
  SameElements(GpuLowering& lowering, const Node& node) : lowering_(lowering), node_(node) {
    const Shape& shape = lowering.graph.shape(node.output());
    const bool for_channels =
        shape.rank() == 4 && lowering.wanted_lanes(node.output()) == kChannelAxis;
    const int lanes =
        for_channels ? kChannelAxis : lowering.view(node.inputs[0]).broadcast(shape).lane_axis();
    axes_ = Axes::of_elements(shape.rank(), lanes);
    output = access(lowering.place(node.output(), {lanes}), axes_);
  }

  Accessor operand(size_t slot) const {
    const Shape& shape = lowering_.graph.shape(node_.output());
    return access(lowering_.view(node_.inputs[slot]).broadcast(shape), axes_);
  }

  Accessor output;

 private:
  GpuLowering& lowering_;
  const Node& node_;
  Axes axes_;
};

/// Terms in float32.
class FloatTerms {
 public:
  uint8_t operator()(Fn fn, std::initializer_list<uint8_t> args) { return expr.apply(fn, args); }
  uint8_t number(double value) { return expr.constant(value, DType::kFloat32); }
  uint8_t cast(uint8_t term, DType dtype) { return expr.add({Fn::kCast, dtype, {term}}); }

  Expr expr;
};

uint8_t quantized_term(FloatTerms& f, const op::Quantize& quantize, uint8_t x, uint8_t scale,
                       uint8_t zero) {
  const uint8_t quotient = f(Fn::kDiv, {x, scale});
  uint8_t steps = f(Fn::kRound, {quotient});
  if (quantize.ties_away) {
    const uint8_t half = f.number(0.5);
    const uint8_t is_tie = f(Fn::kEqual, {f(Fn::kAbs, {f(Fn::kSub, {quotient, steps})}), half});
    const uint8_t away = f(Fn::kAdd, {quotient, f(Fn::kMul, {f(Fn::kSign, {quotient}), half})});
    steps = f(Fn::kSelect, {is_tie, away, steps});
  }
  const uint8_t level = f(Fn::kAdd, {steps, zero});
  const uint8_t least = f.number(static_cast<double>(quantize.min));
  const uint8_t most = f.number(static_cast<double>(quantize.max));
  // A NaN fails the comparison, and so gets the lowest level.
  const uint8_t raised = f(Fn::kSelect, {f(Fn::kLess, {least, level}), level, least});
  return f.cast(f(Fn::kMin, {raised, most}), quantize.dtype);
}

}  // namespace

void describe_bounds(KernelSource& source, const QuantizedBounds& bounds) {
  source.count("OUT_ZERO", bounds.zero);
  source.count("OUT_MIN", bounds.min);
  source.count("OUT_MAX", bounds.max);
}

void add_int8_items(GpuLowering& lowering, const Node& node, std::string_view file,
                    std::function<void(KernelSource&)> describe) {
  const GpuTarget& target = lowering.target;
  const auto launch = [&target, file, describe = std::move(describe)](const Variant& variant) {
    KernelSource source(target, variant, {"integers", file});
    describe(source);
    return source.over_output();
  };
  const auto candidates = [&target](int64_t limit) { return group_sizes(target.device, limit); };
  lowering.add(node, {.kernel = std::string(file), .candidates = candidates, .launch = launch});
}

std::string_view refuse_quantization(const Graph& graph, const Node& node) {
  const bool quantizes = node.is<op::Quantize>();
  const DType levels = graph.dtype(quantizes ? node.output() : node.inputs[0]);
  const DType values = graph.dtype(quantizes ? node.inputs[0] : node.output());
  return (levels == DType::kInt8 || levels == DType::kUInt8) && values == DType::kFloat32 &&
                 graph.dtype(node.inputs[1]) == DType::kFloat32
             ? ""
             : "{} quantises only float32, to bytes";
}

void lower_quantization(GpuLowering& lowering, const Node& node) {
  const SameElements elements(lowering, node);
  // The scale and the zero point stay operands, so that layers share their programs.
  BoundExpr map;
  FloatTerms f;
  const auto operand = [&](size_t slot) {
    if (!node.has(slot)) return f.number(0);
    map.operands.push_back(elements.operand(slot));
    return f.cast(f.expr.input(slot, lowering.graph.dtype(node.inputs[slot])), DType::kFloat32);
  };
  const uint8_t x = operand(0);
  const uint8_t scale = operand(1);
  const uint8_t zero = operand(2);
  const auto* quantize = node.as<op::Quantize>();
  f.expr.finish(quantize != nullptr ? quantized_term(f, *quantize, x, scale, zero)
                                    : f(Fn::kMul, {f(Fn::kSub, {x, zero}), scale}));
  map.expr = f.expr;
  lowering.add_map(node, map, elements.output);
}

void lower_int8_map(GpuLowering& lowering, const Node& node) {
  const SameElements elements(lowering, node);
  const bool looks_up = node.is<op::LookupTable>();
  const op::QuantizedBinary binary =
      looks_up ? op::QuantizedBinary() : *node.as<op::QuantizedBinary>();
  const Accessor input = elements.operand(0);
  const Accessor second = looks_up ? flattened(lowering.view(node.inputs[1])) : elements.operand(1);
  add_int8_items(lowering, node, "int8_map", [=, output = elements.output](KernelSource& source) {
    source.constant("LOOKS_UP", looks_up);
    source.count("MULTIPLIES", binary.kind == op::QuantizedBinary::Kind::kMul);
    source.count("IN_ZERO", binary.zeros[0]);
    source.count("SECOND_ZERO", binary.zeros[1]);
    source.count("IN_WEIGHT", binary.weights[0]);
    source.count("SECOND_WEIGHT", binary.weights[1]);
    source.count("MULTIPLIER", binary.scale.multiplier);
    source.count("SHIFT", binary.scale.shift);
    describe_bounds(source, binary.bounds);
    source.reads("input", input);
    source.reads("second", second);
    source.writes(output);
  });
}

}  // namespace skiff::gpu

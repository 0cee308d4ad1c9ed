#include "passes/quantization/quantized.h"

#include <cmath>
#include <limits>

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "ir/integer_limits.h"

namespace skiff::passes {
namespace {

/// A window that lies wholly in the padding gives 0, which is no element.
bool may_cover_nothing(const op::Pool& pool) {
  const Window& window = pool.window;
  for (int axis = 0; axis < window.rank() && !pool.adaptive; ++axis) {
    const int64_t overhang =
        pool.rounding == op::Pool::Rounding::kCeil ? window.strides[axis] - 1 : 0;
    const int64_t padding = std::max(window.pads_begin[axis], window.pads_end[axis] + overhang);
    const bool padded = padding > 0 || window.padding != Window::Padding::kExplicit;
    if (padding >= window.kernel[axis] || (padded && window.dilations[axis] > 1)) return true;
  }
  return false;
}

int64_t known_elements(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= std::max<int64_t>(size, 1);
  return count;
}

bool within_limits(const Op& op, const IntegerMath& math, const Vars& in) {
  const Shape x = in[0].type().shape;
  if (std::holds_alternative<op::MatMul>(op)) {
    if (!in[1].constant()) return in[0].size(-1) <= kMaxProductDepth;
    // Fixing the shapes may have made a constant of an operand that had a zero point.
    return math.second_zero == 0 && in[1].rank() == 2 && std::ssize(math.factors) == in[1].size(1);
  }
  if (const auto* pool = std::get_if<op::Pool>(&op)) {
    return known_elements(pool->adaptive ? x.slice(std::min(2, x.rank()), x.rank())
                                         : pool->window.kernel) <= kMaxAveragedCells;
  }
  if (epilogue_of(op) != nullptr) return true;
  const Shape y = in[0].builder().add_multi(with_integers(op, std::nullopt), in)[0].type().shape;
  if (std::holds_alternative<op::Reduce>(op)) {
    return known_elements(x) / known_elements(y) <= kMaxAveragedCells;
  }
  int resized = 0;
  for (int axis = 0; axis < y.rank(); ++axis) resized += y[axis] != kFree && y[axis] != x[axis];
  return resized <= 2;
}

}  // namespace

float Quantization::factor_from(float scale) const {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return std::clamp(scale / params.scale, -kLargest, kLargest);
}

int8_t Quantization::operator()(float value) const {
  if (std::isnan(value)) return min;
  const float scaled = value / params.scale;
  const float whole = ties_away ? std::round(scaled) : std::nearbyint(scaled);
  return static_cast<int8_t>(
      std::fmin(std::fmax(whole + static_cast<float>(params.zero_point), min), max));
}

std::optional<QuantParams> standard_params(const Graph& graph, const Node& node) {
  if (!node.is<op::Quantize>() && !node.is<op::Dequantize>()) return std::nullopt;
  const auto is_scalar = [&](ValueId id, DType dtype) {
    return graph.is_constant(id) && graph.type(id) == Type{dtype, {}};
  };
  const bool quantizes = node.is<op::Quantize>();
  if (graph.dtype(quantizes ? node.inputs[0] : node.output()) != DType::kFloat32 ||
      graph.dtype(quantizes ? node.output() : node.inputs[0]) != DType::kInt8 ||
      !is_scalar(node.inputs[1], DType::kFloat32) || !is_scalar(node.inputs[2], DType::kInt8)) {
    return std::nullopt;
  }
  const QuantParams params{graph.constant(node.inputs[1]).values<float>()[0],
                           graph.constant(node.inputs[2]).values<int8_t>()[0]};
  return std::isnormal(params.scale) && params.scale > 0 ? std::optional(params) : std::nullopt;
}

std::optional<Quantization> standard_quantization(const Graph& graph, const Node& node) {
  const auto* quantize_op = node.as<op::Quantize>();
  const std::optional<QuantParams> params = standard_params(graph, node);
  if (quantize_op == nullptr || !params || quantize_op->min < INT8_MIN ||
      quantize_op->max > INT8_MAX) {
    return std::nullopt;
  }
  return Quantization{*params, static_cast<int8_t>(quantize_op->min),
                      static_cast<int8_t>(quantize_op->max), quantize_op->ties_away};
}

std::optional<QuantizedValue> dequantized_from(const Graph& graph, const Uses& uses, ValueId id) {
  const Node* node = producer_of(graph, uses, id);
  if (node == nullptr || !node->is<op::Dequantize>()) return std::nullopt;
  const std::optional<QuantParams> params = standard_params(graph, *node);
  return params ? std::optional(QuantizedValue{node->inputs[0], *params}) : std::nullopt;
}

Var quantize(Var x, const Quantization& quantization) {
  Builder& b = x.builder();
  return b.add(
      op::Quantize{DType::kInt8, quantization.min, quantization.max, quantization.ties_away},
      {x, b.scalar(quantization.params.scale),
       b.scalar(quantization.params.zero_point, DType::kInt8)});
}

Var dequantize(Var x, QuantParams params) {
  Builder& b = x.builder();
  return b.add(op::Dequantize{},
               {x, b.scalar(params.scale), b.scalar(params.zero_point, DType::kInt8)});
}

Op with_integers(Op op, std::optional<IntegerMath> math) {
  const MaybeIntegerMath shared = math ? std::make_shared<IntegerMath>(*std::move(math)) : nullptr;
  std::visit(
      [&](auto& which) {
        if constexpr (requires { which.integers; }) which.integers = shared;
      },
      op);
  return op;
}

void rewrite(Graph& graph, Builder& builder, const Builder::Rewrite& change) {
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(builder.input(graph.type(id)));
  graph = builder.finish(builder.replay(graph, inputs, [&](const Node& node, const Vars& in) {
    if (!node.is<op::If>() && !node.is<op::Loop>()) return change(node, in);
    return std::optional(builder.add_multi(node.op, in));
  }));
}

const Node* producer_of(const Graph& graph, const Uses& uses, ValueId id) {
  return id == kNone || uses.producer[id] < 0 ? nullptr : &graph.nodes[uses.producer[id]];
}

bool picks_elements(const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) {
    return pool->kind == op::Pool::Kind::kMax && !pool->indices && !may_cover_nothing(*pool);
  }
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->mode == op::Resize::Mode::kNearest &&
           resize->transform != op::Resize::Transform::kCropAndResize;
  }
  return node.is<op::Reshape>() || node.is<op::Transpose>() || node.is<op::Slice>() ||
         node.is<op::Concat>() || node.is<op::Expand>() || node.is<op::Gather>();
}

std::optional<float> pads_with(const Graph& graph, const Node& node) {
  const auto* pad = node.as<op::Pad>();
  if (pad == nullptr) return std::nullopt;
  if (pad->mode != op::Pad::Mode::kConstant || !node.has(2)) return 0;
  if (!graph.is_constant(node.inputs[2])) return std::nullopt;
  return static_cast<float>(to_doubles(graph.constant(node.inputs[2]))[0]);
}

std::optional<Vars> past_integer_limits(const Op& op, const Vars& in) {
  const IntegerMath* math = integers_of(op);
  if (math == nullptr || within_limits(op, *math, in)) return std::nullopt;
  Vars floats = in;
  floats[0] = dequantize(in[0], {1, math->zero});
  if (std::holds_alternative<op::MatMul>(op)) {
    floats[1] = cast(in[1], DType::kFloat32) - math->second_zero;
  }
  const Var y =
      in[0].builder().add_multi(with_integers(op, std::nullopt), floats)[0] * math->factors[0];
  const QuantizedBounds& bounds = math->bounds;
  return Vars{math->result == DType::kInt8 ? quantize(y, {{1, bounds.zero}, bounds.min, bounds.max})
                                           : y};
}

}  // namespace skiff::passes

// Conv, ConvTranspose and MatMul on int8.
#include <bit>
#include <utility>

#include "backend/matmul_shapes.h"
#include "gpu/ops/convolution.h"
#include "gpu/ops/int8.h"
#include "gpu/ops/turns.h"

namespace skiff::gpu {
namespace {

/// The operands of kernels/int8/int8_gemm.cl.
struct Int8Gemm {
  TurnsShape shape;
  int64_t inputs = 1;  ///< channels in one group
  int8_t zero = 0;
  int8_t second_zero = 0;
  QuantizedBounds bounds;
  Shape input_shape;
  int64_t height = 1;  ///< of the output
  int64_t width = 1;
  std::optional<Window> window;
  bool transposed = false;
  bool depthwise = false;
  Accessor input, output;
  BoundExpr epilogue;
  Storage* channels = nullptr;
  Storage* packed = nullptr;
  Accessor computed;  ///< the weights, unless they are packed

  Launch launch(const GpuTarget& target, const Variant& variant) const;
};

Launch Int8Gemm::launch(const GpuTarget& target, const Variant& variant) const {
  KernelSource source(target, variant, {"integers", "turns", "int8_gemm"});
  source.constant("INLINE_PTX", target.family().tensor_cores);
  const auto& dots = target.device.byte_dots;
  source.constant("KHRONOS_DOT", dots.khronos);
  source.constant("ARM_DOT_ADD", dots.arm_accumulating);
  source.constant("ARM_DOT", dots.arm);
  source.constant("QUALCOMM_DOT", dots.qualcomm);
  source.constant("WINDOWED", window.has_value());
  source.constant("TRANSPOSED", transposed);
  source.constant("DEPTHWISE", depthwise);
  source.constant("COMPUTED_WEIGHTS", packed == nullptr);
  source.constant("FLOAT_RESULT", is_float(output.storage->dtype));
  source.count("HIDDEN_ZERO", 0);
  source.count("GROUPS", shape.groups);
  source.size("IN_CHANNELS", inputs);
  source.size("OUT_HEIGHT", height);
  source.size("OUT_WIDTH", width);
  source.count("IN_ZERO", zero);
  source.count("SECOND_ZERO", second_zero);
  describe_bounds(source, bounds);
  if (window) {
    source.window("", *window);
    source.size("IN_HEIGHT", input_shape[2]);
    source.size("IN_WIDTH", input_shape[3]);
  }
  source.reads("input", input);
  packed != nullptr ? source.points_to("weights", packed) : source.reads("weights", computed);
  source.points_to("channels", channels);
  if (is_float(output.storage->dtype)) source.epilogue("epilogue", epilogue);
  source.writes(output);
  return over_turns(source, shape, variant);
}

Storage* channel_table(GpuLowering& lowering, const Node& node, int64_t groups, int64_t outputs) {
  const IntegerMath& math = *integers_of(node.op);
  const Tensor bias = bias_of(lowering.graph, node);
  std::vector<int32_t> words(groups * slices_of(outputs) * 12);
  for (int64_t i = 0; i < groups * slices_of(outputs) * 4; ++i) {
    // A spare lane repeats the last channel.
    const int64_t pitch = 4 * slices_of(outputs);
    const int64_t channel = i / pitch * outputs + std::min(i % pitch, outputs - 1);
    const float factor = math.factors[channel % std::ssize(math.factors)];
    const FixedPointMultiplier scale = FixedPointMultiplier::of(factor);
    int32_t* own = &words[i / 4 * 12 + i % 4];
    own[0] = bias ? bias.values<int32_t>()[channel] : 0;
    own[4] = math.result == DType::kInt8 ? scale.multiplier : std::bit_cast<int32_t>(factor);
    own[8] = scale.shift;
  }
  return lowering.constant(upload(lowering.target, std::as_bytes(std::span(words))));
}

void bind_filter(GpuLowering& lowering, const Node& node, const GemmWeights& filter,
                 Int8Gemm& gemm) {
  gemm.inputs = filter.inputs.size;
  gemm.shape.slices = slices_of(filter.outputs.size);
  gemm.shape.steps = filter.taps.size * slices_of(filter.inputs.size);
  gemm.shape.groups = filter.groups.size;
  gemm.packed = lowering.constant(pack_int8_filter(lowering.target, filter));
  gemm.channels = channel_table(lowering, node, filter.groups.size, filter.outputs.size);
}

void bind_int8_conv(GpuLowering& lowering, const Node& node, Int8Gemm& gemm) {
  const Graph& graph = lowering.graph;
  gemm.transposed = node.is<op::ConvTranspose>();
  GemmWeights filter = filter_of(graph, node);
  gemm.depthwise = filter.groups.size > 1 && filter.inputs.size * filter.outputs.size == 1;
  if (gemm.depthwise) filter.outputs = std::exchange(filter.groups, {});
  bind_filter(lowering, node, filter, gemm);

  const auto see = [groups = filter.groups.size](const GpuView& view) {
    Accessor result = see_image(view);
    if (groups == 1) return result;
    result.lanes.size /= groups;
    result.padded = false;
    result.n.push_back({groups, result.lanes.stride * result.lanes.size});
    return result;
  };
  const Shape& shape = graph.shape(node.output());
  gemm.input_shape = graph.shape(node.inputs[0]);
  const Window& window =
      gemm.transposed ? node.as<op::ConvTranspose>()->window : node.as<op::Conv>()->window;
  const bool is_flat = filter.taps.size == 1 && window.strides == Shape{1, 1} &&
                       window.pads_begin == Shape{0, 0} &&
                       gemm.input_shape.slice(2, 4) == shape.slice(2, 4);
  if (!is_flat) gemm.window = window;
  gemm.shape.rows = shape.elements() / shape[1];
  gemm.height = shape[2];
  gemm.width = shape[3];
  gemm.input = see(lowering.view(node.inputs[0]));
  gemm.output = see(lowering.place(node.output(), {kChannelAxis, filter.groups.size == 1}));
  gemm.epilogue = function_of(lowering, node, see);
}

/// With one constant matrix for all batches, they are just more rows. Otherwise they are groups.
void bind_int8_matmul(GpuLowering& lowering, const Node& node, Int8Gemm& gemm) {
  const Graph& graph = lowering.graph;
  const Shape& shape = graph.shape(node.output());
  const int last = shape.rank() - 1;
  const int64_t m = shape[last - 1];
  const int64_t n = shape[last];
  const int64_t k = graph.shape(node.inputs[0]).back();
  const auto see = [&](const GpuView& view) {
    return access(view, {axes_between(0, last - 1), {}, {last - 1}, last});
  };
  const Tensor& weights = graph.constant(node.inputs[1]);
  if (weights && weights.elements() == k * n && gemm.second_zero == 0) {
    bind_filter(lowering, node, {.weights = weights, .outputs = {n, 1}, .inputs = {k, n}}, gemm);
    gemm.shape.rows = shape.elements() / n;
  } else {
    gemm.shape = {m, slices_of(n), slices_of(k), shape.elements() / (m * n)};
    gemm.inputs = k;
    gemm.computed = see(lowering.view(node.inputs[1]).broadcast(with_matrix(shape, k, n)));
    gemm.channels = channel_table(lowering, node, 1, n);
  }
  gemm.width = m;
  gemm.input = see(lowering.view(node.inputs[0]).broadcast(with_matrix(shape, m, k)));
  gemm.output = see(lowering.place(node.output(), {last, false}));
  gemm.epilogue = function_of(lowering, node, see);
}

}  // namespace

std::string_view refuse_int8_gemm(const Graph& graph, const Node& node) {
  if (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot])) {
    return "{} needs a constant bias in int8";
  }
  return node.is<op::MatMul>() ||
                 (graph.is_constant(node.inputs[1]) && graph.shape(node.output()).rank() == 4)
             ? ""
             : "{} needs constant weights and two spatial axes in int8";
}

void lower_int8_gemm(GpuLowering& lowering, const Node& node) {
  const IntegerMath& math = *integers_of(node.op);
  Int8Gemm gemm{.zero = math.zero, .second_zero = math.second_zero, .bounds = math.bounds};
  (node.is<op::MatMul>() ? bind_int8_matmul : bind_int8_conv)(lowering, node, gemm);
  lowering.add(node,
               in_turns(lowering.target, gemm.depthwise ? "int8_depthwise" : "int8_gemm", gemm));
}

}  // namespace skiff::gpu

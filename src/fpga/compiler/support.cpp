#include "fpga/compiler/support.h"

#include "backend/movement.h"
#include "base/math.h"
#include "fpga/compiler/windows.h"
#include "ir/geometry.h"

namespace skiff::fpga {
namespace {

/// With more terms, a sum of products of int8 could leave int32.
constexpr int64_t kMostFloatTerms = INT32_MAX / (127 * 127);

/// Along one axis. Each pair of parts is a layer.
constexpr size_t kMostParts = 64;

/// The inputs of one result must fit in the scratchpad twice, and sparse lanes may double them.
const char* check_footprint(const Geometry& geometry, int64_t cells, int64_t channels) {
  const int64_t bytes = cells * round_up(channels, geometry.lanes);
  const bool fits =
      bytes <= geometry.scratch_bytes / 5 && 2 * channels / geometry.lanes < kMaxCount;
  return fits ? "" : "the inputs of one result exceed a fifth of the FPGA's scratchpad";
}

const char* check_windows(const Geometry& geometry, const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (input.rank() != 4) return "the FPGA's windows have two axes";
  const bool depthwise = is_depthwise(graph, node);
  int64_t cells = 1;
  for (const std::vector<AxisPart>& parts : windows_of(graph, node)) {
    if (parts.empty() || parts.size() > kMostParts) return "the FPGA has no such window";
    int64_t taps = 1;
    for (const AxisPart& part : parts) {
      const Axis& axis = part.axis;
      const int64_t overhang = axis.origin + (axis.results - 1) * axis.stride - axis.inputs;
      if (std::max(axis.stride, axis.dilation) > kMaxStride ||
          std::max({-axis.origin, overhang, axis.taps * axis.dilation}) >= kMaxCells) {
        return "the window's stride, dilation or padding is too large for the FPGA";
      }
      taps = std::max(taps, axis.taps);
    }
    cells *= depthwise ? round_up(taps, kWindowSide) : taps;
  }
  return check_footprint(geometry, cells, is_conv_or_matmul(node) && !depthwise ? input[1] : 1);
}

bool has_quantized_nodes(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
    return node.is<op::Quantize>() || node.is<op::Dequantize>() || integers_of(node.op) != nullptr;
  });
}

const char* check_gemm(const Geometry& geometry, const Graph& graph, const Node& node) {
  if (!graph.is_constant(node.inputs[1]) ||
      (node.has(op::kBiasSlot) && !graph.is_constant(node.inputs[op::kBiasSlot]))) {
    return "the FPGA multiplies only by constant weights";
  }
  if (!epilogue_of(node.op)->empty()) return "the FPGA runs no epilogue in floats";
  const IntegerMath* math = integers_of(node.op);
  const Shape& weights = graph.shape(node.inputs[1]);
  const Shape& output = graph.shape(node.output());
  const int64_t terms = weights.elements() / (node.is<op::MatMul>() ? output.back() : output[1]);
  if (math == nullptr && graph.dtype(node.output()) != DType::kFloat32) {
    return "the FPGA multiplies only float32 and quantised tensors";
  }
  if (math == nullptr && has_quantized_nodes(graph))
    return "the quantised model keeps it in floats";
  if (math == nullptr && terms > kMostFloatTerms) return "its sums could leave int32";
  if (!node.is<op::MatMul>()) return check_windows(geometry, graph, node);
  if (terms != weights[weights.rank() - 2]) return "the FPGA multiplies by one matrix at a time";
  if (math != nullptr && math->second_zero != 0) return "the FPGA's weights have no zero point";
  return check_footprint(geometry, 1, terms);
}

const char* check_binary(const Graph& graph, const Node& node) {
  const Shape& output = graph.shape(node.output());
  const MapDims whole = MapDims::of(output);
  bool has_whole = false;
  for (size_t slot = 0; slot < 2; ++slot) {
    const ValueId id = node.inputs[slot];
    const MapDims dims = MapDims::of(aligned_shape(graph, node, slot));
    has_whole = has_whole || dims == whole;
    if ((!graph.is_constant(id) && dims != MapDims::of(graph.shape(id))) ||
        (dims.images != 1 && dims.images != whole.images) ||
        (dims.channels != 1 && dims.channels != whole.channels)) {
      return "the FPGA has no such broadcast";
    }
  }
  return has_whole ? "" : "the FPGA broadcasts only one operand";
}

bool is_channel_axis(int64_t axis, int rank) {
  return rank < 4 ? axis == rank - 1 : axis > 0 && axis < rank - 2;
}

const char* check_movement(const Geometry& geometry, const Graph& graph, const Node& node) {
  constexpr const char* kOnlyChannels = "the FPGA rearranges only channels";
  const Shape& output = graph.shape(node.output());
  if (const auto* concat = node.as<op::Concat>()) {
    return is_channel_axis(concat->axis, output.rank()) && output.rank() <= 4 ? "" : kOnlyChannels;
  }
  if (!node.is<op::Reshape>()) return picked_channels(graph, node).empty() ? kOnlyChannels : "";
  const MapDims from = MapDims::of(graph.shape(node.inputs[0]));
  const MapDims to = MapDims::of(output);
  if (from.images != to.images) return kOnlyChannels;
  if (from.plane() == to.plane()) return "";
  return to.plane() == 1 ? check_footprint(geometry, from.plane(), from.channels) : kOnlyChannels;
}

const char* check_pool_or_resize(const Geometry& geometry, const Graph& graph, const Node& node) {
  const bool averages = integers_of(node.op) != nullptr;
  if (const auto* pool = node.as<op::Pool>()) {
    if (pool->indices) return "the FPGA gives no indices";
    if (!averages && pool->kind != op::Pool::Kind::kMax) return "it is not quantised";
  } else if (const auto* reduce = node.as<op::Reduce>()) {
    if ((!averages && reduce->kind != op::Reduce::Kind::kMax) ||
        reduced_axes(graph, node) != Shape{0, 0, 1, 1}) {
      return "the FPGA reduces only planes, to their mean or maximum";
    }
  } else if (averages) {
    return "the FPGA does not interpolate";
  }
  return check_windows(geometry, graph, node);
}

}  // namespace

const char* refusal(const Geometry& geometry, const Graph& graph, const Node& node) {
  const bool moves = node.is<op::Reshape>() || node.is<op::Transpose>() || node.is<op::Slice>() ||
                     node.is<op::Concat>();
  const bool slides = node.is<op::Pool>() || node.is<op::Reduce>() || node.is<op::Resize>();
  const bool maps = node.is<op::QuantizedBinary>() || node.is<op::LookupTable>();
  if (!is_conv_or_matmul(node) && !moves && !slides && !maps)
    return "the FPGA has no such operator";
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (node.has(slot) && !info(node.op).is_shape_operand(slot) &&
        graph.shape(node.inputs[slot]).elements() == 0) {
      return "an operand is empty";
    }
  }
  if (is_conv_or_matmul(node)) return check_gemm(geometry, graph, node);
  if (graph.dtype(node.inputs[0]) != DType::kInt8) return "the FPGA runs it only in int8";

  if (node.is<op::LookupTable>())
    return graph.is_constant(node.inputs[1]) ? "" : "its table varies";
  // The others may have to gather a pixel's channels first.
  const int64_t channels = std::max(MapDims::of(graph.shape(node.inputs[0])).channels,
                                    MapDims::of(graph.shape(node.output())).channels);
  const char* cause = check_footprint(geometry, 1, channels);
  if (*cause != '\0') return cause;
  if (node.is<op::QuantizedBinary>()) return check_binary(graph, node);
  return moves ? check_movement(geometry, graph, node)
               : check_pool_or_resize(geometry, graph, node);
}

std::vector<int64_t> picked_channels(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape strides = dense_strides(input);
  const StridedCopy copy = strided_copies(graph, node)[0];
  Shape channel_axes = copy.extent;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (is_channel_axis(axis, input.rank())) continue;
    if (copy.extent[axis] != input[axis]) return {};
    if (input[axis] > 1 && copy.from.strides[axis] != strides[axis]) return {};
    channel_axes[axis] = 1;
  }
  const int64_t plane = MapDims::of(input).plane();
  std::vector<int64_t> channels;
  Shape index = Shape::filled(input.rank(), 0);
  do {
    channels.push_back((copy.from.offset + dot(index, copy.from.strides)) / plane);
  } while (advance(index, channel_axes));
  return channels;
}

Shape aligned_shape(const Graph& graph, const Node& node, size_t slot) {
  const Shape& own = graph.shape(node.inputs[slot]);
  Shape shape = Shape::filled(graph.shape(node.output()).rank() - own.rank(), 1);
  for (const int64_t size : own) shape.push_back(size);
  return shape;
}

int64_t groups_of(const Node& node) {
  if (const auto* conv = node.as<op::Conv>()) return conv->groups;
  const auto* transposed = node.as<op::ConvTranspose>();
  return transposed != nullptr ? transposed->groups : 1;
}

bool is_depthwise(const Graph& graph, const Node& node) {
  const int64_t groups = groups_of(node);
  return groups > 1 && groups == graph.shape(node.inputs[0])[1] &&
         groups == graph.shape(node.output())[1] && suit_window_engine(windows_of(graph, node));
}

}  // namespace skiff::fpga

#include "fpga/compiler/lower.h"

#include <utility>

#include "base/math.h"
#include "fpga/compiler/feature_maps.h"
#include "fpga/compiler/support.h"
#include "ir/cost.h"

namespace skiff::fpga {
namespace {

/// Whether the node takes the last axis for channels where MapDims::of does not.
bool multiplies_rows_of_image(const Graph& graph, const Node& node) {
  return node.is<op::MatMul>() && graph.shape(node.output()).rank() >= 4;
}

/// Where the weights of a Conv or MatMul lie in their tensor.
Weights weight_layout(const Graph& graph, const Node& node, const MapDims& in, const MapDims& out) {
  Weights weights{.groups = groups_of(node)};
  weights.group_inputs = in.channels / weights.groups;
  weights.group_outputs = out.channels / weights.groups;
  const Shape& shape = graph.shape(node.inputs[1]);
  const int64_t taps = node.is<op::MatMul>() ? 1 : shape[2] * shape[3];
  const bool outputs_first = node.is<op::Conv>();
  weights.group_stride = shape.elements() / weights.groups;
  weights.output_stride = taps * (outputs_first ? weights.group_inputs : 1);
  weights.input_stride = taps * (outputs_first ? 1 : weights.group_outputs);
  weights.row_stride = shape.back();
  return weights;
}

/// Fills `bytes`, which has the layout of `floats`, and returns each output channel's scale.
std::vector<float> quantize_weights(const Weights& layout, const Tensor& floats, int8_t* bytes) {
  const int64_t taps = layout.group_stride / (layout.group_inputs * layout.group_outputs);
  std::vector<float> scales;
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int64_t output = 0; output < layout.group_outputs; ++output) {
      const int64_t first = group * layout.group_stride + output * layout.output_stride;
      scales.push_back(quantize_by_maximum(floats.values<float>().data() + first, bytes + first,
                                           taps, layout.group_inputs, layout.input_stride));
    }
  }
  return scales;
}

class SegmentLowering {
 public:
  SegmentLowering(const Geometry& geometry, const Graph& graph, const Uses& uses, size_t first)
      : lanes_(geometry.lanes),
        graph_(graph),
        uses_(uses),
        first_(static_cast<int>(first)),
        maps_(segment_, geometry.lanes),
        views_(graph.values.size()),
        sources_(graph.values.size(), kNone) {}

  /// Whether the node needs something that only the host can make of this segment's results.
  bool must_wait(const Node& node) const {
    for (const ValueId id : node.inputs) {
      if (id == kNone || uses_.producer[id] < first_) continue;
      if (graph_.dtype(id) != DType::kInt8 || multiplies_rows_of_image(graph_, node) ||
          multiplies_rows_of_image(graph_, graph_.nodes[uses_.producer[id]])) {
        return true;
      }
      // Putting a flattened map's lanes in order would take filters of the square of its size.
      if (views_[id].pixel_stride > 1 && !is_conv_or_matmul(node) && !node.is<op::Reshape>())
        return true;
    }
    return false;
  }

  void add(const Node& node) {
    const size_t layers = segment_.layers.size();
    segment_.nodes.push_back({node.name, count_macs(graph_, node), count_bytes(graph_, node)});
    if (node.is<op::Reshape>() && is_on_host(node.inputs[0])) {
      sources_[node.output()] = source_of(node.inputs[0]);
    } else {
      views_[node.output()] = result_of(node);
    }
    if (segment_.layers.size() == layers) segment_.nodes.pop_back();
  }

  Segment finish(size_t end) {
    for (size_t index = first_; index < end; ++index) {
      const ValueId id = graph_.nodes[index].output();
      if (graph_.dtype(id) != DType::kInt8 || uses_.last[id] < static_cast<int>(end)) continue;
      const FeatureMapView& view = view_of(id);
      segment_.exports.push_back({id, view.dims, view.buffer, view.pixel_stride, view.lanes});
    }
    for (const HostOutput& result : segment_.exports) {
      segment_.buffers[segment_.root_of(result.buffer).first].in_memory = true;
    }
    for (Layer& layer : segment_.layers) stack_images(layer);
    return std::move(segment_);
  }

 private:
  /// Images of one pixel, as the rows of a matrix are, become one column: they then share a tile.
  static void stack_images(Layer& layer) {
    if (layer.y != Axis{} || layer.x != Axis{}) return;
    layer.y = Axis::pointwise(std::exchange(layer.images, 1));
    for (Access* access : {&layer.in, &layer.out, &layer.operand}) access->row = access->image;
  }

  ValueId source_of(ValueId id) const { return sources_[id] != kNone ? sources_[id] : id; }
  bool is_on_host(ValueId id) const { return uses_.producer[source_of(id)] < first_; }

  FeatureMapView import(ValueId id, const MapDims& dims, int64_t groups = 0) {
    return maps_.import(source_of(id), dims, consecutive_lanes(dims.channels), groups);
  }

  const FeatureMapView& view_of(ValueId id) {
    if (views_[id].buffer < 0) views_[id] = import(id, MapDims::of(graph_.shape(id)));
    return views_[id];
  }

  FeatureMapView result_of(const Node& node) {
    const MapDims dims = MapDims::of(graph_.shape(node.output()));
    if (is_conv_or_matmul(node)) return lower_gemm(node);
    if (node.is<op::QuantizedBinary>()) return lower_binary(node, dims);
    if (node.is<op::LookupTable>()) return lower_lookup_table(node);
    if (info(node.op).kind == OpInfo::kMovement) return lower_movement(node, dims);
    return lower_window(node, dims);
  }

  FeatureMapView lower_gemm(const Node& node) {
    const bool is_matrix = node.is<op::MatMul>();
    const auto dims_of = is_matrix ? MapDims::of_rows : MapDims::of;
    const MapDims from = dims_of(graph_.shape(node.inputs[0]));
    const MapDims to = dims_of(graph_.shape(node.output()));
    const IntegerMath* math = integers_of(node.op);
    Weights weights = weight_layout(graph_, node, from, to);
    HostOutput floats{node.output(), to};
    const Tensor bytes = math != nullptr ? take_integers(node, *math, weights, floats)
                                         : take_floats(node, weights, floats);
    weights.data = bytes.values<int8_t>().data();

    const Layer pattern{.mode = is_depthwise(graph_, node) ? Mode::kDepthwise : Mode::kDense,
                        .wide = graph_.dtype(node.output()) != DType::kInt8,
                        .pad = weights.zero,
                        .bounds = math != nullptr ? math->bounds : QuantizedBounds()};
    Windows windows = is_matrix ? Windows{{{{}}, {{}}}} : windows_of(graph_, node);
    const FeatureMapView in = gemm_input(node, from, windows, weights);
    FeatureMapView out = maps_.allocate(
        to, pattern.mode == Mode::kDense ? consecutive_lanes(to.channels) : maps_.lanes_like(in),
        pattern.words_per_result());
    maps_.add_layers(pattern, std::move(weights), windows, in, out);
    if (pattern.wide) {
      floats.buffer = out.buffer;
      floats.lanes = out.lanes;
      segment_.exports.push_back(std::move(floats));
    }
    return out;
  }

  /// These two return the weights in int8.
  Tensor take_integers(const Node& node, const IntegerMath& math, Weights& weights,
                       HostOutput& floats) const {
    weights.zero = math.zero;
    if (node.has(op::kBiasSlot)) {
      weights.biases = graph_.constant(node.inputs[op::kBiasSlot]).values<int32_t>().data();
    }
    weights.scales.clear();
    for (const float factor : math.factors)
      weights.scales.push_back(FixedPointMultiplier::of(factor));
    floats.factors = math.factors;
    return graph_.constant(node.inputs[1]);
  }

  Tensor take_floats(const Node& node, const Weights& weights, HostOutput& floats) const {
    const Tensor& source = graph_.constant(node.inputs[1]);
    Tensor bytes(DType::kInt8, source.shape());
    floats.factors = quantize_weights(weights, source, bytes.values<int8_t>().data());
    floats.biases.resize(floats.factors.size());
    if (node.has(op::kBiasSlot)) {
      const std::span biases = graph_.constant(node.inputs[op::kBiasSlot]).values<float>();
      floats.biases.assign(biases.begin(), biases.end());
    }
    floats.scaled_by = static_cast<int>(segment_.imports.size());
    return bytes;
  }

  FeatureMapView gemm_input(const Node& node, const MapDims& dims, Windows& windows,
                            Weights& weights) {
    const ValueId id = node.inputs[0];
    const int64_t groups = graph_.dtype(id) == DType::kInt8 ? 0 : weights.groups;
    Axis& y = windows[0][0].axis;
    Axis& x = windows[1][0].axis;
    weights.folded = is_on_host(id) && node.is<op::Conv>() && weights.groups == 1 &&
                     2 * dims.channels <= lanes_ && y.taps * x.taps > 1 && x.dilation == 1;
    if (weights.folded) return maps_.import_folded(source_of(id), dims, groups, weights.zero, y, x);
    if (groups != 0 || multiplies_rows_of_image(graph_, node)) return import(id, dims, groups);
    return maps_.compact(view_of(id));
  }

  /// A pool, a reduction or a resize.
  FeatureMapView lower_window(const Node& node, const MapDims& dims) {
    const FeatureMapView in = maps_.compact(view_of(node.inputs[0]));
    FeatureMapView out = maps_.allocate(dims, maps_.lanes_like(in));
    Layer pattern{.max = !node.is<op::Resize>(), .pad = INT8_MIN};
    Weights weights = Weights::copying(dims.channels);
    std::optional<float> average;
    if (const IntegerMath* math = integers_of(node.op)) {
      pattern = {.pad = math->zero, .bounds = math->bounds};
      weights.zero = math->zero;
      average = math->factors[0];
    }
    maps_.add_layers(pattern, std::move(weights), windows_of(graph_, node), in, out, average);
    return out;
  }

  /// Whether the layers that make the value may go on to do its only reader's work.
  bool takes_more(ValueId id, bool with_binary) {
    const FeatureMapView& view = view_of(id);
    if (uses_.count[id] != 1 || view.begin == view.end) return false;
    const Layer& layer = segment_.layers[view.begin];
    return !layer.table && !(with_binary && layer.binary);
  }

  std::span<Layer> layers_of(const FeatureMapView& view) {
    return std::span(segment_.layers).subspan(view.begin, view.end - view.begin);
  }

  FeatureMapView lower_lookup_table(const Node& node) {
    const ValueId id = node.inputs[0];
    FeatureMapView out = takes_more(id, false) ? view_of(id) : maps_.copy(view_of(id));
    for (Layer& layer : layers_of(out)) layer.table = graph_.constant(node.inputs[1]);
    return out;
  }

  FeatureMapView lower_binary(const Node& node, const MapDims& dims) {
    // The later of two whole operands is the one to go on from.
    const auto lateness = [&](size_t slot) {
      const bool whole = MapDims::of(aligned_shape(graph_, node, slot)) == dims;
      return whole ? 1 + views_[node.inputs[slot]].end : 0;
    };
    const size_t own = lateness(1) > lateness(0) ? 1 : 0;
    op::QuantizedBinary binary = *node.as<op::QuantizedBinary>();
    std::swap(binary.zeros[0], binary.zeros[own]);
    std::swap(binary.weights[0], binary.weights[own]);

    const ValueId id = node.inputs[own];
    FeatureMapView out = graph_.is_constant(id) ? import(id, dims) : view_of(id);
    bool fuses = !is_on_host(id) && takes_more(id, true);
    if (!fuses) out = maps_.compact(out);
    const Lanes lanes = fuses ? out.lanes : maps_.lanes_like(out);
    const FeatureMapView other = operand_with(node, 1 - own, lanes);
    fuses = fuses && other.end <= out.begin;
    if (!fuses) out = maps_.copy(out);
    const int64_t shift = *maps_.shift_between(other.lanes, lanes);
    for (Layer& layer : layers_of(out)) {
      layer.binary = binary;
      layer.operand = other.access();
      layer.operand.offset = layer.out.offset + shift;
    }
    return out;
  }

  /// An operand of a QuantizedBinary, whose lanes are `lanes` or whole words further.
  FeatureMapView operand_with(const Node& node, size_t slot, const Lanes& lanes) {
    const ValueId id = node.inputs[slot];
    const MapDims dims = MapDims::of(aligned_shape(graph_, node, slot));
    const FeatureMapView& view = views_[id];
    if (view.buffer >= 0 && view.dims == dims && maps_.shift_between(view.lanes, lanes))
      return view;
    return is_on_host(id) ? maps_.import(source_of(id), dims, lanes) : maps_.gather(view, lanes);
  }

  FeatureMapView lower_movement(const Node& node, const MapDims& dims) {
    if (node.is<op::Concat>()) {
      std::vector<FeatureMapView> parts;
      for (const ValueId id : node.inputs) parts.push_back(view_of(id));
      return maps_.concatenate(std::move(parts), dims);
    }
    const FeatureMapView& in = view_of(node.inputs[0]);
    if (in.dims.plane() != dims.plane()) return maps_.flatten(in, dims);
    FeatureMapView out{in.buffer, dims, {}, in.pixel_stride, in.end, in.end};
    if (node.is<op::Reshape>()) {
      out.lanes = in.lanes;
    } else {
      for (const int64_t channel : picked_channels(graph_, node)) {
        out.lanes.push_back(in.lanes[channel]);
      }
    }
    return out;
  }

  int64_t lanes_;
  const Graph& graph_;
  const Uses& uses_;
  int first_;
  Segment segment_;
  SegmentBuilder maps_;
  std::vector<FeatureMapView> views_;  ///< for each value that is on the device
  std::vector<ValueId> sources_;       ///< for a host's tensor under another shape: the tensor
};

}  // namespace

Segment lower(const Geometry& geometry, const Graph& graph, const Uses& uses, size_t& next) {
  SegmentLowering lowering(geometry, graph, uses, next);
  while (next < graph.nodes.size() && !lowering.must_wait(graph.nodes[next])) {
    lowering.add(graph.nodes[next++]);
  }
  return lowering.finish(next);
}

}  // namespace skiff::fpga

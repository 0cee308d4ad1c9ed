// One function for each operator. Each may rely on what respelt() leaves.
#include "tools/onnx_writer/emit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "ir/geometry.h"

namespace skiff::tools::onnx_writer {
namespace {

template <class Enum>
const char* pick(Enum choice, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<size_t>(choice)];
}

std::vector<int64_t> numbers(const Shape& shape) { return {shape.begin(), shape.end()}; }

Attributes window_attributes(const Window& window) {
  Attributes attributes = {{"kernel_shape", numbers(window.kernel)},
                           {"strides", numbers(window.strides)},
                           {"dilations", numbers(window.dilations)}};
  if (window.padding != Window::Padding::kExplicit) {
    attributes.push_back({"auto_pad", pick(window.padding, {"", "SAME_UPPER", "SAME_LOWER"})});
    return attributes;
  }
  std::vector<int64_t> pads = numbers(window.pads_begin);
  for (const int64_t pad : window.pads_end) pads.push_back(std::max<int64_t>(pad, 0));
  attributes.push_back({"pads", pads});
  return attributes;
}

Names emit(const op::Conv& conv, const Site& site) {
  Attributes attributes = window_attributes(conv.window);
  attributes.push_back({"group", conv.groups});
  return site.as("Conv", attributes);
}

Names emit(const op::ConvTranspose& conv, const Site& site) {
  Attributes attributes = window_attributes(conv.window);
  std::vector<int64_t> added;
  for (const int64_t pad : conv.window.pads_end) added.push_back(std::max<int64_t>(-pad, 0));
  attributes.insert(attributes.end(), {{"group", conv.groups}, {"output_padding", added}});
  return site.as("ConvTranspose", attributes);
}

Names emit(const op::MatMul& /*matmul*/, const Site& site) {
  if (!site.node.has(op::kBiasSlot)) return site.as("MatMul");
  const auto is_matrix = [&](size_t slot) { return site.type(slot).shape.rank() == 2; };
  if (is_matrix(0) && is_matrix(1) && is_float(site.type(0).dtype)) return site.as("Gemm");
  return {site.out.node("Add", {site.out.node("MatMul", {site.in[0], site.in[1]}), site.in[2]})};
}

Names emit(const op::Pool& pool, const Site& site) {
  Attributes attributes = window_attributes(pool.window);
  attributes.push_back({"ceil_mode", int64_t{pool.rounding != op::Pool::Rounding::kFloor}});
  if (pool.kind == op::Pool::Kind::kMax) return site.as("MaxPool", attributes);
  // ONNX Runtime's integer pool refuses the attribute, even at its default.
  if (pool.window.dilations.elements() == 1) attributes.erase(attributes.begin() + 2);
  attributes.push_back({"count_include_pad", int64_t{pool.count_padding}});
  return site.as("AveragePool", attributes);
}

const char* mode_name(op::Resize::Mode mode) { return pick(mode, {"nearest", "linear", "cubic"}); }

Names emit(const op::Resize& resize, const Site& site) {
  Attributes attributes = {
      {"mode", mode_name(resize.mode)},
      {"coordinate_transformation_mode",
       pick(resize.transform, {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                               "align_corners", "asymmetric", "", "tf_crop_and_resize"})},
      {"nearest_mode",
       pick(resize.nearest, {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
      {"keep_aspect_ratio_policy", pick(resize.aspect, {"stretch", "not_larger", "not_smaller"})},
      {"cubic_coeff_a", resize.cubic_a},
      {"extrapolation_value", resize.extrapolation},
      {"exclude_outside", int64_t{resize.exclude_outside}},
      {"antialias", int64_t{resize.antialias}}};
  if (resize.axes.rank() > 0) attributes.push_back({"axes", numbers(resize.axes)});
  return {site.out.node("Resize", {site.in[0], site.in[3], site.in[2], site.in[1]}, attributes)};
}

Names emit(const op::GridSample& sample, const Site& site) {
  site.out.file().opset = 20;  // which has any rank, and changes no other operator in use here
  return site.as("GridSample",
                 {{"mode", mode_name(sample.mode)},
                  {"padding_mode", pick(sample.padding, {"zeros", "border", "reflection"})},
                  {"align_corners", int64_t{sample.align_corners}}});
}

Names emit(const op::Reduce& reduce, const Site& site) {
  const char* name = pick(reduce.kind, {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin",
                                        "ReduceProd", "ArgMax", "ArgMin"});
  const Attribute keeps = {"keepdims", int64_t{reduce.keep_dims}};
  if (reduce.kind >= op::Reduce::Kind::kArgMax) {
    return {site.out.node(
        name, {site.in[0]},
        {keeps, {"axis", site.list(1)[0]}, {"select_last_index", int64_t{reduce.last_index}}})};
  }
  // Other engines have an integer kernel for this name alone.
  if (reduce.kind == op::Reduce::Kind::kMean && reduce.keep_dims &&
      site.type(0).dtype == DType::kFloat32 && site.type(0).shape.rank() == 4 &&
      site.graph.is_constant(site.node.inputs[1]) &&
      reduced_axes(site.graph, site.node) == Shape{0, 0, 1, 1}) {
    return {site.out.node("GlobalAveragePool", {site.in[0]})};
  }
  return site.as(name, {keeps, {"noop_with_empty_axes", int64_t{site.node.has(1)}}});
}

Names emit(const op::Cumulative& scan, const Site& site) {
  return site.as("CumSum",
                 {{"exclusive", int64_t{scan.exclusive}}, {"reverse", int64_t{scan.reverse}}});
}

Names emit(const op::Softmax& softmax, const Site& site) {
  return site.as(softmax.log ? "LogSoftmax" : "Softmax", {{"axis", softmax.axis}});
}

Names emit(const op::Norm& norm, const Site& site) {
  return site.as("LayerNormalization", {{"axis", norm.axis}, {"epsilon", norm.epsilon}});
}

Names emit(const op::Map& map, const Site& site) {
  return {emit_expression(site.out, map.expr, site.in)};
}

/// The scale and the zero point are constants that vary along one axis at most.
Names emit_conversion(const char* name, const Site& site) {
  const Shape& shape = site.type(1).shape;
  const int64_t count = shape.elements();
  Names in = site.in;
  for (size_t slot = 1; slot < 3 && site.node.has(slot) && shape.rank() > 0; ++slot) {
    const Tensor& values = site.graph.constant(site.node.inputs[slot]);
    in[slot] = site.out.constant(values.reshaped(count == 1 ? Shape() : Shape{count}));
  }
  if (count == 1) return {site.out.node(name, in)};
  const int64_t from_end = shape.end() - std::find(shape.begin(), shape.end(), count);
  return {site.out.node(name, in, {{"axis", site.type(0).shape.rank() - from_end}})};
}

Names emit(const op::Quantize& /*quantize*/, const Site& site) {
  return emit_conversion("QuantizeLinear", site);
}

Names emit(const op::Dequantize& /*dequantize*/, const Site& site) {
  return emit_conversion("DequantizeLinear", site);
}

Names emit(const op::Reshape& reshape, const Site& site) {
  using Kind = op::Reshape::Kind;
  switch (reshape.kind) {
    case Kind::kSqueeze: return site.as("Squeeze");
    case Kind::kUnsqueeze: return site.as("Unsqueeze");
    case Kind::kMatrix:
      return {site.out.node("Flatten", {site.in[0]}, {{"axis", site.list(1)[0]}})};
    default: return site.as("Reshape", {{"allowzero", int64_t{reshape.kind == Kind::kExact}}});
  }
}

Names emit(const op::Transpose& transpose, const Site& site) {
  const Shape& order = transpose.permutation;
  if (order.rank() == 0) return site.as("Transpose");
  return site.as("Transpose", {{"perm", numbers(normalize_axes(order, order.rank()))}});
}

Names emit(const op::Concat& concat, const Site& site) {
  return site.as("Concat", {{"axis", concat.axis}});
}

Names emit(const op::Pad& pad, const Site& site) {
  return site.as("Pad", {{"mode", pick(pad.mode, {"constant", "reflect", "edge", "wrap"})}});
}

Names emit(const op::Gather& gather, const Site& site) {
  return site.as(pick(gather.indexing, {"Gather", "GatherElements", "GatherND"}),
                 {{gather.indexing == op::Indexing::kPoints ? "batch_dims" : "axis", gather.axis}});
}

Names emit(const op::Scatter& scatter, const Site& site) {
  const Attribute how = {"reduction",
                         pick(scatter.reduction, {"none", "add", "mul", "min", "max"})};
  if (scatter.indexing == op::Indexing::kPoints) return site.as("ScatterND", {how});
  return site.as("ScatterElements", {how, {"axis", scatter.axis}});
}

Names emit(const op::Slice& /*slice*/, const Site& site) { return site.as("Slice"); }
Names emit(const op::Expand& /*expand*/, const Site& site) { return site.as("Expand"); }
Names emit(const op::ShapeOf& /*shape*/, const Site& site) { return site.as("Shape"); }
Names emit(const op::Range& /*range*/, const Site& site) { return site.as("Range"); }
Names emit(const op::NonZero& /*non_zero*/, const Site& site) { return site.as("NonZero"); }

/// ONNX's seed is a float, whose bits the importer takes.
Names emit(const op::Random& random, const Site& site) {
  Attributes attributes;
  if (random.seed >= 0) {
    const auto seed = std::bit_cast<float>(static_cast<uint32_t>(random.seed));
    attributes.push_back({"seed", std::isfinite(seed) ? seed : static_cast<float>(random.seed)});
  }
  return {site.out.node(pick(random.distribution, {"RandomUniformLike", "RandomNormalLike"}),
                        {site.out.node("ConstantOfShape", {site.in[0]})}, attributes)};
}

Names emit(const op::TopK& top, const Site& site) {
  return site.as("TopK", {{"axis", top.axis}, {"largest", int64_t{top.largest}}});
}

/// Nothing reads the scores.
Names emit(const op::Nms& nms, const Site& site) {
  const Attribute centred = {"center_point_box", int64_t{nms.center_boxes}};
  return {site.out.node("NonMaxSuppression", site.in, {centred}), ""};
}

Names emit(const op::RoiAlign& align, const Site& site) {
  return site.as("RoiAlign", {{"mode", pick(align.kind, {"max", "avg"})},
                              {"output_height", align.height},
                              {"output_width", align.width},
                              {"sampling_ratio", align.samples},
                              {"spatial_scale", align.scale},
                              {"coordinate_transformation_mode",
                               align.half_pixel ? "half_pixel" : "output_half_pixel"}});
}

std::string activation_name(const Expr& expr) {
  const std::string text = to_string(expr);
  if (text == "sigmoid($0)") return "Sigmoid";
  if (text == "tanh($0)") return "Tanh";
  if (text == "max($0, 0)") return "Relu";
  unsupported("its activation {} cannot be written as ONNX", text);
}

Names emit(const op::Rnn& rnn, const Site& site) {
  Attributes attributes = {
      {"direction", pick(rnn.direction, {"forward", "reverse", "bidirectional"})}};
  const Type& recurrence = site.type(2);
  if (!recurrence.ranked || recurrence.shape.back() == kFree) {
    unsupported("ONNX needs the size of its state");
  }
  attributes.push_back({"hidden_size", recurrence.shape.back()});
  if (rnn.clip != 0) attributes.push_back({"clip", rnn.clip});
  if (rnn.linear_before_reset) attributes.push_back({"linear_before_reset", 1});
  if (rnn.couple_input_forget) attributes.push_back({"input_forget", 1});
  Names activations;
  for (const Expr& expr : rnn.activations) activations.push_back(activation_name(expr));
  if (!activations.empty()) attributes.push_back({"activations", activations});
  return site.as(pick(rnn.cell, {"RNN", "GRU", "LSTM"}), attributes);
}

/// The graph declares its first `own` inputs, and reads the rest from outside by name.
GraphBytes nested(const Site& site, const Graph& graph, size_t own, size_t first_read) {
  GraphProto out(site.out.file());
  Names input_names;
  std::vector<TensorInfo> inputs;
  for (size_t i = 0; i < own; ++i) {
    const Type& type = graph.type(graph.inputs[i]);
    inputs.push_back({input_names.emplace_back(site.out.new_value("input")), type.dtype,
                      type.ranked ? std::optional(type.shape) : std::nullopt});
  }
  input_names.insert(input_names.end(), site.in.begin() + first_read, site.in.end());
  Names output_names;
  std::vector<TensorInfo> outputs;
  for (const ValueId id : graph.outputs) {
    outputs.push_back({output_names.emplace_back(site.out.new_value("output")), graph.dtype(id)});
  }
  emit_graph(out, graph, input_names, output_names, site.substitute);
  return out.finish(inputs, outputs);
}

Names emit(const op::If& branch, const Site& site) {
  return site.out.nodes("If", site.node.outputs.size(), {site.in[0]},
                        {{"then_branch", nested(site, *branch.then_branch, 0, 1)},
                         {"else_branch", nested(site, *branch.else_branch, 0, 1)}});
}

Names emit(const op::Loop& loop, const Site& site) {
  const size_t own = 2 + loop.carried;
  return site.out.nodes("Loop", site.node.outputs.size(), {site.in.begin(), site.in.begin() + own},
                        {{"body", nested(site, *loop.body, own, own)}});
}

template <class IntegerOp>
Names emit(const IntegerOp& /*op*/, const Site& /*site*/) {
  unsupported("ONNX has no operator for it");
}

Names emit_node(const Site& site) {
  if (site.substitute.write) {
    if (std::optional<Names> results = site.substitute.write(site)) return *std::move(results);
  }
  return std::visit([&](const auto& op) { return emit(op, site); }, site.node.op);
}

}  // namespace

void emit_graph(GraphProto& out, const Graph& graph, const Names& inputs, const Names& outputs,
                const Substitute& substitute) {
  Names names(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) names[graph.inputs[i]] = inputs[i];
  const auto name_of = [&](ValueId id) {
    if (id == kNone) return std::string();
    if (names[id].empty()) names[id] = out.constant(graph.constant(id));
    return names[id];
  };
  for (const Node& node : graph.nodes) {
    out.set_layer(node.name);
    Site site{out, graph, node, substitute};
    for (const ValueId id : node.inputs) site.in.push_back(name_of(id));
    try {
      const Names results = emit_node(site);
      for (size_t i = 0; i < results.size(); ++i) names[node.outputs[i]] = results[i];
    } catch (const Error&) {
      rethrow_within(describe(node));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (graph.outputs[i] != node.output()) continue;
      // A Map may pass its operand on, which others know by its present name.
      if (std::ranges::count(site.in, names[node.output()]) == 0) {
        out.name_as(std::exchange(names[node.output()], outputs[i]), outputs[i]);
      }
      break;
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = name_of(graph.outputs[i]);
    if (name != outputs[i]) out.name_as(out.node("Identity", {name}), outputs[i]);
  }
}

}  // namespace skiff::tools::onnx_writer

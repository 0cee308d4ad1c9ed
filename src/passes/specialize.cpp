#include "passes/specialize.h"

#include <numeric>

#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/shaping.h"
#include "ir/geometry.h"
#include "passes/passes.h"
#include "passes/quantization/quantized.h"

namespace skiff {
namespace {

Window* window_of(Op& op) {
  if (auto* conv = std::get_if<op::Conv>(&op)) return &conv->window;
  if (auto* conv = std::get_if<op::ConvTranspose>(&op)) return &conv->window;
  if (auto* pool = std::get_if<op::Pool>(&op)) return &pool->window;
  return nullptr;
}

int64_t* axis_of(Op& op) {
  if (auto* softmax = std::get_if<op::Softmax>(&op)) return &softmax->axis;
  if (auto* norm = std::get_if<op::Norm>(&op)) return &norm->axis;
  if (auto* concat = std::get_if<op::Concat>(&op)) return &concat->axis;
  if (auto* gather = std::get_if<op::Gather>(&op)) return &gather->axis;
  if (auto* scatter = std::get_if<op::Scatter>(&op)) return &scatter->axis;
  if (auto* top = std::get_if<op::TopK>(&op)) return &top->axis;
  return nullptr;
}

/// A window along one axis becomes one of height 1.
Vars as_two_dimensional(Op op, Vars in) {
  Window& window = *window_of(op);
  const auto prepend = [](int64_t value, Shape& list) {
    if (list.rank() > 0) list = {value, list[0]};
  };
  for (Shape* list : {&window.kernel, &window.strides, &window.dilations}) prepend(1, *list);
  for (Shape* list : {&window.pads_begin, &window.pads_end}) prepend(0, *list);
  if (auto* conv = std::get_if<op::ConvTranspose>(&op)) prepend(1, conv->output_size);
  for (size_t slot = 0; slot < in.size(); ++slot) {
    if (slot != op::kBiasSlot && in[slot].rank() >= 2) in[slot] = unsqueeze(in[slot], {-2});
  }
  Vars results = in[0].builder().add_multi(op, in);
  for (Var& result : results) result = squeeze(result, {2});
  return results;
}

/// A vector operand of a MatMul becomes a matrix of one row or column.
Vars as_matrices(const Op& op, Vars in) {
  std::vector<int64_t> added;
  if (in[0].rank() == 1) {
    in[0] = unsqueeze(in[0], {0});
    added.push_back(-2);
  }
  if (in[1].rank() == 1) {
    in[1] = unsqueeze(in[1], {1});
    added.push_back(-1);
  }
  return {squeeze(in[0].builder().add_multi(op, in)[0], added)};
}

std::optional<Vars> raise_rank(const Node& node, const Vars& in) {
  const auto* pool = node.as<op::Pool>();
  const bool windowed = pool != nullptr || node.is<op::Conv>() || node.is<op::ConvTranspose>();
  if (windowed && in[0].rank() == 3 &&
      (pool != nullptr ? pool->window.rank() == 1 : in[1].rank() == 3)) {
    return as_two_dimensional(node.op, in);
  }
  if (node.is<op::MatMul>() && (in[0].rank() == 1 || in[1].rank() == 1)) {
    return as_matrices(node.op, in);
  }
  return std::nullopt;
}

std::optional<Vars> fit_to_shapes(const Node& node, const Vars& in) {
  if (node.is<op::Dequantize>() && in[0].constant() && in[2]) {
    return Vars{(cast(in[0], in[1].dtype()) - cast(in[2], in[1].dtype())) * in[1]};
  }
  std::optional<Vars> results = passes::past_integer_limits(node.op, in);
  return results ? results : raise_rank(node, in);
}

/// An adaptive Pool whose windows tile the image is a plain one, and one window is a Reduce.
void simplify_pool(Graph& graph, Node& node, op::Pool& pool) {
  const Shape input = graph.shape(node.inputs[0]);
  const Shape image = input.slice(2, input.rank());
  if (image.elements() == 0) return;
  if (pool.adaptive) {
    Shape tile = image;
    for (int axis = 0; axis < tile.rank(); ++axis) {
      if (image[axis] % pool.window.kernel[axis] != 0) return;
      tile[axis] /= pool.window.kernel[axis];
    }
    pool = {.kind = pool.kind,
            .window = Window::of(tile),
            .indices = pool.indices,
            .integers = pool.integers};
    pool.window.strides = tile;
  }
  const Window whole = Window::of(image);
  if (pool.indices || pool.window.kernel != image || pool.window.pads_begin != whole.pads_begin ||
      pool.window.pads_end != whole.pads_end || pool.window.dilations != whole.dilations) {
    return;
  }
  std::vector<int64_t> axes(image.rank());
  std::iota(axes.begin(), axes.end(), 2);
  node.inputs.push_back(graph.add_constant(Tensor::copy_of({image.rank()}, axes)));
  const bool is_max = pool.kind == op::Pool::Kind::kMax;
  node.op = op::Reduce{.kind = is_max ? op::Reduce::Kind::kMax : op::Reduce::Kind::kMean,
                       .integers = pool.integers};
}

void spell_out_attributes(Graph& graph, Node& node) {
  const Shape input = graph.shape(node.inputs[0]);
  if (int64_t* axis = axis_of(node.op)) *axis = normalize_axis(*axis, input.rank());
  if (Window* window = window_of(node.op)) {
    auto* pool = std::get_if<op::Pool>(&node.op);
    if (pool != nullptr && window->padding != Window::Padding::kExplicit) {
      pool->rounding = op::Pool::Rounding::kFloor;
    }
    *window = resolve_window(node.op, input);
    if (auto* conv = std::get_if<op::ConvTranspose>(&node.op)) conv->output_size = {};
    if (pool != nullptr) simplify_pool(graph, node, *pool);
  } else if (auto* resize = std::get_if<op::Resize>(&node.op)) {
    resize->axes = normalize_axes(resize->axes, input.rank());
  } else if (auto* transpose = std::get_if<op::Transpose>(&node.op)) {
    Shape& order = transpose->permutation;
    for (int axis = order.rank(); axis < input.rank(); ++axis) order.push_back(-1 - axis);
    order = normalize_axes(order, input.rank());
  }
}

}  // namespace

Graph specialize(const Graph& general, std::span<const Value> inputs, bool epilogues,
                 const PassObserver& observer) {
  Builder b;
  Vars arguments;
  for (const Value& input : inputs) {
    assert(input.type.is_fixed());
    const Var var = b.input(input.type);
    arguments.push_back(input.constant ? b.constant(input.constant) : var);
  }
  Graph graph = b.finish(b.replay(general, arguments, fit_to_shapes));
  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (!graph.type(id).is_fixed()) fail("{}: its size cannot be worked out", describe(node));
    }
    spell_out_attributes(graph, node);
  }
  after_pass("specialize", graph, observer);
  run_passes(graph, {{"simplify", passes::simplify}, {"fuse_maps", passes::fuse_maps}}, observer);
  if (epilogues) run_passes(graph, {{"fuse_epilogues", passes::fuse_epilogues}}, observer);
  return graph;
}

}  // namespace skiff

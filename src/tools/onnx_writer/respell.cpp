// Respells what the IR can say and ONNX cannot. A second application changes nothing.
#include <algorithm>
#include <set>

#include "base/convert.h"
#include "base/math.h"
#include "builder/arithmetic.h"
#include "builder/attention.h"
#include "builder/axes.h"
#include "ir/geometry.h"
#include "passes/weights/weights.h"
#include "tools/onnx_writer/paddle_operators.h"
#include "tools/onnx_writer/write.h"

namespace skiff::tools {
namespace onnx_writer {
namespace {

using Reduction = op::Reduce::Kind;

Var int64s(Var x) { return x ? cast(x, DType::kInt64) : x; }
Var int64_list(Var x) { return x ? flatten(int64s(x)) : x; }
Var floats(Var x) { return x ? cast(x, DType::kFloat32) : x; }
Vars added(const Op& op, const Vars& in) { return in[0].builder().add_multi(op, in); }

Shape known_list(Var x, const char* what) {
  if (!x.constant()) unsupported("ONNX needs a constant for its {}", what);
  return Shape(to_integers(x.constant()));
}

/// Automatic padding as numbers, where the input's free sizes do not matter.
Window with_known_padding(const Op& op, const Window& window, Var x) {
  if (window.padding == Window::Padding::kExplicit) return window;
  Shape input = {1, 1};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = x.size(axis + 2);
    if (size == kFree && window.strides[axis] > 1) return window;
    input.push_back(size == kFree ? 1 : size);
  }
  return resolve_window(op, input);
}

Vars respell(op::Conv conv, const Vars& in) {
  conv.window = with_known_padding(conv, conv.window, in[0]);
  return added(conv, in);
}

/// ONNX adds cells only at the end, and fewer than a stride. A Pad does all else.
Vars respell(op::ConvTranspose conv, const Vars& in) {
  Builder& b = in[0].builder();
  Window& window = conv.window;
  const int rank = window.rank();
  const auto list = [&](const Shape& values) { return Integers(values).in(b); };
  if (conv.output_size.rank() == 0) window = resolve_window(conv, Shape::filled(rank + 2, 1));
  Var begin = list(window.pads_begin);
  Var end = list(window.pads_end);
  if (conv.output_size.rank() > 0) {
    const Var excess = (dims(in[0], 2) - 1) * list(window.strides) + 1 +
                       (list(window.kernel) - 1) * list(window.dilations) - list(conv.output_size);
    const Var half = (excess - apply(Fn::kMod, excess, 2)) / 2;
    if (window.padding == Window::Padding::kSameUpper) begin = half;
    if (window.padding == Window::Padding::kSameLower) begin = excess - half;
    end = excess - begin;
  }
  conv.output_size = {};
  window.padding = Window::Padding::kExplicit;
  const Tensor least =
      reduce(Reduction::kMin, minimum(begin, end + list(window.strides) - 1), Var(), false)
          .constant();
  if (least && to_integers(least)[0] >= 0) {
    window.pads_begin = known_list(begin, "padding");
    window.pads_end = known_list(end, "padding");
    return added(conv, in);
  }
  window.pads_begin = window.pads_end = Shape::filled(rank, 0);
  const Var full = b.add(conv, {in[0], in[1]});
  const Var y = b.add(op::Pad{}, {full, -concat({begin, end}, 0), Var(), axes_from(full, 2)});
  return {in[2] ? y + along_axis(in[2], y, 1) : y};
}

/// One axis after the other, which is the same for a mean and for a maximum.
Var adaptive_pool(const op::Pool& pool, Var x) {
  const Reduction kind = pool.kind == op::Pool::Kind::kMax ? Reduction::kMax : Reduction::kMean;
  if (pool.indices) unsupported("ONNX has no adaptive pool with indices");
  if (pool.window.kernel.elements() == 1) return reduce(kind, x, axes_from(x, 2), true);
  for (int axis = 2; axis < pool.window.rank() + 2; ++axis) {
    const auto count = static_cast<double>(pool.window.kernel[axis - 2]);
    const Var size = dim(x, axis);
    Vars cells;
    for (int64_t cell = 0; cell < pool.window.kernel[axis - 2]; ++cell) {
      const auto at = static_cast<double>(cell);
      const Var part = slice(x, size * at / count, (size * (at + 1) + (count - 1)) / count, {axis});
      cells.push_back(reduce(kind, part, {axis}, true));
    }
    x = concat(cells, axis);
  }
  return x;
}

Vars respell(op::Pool pool, const Vars& in) {
  using Rounding = op::Pool::Rounding;
  if (pool.adaptive) return {adaptive_pool(pool, in[0])};
  if (pool.window.padding != Window::Padding::kExplicit) pool.rounding = Rounding::kFloor;
  const Window& window = pool.window = with_known_padding(pool, pool.window, in[0]);
  if (pool.rounding != Rounding::kCeil) return added(pool, in);
  const Type paddles = added(pool, in)[0].type();
  pool.rounding = Rounding::kCeilInside;
  Vars results = added(pool, in);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t size = paddles.shape[axis + 2];
    if (size == kFree ? window.pads_end[axis] + window.strides[axis] > window.extent(axis)
                      : size != results[0].size(axis + 2)) {
      unsupported("its last window may hold only padding, and ONNX drops such a window");
    }
  }
  return results;
}

Vars respell(const op::Resize& resize, const Vars& in) {
  const Var scales = in[2] ? flatten(floats(in[2])) : Var();
  return {plain_resize(resize, {in[0], int64_list(in[1]), scales, floats(in[3])})};
}

Vars respell(op::Reduce reduction, const Vars& in) {
  const Var x = in[0];
  const Var axes = int64_list(in[1]);
  if (reduction.kind >= Reduction::kArgMax) known_list(axes, "axis");
  if (x.dtype() == DType::kBool) {
    const Var y = added(reduction, {cast(x, DType::kInt32), axes})[0];
    return {reduction.kind >= Reduction::kArgMax ? y : cast(y, DType::kBool)};
  }
  // As a global pool, which keeps its axes.
  if (reduction.kind == Reduction::kMean && !reduction.keep_dims && x.type().shape.rank() == 4 &&
      axes && axes.constant() && normalize_axes(known_list(axes, "axes"), 4) == Shape{2, 3}) {
    return {squeeze(reduce(Reduction::kMean, x, axes, true), {2, 3})};
  }
  return added(reduction, {x, axes});
}

Vars respell(const op::Cumulative& scan, const Vars& in) {
  if (scan.product) unsupported("ONNX has no running product");
  return added(scan, {in[0], as_scalar(int64s(in[1]))});
}

Vars respell(const op::Norm& norm, const Vars& in) {
  const Var x = in[0];
  const auto is_layers = [&](Var values) {
    if (!x.ranked() || !values.type().is_fixed()) return false;
    const Shape sizes = values.type().shape;
    const Shape normalised = x.type().shape.slice(normalize_axis(norm.axis, x.rank()), x.rank());
    return sizes.rank() == normalised.rank() &&
           std::equal(sizes.begin(), sizes.end(), normalised.begin(),
                      [](int64_t a, int64_t b) { return a == b || (a > 1 && b == kFree); });
  };
  if (norm.center && in[1] && is_layers(in[1]) && (!in[2] || is_layers(in[2]))) {
    return added(norm, in);
  }
  const auto mean = [&](Var v) {
    return reduce(Reduction::kMean, v, axes_from(x, norm.axis), true);
  };
  Var y = norm.center ? x - mean(x) : x;
  y = y / apply(Fn::kSqrt, mean(y * y) + norm.epsilon);
  if (in[1]) y = y * in[1];
  return {in[2] ? y + in[2] : y};
}

/// Whether the scale and the zero point are constants that vary along one axis at most.
bool is_linear_conversion(const Vars& in, DType integers) {
  if (!in[1].constant() || in[1].dtype() != DType::kFloat32 || size_of(integers) > 4) return false;
  const Shape shape = in[1].type().shape;
  const int64_t count = shape.elements();
  const bool by_axis = in[0].ranked() && std::ranges::count(shape, count) > 0;
  return (count == 1 || by_axis) && (!in[2] || (in[2].constant() && in[2].type().shape == shape));
}

Vars respell(const op::Quantize& quantize, const Vars& in) {
  if (size_of(quantize.dtype) == 1 && quantize.max - quantize.min == 255 && !quantize.ties_away &&
      is_linear_conversion(in, quantize.dtype)) {
    const Var zero = filled(in[0].builder(), in[1].type().shape, 0, quantize.dtype);
    return added(quantize, {in[0], in[1], in[2] ? in[2] : zero});
  }
  const Var scaled = cast(in[0], in[1].dtype()) / in[1];
  Var values = apply(Fn::kRound, scaled);
  if (quantize.ties_away) {
    const Var is_tie = equal(apply(Fn::kAbs, scaled - values), 0.5);
    values = select(is_tie, scaled + apply(Fn::kSign, scaled) * 0.5, values);
  }
  if (in[2]) values = values + cast(in[2], values.dtype());
  values = clamp(values, static_cast<double>(quantize.min), static_cast<double>(quantize.max));
  return {cast(values, quantize.dtype)};
}

Vars respell(const op::Dequantize& dequantize, const Vars& in) {
  const DType dtype = in[0].dtype();
  if ((size_of(dtype) == 1 || (dtype == DType::kInt32 && !in[2])) &&
      is_linear_conversion(in, dtype)) {
    return added(dequantize, in);
  }
  const Var values = cast(in[0], in[1].dtype());
  return {(in[2] ? values - cast(in[2], values.dtype()) : values) * in[1]};
}

Var squeezed_if_one(Var x, Var axes) {
  Builder& b = x.builder();
  const Var named = equal(unsqueeze(apply(Fn::kMod, axes, rank_of(x)), {1}), axes_from(x, 0));
  const Var is_named = reduce(Reduction::kMax, int64s(named), {0}, false);
  const Var stays = apply(Fn::kNot, equal(shape_of(x) * is_named, 1));
  return reshape(x, take(shape_of(x), flatten(b.add(op::NonZero{}, {stays})), 0));
}

Var merged(Var x, const Shape& run) {
  const Var before = dims(x, 0, run[0]);
  const int64_t stop = run[1] == -1 ? kEnd : run[1] + 1;
  const Var after = dims(x, stop);
  if (x.ranked() && after.constant()) {
    const Var copies = filled(x.builder(), {before.size(0)}, 0, DType::kInt64);
    return x.builder().add(op::Reshape{},
                           {x, concat({copies, x.builder().integers({-1}), after}, 0)});
  }
  const Var size = reduce(Reduction::kProduct, dims(x, run[0], stop), Var(), true);
  return reshape(x, concat({before, size, after}, 0));
}

Vars respell(op::Reshape shaping, const Vars& in) {
  using Kind = op::Reshape::Kind;
  const Var x = in[0];
  const Var argument = int64_list(in[1]);
  const Type y = added(shaping, in)[0].type();
  const bool lists_axes = shaping.kind >= Kind::kSqueeze && shaping.kind <= Kind::kUnsqueeze;
  if (lists_axes && argument && argument.size(0) == 0) return {x};
  if (shaping.kind == Kind::kMatrix) known_list(argument, "axis");
  if (shaping.kind == Kind::kMerge) return {merged(x, known_list(argument, "axes"))};
  if (shaping.kind != Kind::kSqueezeIf) return added(shaping, {x, argument});
  if (!y.ranked) return {squeezed_if_one(x, argument)};
  std::set<int64_t> ones;
  for (const int64_t axis : known_list(argument, "axes")) {
    if (x.size(axis) == 1) ones.insert(normalize_axis(axis, x.rank()));
  }
  return {ones.empty() ? x : squeeze(x, std::vector(ones.begin(), ones.end()))};
}

Vars respell(const op::Slice& op, const Vars& in) {
  return added(op,
               {in[0], int64_list(in[1]), int64_list(in[2]), int64_list(in[3]), int64_list(in[4])});
}

Vars respell(const op::Pad& pad, const Vars& in) {
  return added(pad,
               {in[0], int64_list(in[1]), in[2] ? as_scalar(in[2]) : Var(), int64_list(in[3])});
}

Vars respell(const op::Expand& op, const Vars& in) { return added(op, {in[0], int64_list(in[1])}); }
Vars respell(const op::TopK& top, const Vars& in) { return added(top, {in[0], int64_list(in[1])}); }
Vars respell(const op::Gather& op, const Vars& in) { return added(op, {in[0], int64s(in[1])}); }
Vars respell(const op::Nms& nms, const Vars& in) { return plain_nms(nms, in); }

Vars respell(op::Scatter scatter, const Vars& in) {
  const Var indices = int64s(in[1]);
  if (scatter.indexing == op::Indexing::kPoints && scatter.axis != 0) {
    unsupported("ONNX has no batch axes in ScatterND");
  }
  if (scatter.indexing != op::Indexing::kSlices) return added(scatter, {in[0], indices, in[2]});
  const int axis = normalize_axis(scatter.axis, in[0].rank());
  const Var updates = reshape(
      in[2], concat({dims(in[0], 0, axis), shape_of(flatten(indices)), dims(in[0], axis + 1)}, 0));
  const Var y = added(op::Scatter{op::Indexing::kPoints, 0, scatter.reduction},
                      {move_axis(in[0], axis, 0), unsqueeze(flatten(indices), {1}),
                       move_axis(updates, axis, 0)})[0];
  return {move_axis(y, 0, axis)};
}

Vars respell(const op::Range& range, const Vars& in) {
  return added(range, {as_scalar(in[0]), as_scalar(in[1]), as_scalar(in[2])});
}

Vars respell(const op::RoiAlign& align, const Vars& in) {
  return added(align, {in[0], in[1], int64s(in[2])});
}

Vars respell(const op::Rnn& rnn, Vars in) {
  if (in[4]) in[4] = cast(in[4], DType::kInt32);
  return added(rnn, in);
}

std::optional<Vars> respell_node(const Node& node, const Vars& in);

/// What `spell` makes of the operands, itself respelt.
template <class Spell>
Vars respell_parts(const Vars& in, const Spell& spell) {
  Builder parts;
  Vars inputs;
  Vars given;
  for (const Var operand : in) {
    inputs.push_back(operand ? parts.input(given.emplace_back(operand).type()) : Var());
  }
  return in[0].builder().replay(parts.finish({spell(inputs)}), given, respell_node);
}

Vars respell(const op::Attention& attention, const Vars& in) {
  return respell_parts(in, [&](const Vars& inputs) { return spell_out(attention, inputs).output; });
}

Vars respell(const op::UpdateCache& update, const Vars& in) {
  return respell_parts(in, [&](const Vars& inputs) { return spell_out(update, inputs); });
}

template <class Other>
Vars respell(const Other& op, const Vars& in) {
  return added(op, in);
}

Var condition(Var x) { return x ? as_scalar(cast(x, DType::kBool)) : x; }

Vars respell(const op::If& choice, const Vars& in) {
  Builder& b = in[0].builder();
  const Vars read(in.begin() + 1, in.end());
  return b.branch(
      condition(in[0]), [&] { return b.replay(*choice.then_branch, read, respell_node); },
      [&] { return b.replay(*choice.else_branch, read, respell_node); });
}

Vars respell(const op::Loop& loop, const Vars& in) {
  if (loop.joined > 0) unsupported("a sequence whose length only a run tells cannot be written");
  Builder& b = (in[0] ? in[0] : in[1]).builder();
  const auto first_read = in.begin() + 2 + static_cast<ptrdiff_t>(loop.carried);
  const Var trips = in[0] ? as_scalar(int64s(in[0])) : Var();
  return b.loop(trips, condition(in[1]), {in.begin() + 2, first_read}, [&](Vars arguments) {
    arguments.insert(arguments.end(), first_read, in.end());
    Vars results = b.replay(*loop.body, arguments, respell_node);
    results[0] = in[1] ? condition(results[0]) : arguments[1];
    return results;
  });
}

std::optional<Vars> respell_node(const Node& node, const Vars& in) {
  const Expr* epilogue = epilogue_of(node.op);
  if (integers_of(node.op) != nullptr || (epilogue != nullptr && !epilogue->empty())) {
    unsupported("ONNX cannot express a layer that is already fused");
  }
  return std::visit([&](const auto& op) { return respell(op, in); }, node.op);
}

}  // namespace
}  // namespace onnx_writer

Graph respelt(Graph graph) {
  passes::unpack_weights(graph);
  Builder b;
  Vars inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(b.input(graph.type(id)));
  return b.finish(b.replay(graph, inputs, onnx_writer::respell_node));
}

}  // namespace skiff::tools

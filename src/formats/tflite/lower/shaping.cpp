// Operators that measure, make, reshape, join and pad tensors.
#include "base/convert.h"
#include "base/math.h"
#include "builder/compositions.h"
#include "builder/random.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// For Item::regrouped, if the new shape only adds and drops axes of size 1.
std::optional<Shape> match_axes(const Item& x, Shape wanted) {
  const int64_t elements = x.var.type().shape.elements();
  if (int64_t* open = std::find(wanted.begin(), wanted.end(), -1); open != wanted.end()) {
    *open = 1;
    if (std::any_of(wanted.begin(), wanted.end(), [](int64_t size) { return size <= 0; }))
      return std::nullopt;
    *open = elements == kFree ? kFree : elements / wanted.elements();
  }
  Shape sources;
  int next = 0;
  const auto skip_ones = [&] {
    while (next < x.rank() && x.size(next) == 1) ++next;
  };
  for (const int64_t size : wanted) {
    if (size != 1) skip_ones();
    const bool matches = next < x.rank() && x.size(next) == size;
    if (!matches && size != 1) return std::nullopt;
    sources.push_back(matches ? next++ : -1);
  }
  skip_ones();
  return next == x.rank() ? std::optional(sources) : std::nullopt;
}

/// 0 the shape, where no operand gives it. Old files write a scalar's as [0].
Item reshape_tensor(const Call& call) {
  auto listed = call.op.options.numbers<Ints, int32_t>(0);
  if (listed == Ints{0}) listed.clear();
  Var shape =
      call.has(1) && call.item(1).rank() == 1 ? call.integers(1) : call.builder().integers(listed);
  // With a free batch the shape is computed, but the converter has noted the other sizes.
  const Ints& declared = call.output().signature;
  if (!shape.constant() && shape.size(0) == std::ssize(declared) &&
      std::count(declared.begin(), declared.end(), kFree) == 1 &&
      std::count(declared.begin(), declared.end(), 0) == 0) {
    shape = call.builder().integers(declared);
  }
  const Item& x = call.item(0);
  if (const Tensor known = shape.constant(); known && x.var.ranked()) {
    if (const auto sources = match_axes(x, Shape(known.values<int64_t>())))
      return x.regrouped(*sources);
  }
  return {reshape(call[0], shape)};
}

Item with_new_axis(const Item& x, int64_t axis) {
  const int added = normalize_axis(axis, x.rank() + 1);
  Shape sources;
  for (int i = 0; i <= x.rank(); ++i) sources.push_back(i == added ? -1 : i < added ? i : i - 1);
  return x.regrouped(sources);
}

/// 0 the axes; none means all of size 1.
Item squeeze_tensor(const Call& call) {
  const Item& x = call.item(0);
  auto axes = call.op.options.numbers<Ints, int32_t>(0);
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  const Ints& declared = call.input(0).signature;
  Shape sources;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size =
        x.size(axis) == kFree && axis < std::ssize(declared) ? declared[axis] : x.size(axis);
    if (axes.empty() ? size != 1 : std::count(axes.begin(), axes.end(), axis) == 0)
      sources.push_back(axis);
  }
  return x.regrouped(sources);
}

Item transpose_tensor(const Call& call) {
  const Ints permutation = call.known(1);
  Item x = call.item(0);
  require(std::ssize(permutation) == x.rank(), "cannot permute {} by {} axes", x.var.type(),
          permutation.size());
  Shape order = Shape::filled(x.rank(), -1);
  for (int axis = 0; axis < x.rank(); ++axis) order[x.position(permutation[axis])] = axis;
  require(std::count(order.begin(), order.end(), -1) == 0, "its permutation repeats an axis");
  x.order = order == file_order(x.rank()) ? Shape() : order;
  return x;
}

Item join_along(const Items& parts, int64_t axis) {
  const Aligned all(parts);
  require(!parts.empty(), "there is nothing to join");
  const Item first{all.vars[0], all.order};
  return first.with(concat(all.vars, first.position(axis)));
}

/// 0 axis, 1 activation, which LiteRT does not have either
Item concatenate(const Call& call) {
  if (call.flag(1)) unsupported("a fused activation is not supported");
  return join_along(call.items, call.integer(0));
}

/// 1 axis
Item pack_tensors(const Call& call) {
  Items parts;
  for (const Item& item : call.items) parts.push_back(with_new_axis(item, call.integer(1)));
  return join_along(parts, call.integer(1));
}

/// The operand [rank, 2] as its two columns, in the order of x's own axes.
std::pair<Var, Var> paddings_of(const Call& call) {
  const Item& x = call.item(0);
  const Var pairs =
      take(reshape(call.integers(1), {x.rank(), 2}), Integers(x.axes()).in(call.builder()), 0);
  return {flatten(part_of(pairs, 1, 0)), flatten(part_of(pairs, 1, 1))};
}

Item pad_tensor(const Call& call, op::Pad::Mode mode) {
  const auto [begins, ends] = paddings_of(call);
  return call.item(0).with(call.builder().add(
      op::Pad{mode}, {call.item(0).var, concat({begins, ends}, 0), call.plain(2)}));
}

/// 0 whether the edge is mirrored too
Item mirror_pad(const Call& call) {
  if (!call.flag(0)) return pad_tensor(call, op::Pad::Mode::kReflect);
  const auto [begins, ends] = paddings_of(call);
  Var x = call.item(0).var;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Var before = part_of(begins, 0, axis);
    const Var after = part_of(ends, 0, axis);
    if (const Tensor added = (before + after).constant(); added && to_integers(added)[0] == 0)
      continue;
    const auto mirrored = [&](Var part) { return slice(part, {-1}, {INT64_MIN}, {axis}, {-1}); };
    x = concat({mirrored(slice(x, {0}, before, {axis})), x,
                mirrored(slice(x, dim(x, axis) - after, {kEnd}, {axis}))},
               axis);
  }
  return call.item(0).with(x);
}

Item tile_tensor(const Call& call) {
  const Item& x = call.item(0);
  return x.with(tile(x.var, take(call.integers(1), Integers(x.axes()).in(call.builder()), 0)));
}

/// 0 block
template <Var (*kRearrange)(Var, int64_t, BlockOrder)>
Item rearrange_blocks(const Call& call) {
  return as_image(kRearrange(call.image(0), call.integer(0), BlockOrder::kBlockFirst));
}

/// The blocks of SPACE_TO_BATCH_ND and its inverse. With `first` axes before the spatial ones, they
/// are [block..., first..., size..., rest...] in the batch, and [first..., (size, block)...,
/// rest...] in space.
struct BatchBlocks {
  explicit BatchBlocks(const Call& call)
      : blocks(call.integers(1)),
        count(std::ssize(call.known(1))),
        margins(reshape(call.integers(2), {count, 2})),
        x(call.item(0)) {
    const int rank = x.rank();
    require(count < rank, "{} block sizes do not suit {}", count, x.var.type());
    if (count == rank - 2 && x.order == channels_first(rank)) {
      first = 2;
    } else {
      x = {call[0]};
    }
    for (int64_t i = 0; i < count; ++i) {
      spatial.push_back(first + i);
      to_batch.push_back(first + 2 * i + 1);
    }
    for (int64_t axis = 0; axis < rank + count; ++axis) {
      if (std::count(to_batch.begin(), to_batch.end(), axis) == 0) to_batch.push_back(axis);
    }
  }

  Var margin(int side) const { return flatten(part_of(margins, 1, side)); }
  Var spatial_sizes(Var y) const { return dims(y, first, first + count); }

  Var blocks;
  int64_t count;
  Var margins;
  Item x;
  int64_t first = 1;
  Shape spatial;
  Shape to_batch;
};

Item space_to_batch(const Call& call) {
  const BatchBlocks how(call);
  const Var pads = concat({how.margin(0), how.margin(1)}, 0);
  const Var x = call.builder().add(
      op::Pad{}, {how.x.var, pads, Var(), Integers(how.spatial).in(call.builder())});
  const Var sizes = how.spatial_sizes(x) / how.blocks;
  const Var pairs = flatten(concat({unsqueeze(sizes, {1}), unsqueeze(how.blocks, {1})}, 1));
  const Var split =
      reshape(x, concat({dims(x, 0, how.first), pairs, dims(x, how.first + how.count)}, 0));
  return how.x.with(merge_axes(transpose(split, how.to_batch), 0, how.count));
}

Item batch_to_space(const Call& call) {
  const BatchBlocks how(call);
  const Var shape = concat({how.blocks, call.builder().integers({-1}), dims(how.x.var, 1)}, 0);
  Var whole = Item{reshape(how.x.var, shape), how.to_batch}.in_file_order();
  for (const int64_t axis : how.spatial) whole = merge_axes(whole, axis, axis + 1);
  return how.x.with(
      slice(whole, how.margin(0), how.spatial_sizes(whole) - how.margin(1), how.spatial));
}

Var shape_tensor(const Call& call) {
  const Item& x = call.item(0);
  const Var sizes = shape_of(x.var);
  return cast(x.order.rank() == 0 ? sizes : take(sizes, x.positions(), 0), call.output().dtype());
}

Var broadcast_shapes(const Call& call) {
  const Var rank = maximum(dim(call[0], 0), dim(call[1], 0));
  const auto extended = [&](Var shape) {
    return concat({filled(call.builder(), rank - dim(shape, 0), 1, shape.dtype()), shape}, 0);
  };
  const Var first = extended(call[0]);
  return select(equal(first, 1), extended(call[1]), first);
}

/// 0 and 1 seeds; without either, each run differs.
int64_t seed_of(const Call& call) {
  const auto seed = call.op.options.number<uint64_t>(0);
  const auto second = call.op.options.number<uint64_t>(1);
  return (seed | second) == 0 ? -1
                              : static_cast<int64_t>((seed * 0x9e3779b9U + second) & INT64_MAX);
}

Var draw_classes(const Call& call) {
  const Var shares = call.builder().add(op::Softmax{}, {call[0]});
  return cast(multinomial(shares, call.integers(1), seed_of(call)), call.output().dtype());
}

constexpr OperatorImporter kShapingImporters[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space, kAnyOrder | kCopies},
    {"BROADCAST_ARGS", broadcast_shapes},
    {"BROADCAST_TO", [](const Call& n) { return expand(n[0], n.integers(1)); }, kCopies},
    {"CONCATENATION", concatenate, kAnyOrder | kJoins},
    {"DEPTH_TO_SPACE", rearrange_blocks<depth_to_space>, kImages | kCopies},
    {"EXPAND_DIMS", [](const Call& n) { return with_new_axis(n.item(0), n.known_number(1)); },
     kCopies},
    {"FILL", [](const Call& n) { return expand(n.plain(1), n.integers(0)); }},
    {"MIRROR_PAD", mirror_pad, kAnyOrder | kCopies},
    {"MULTINOMIAL", draw_classes},
    {"PACK", pack_tensors, kJoins},
    {"PAD", [](const Call& n) { return pad_tensor(n, op::Pad::Mode::kConstant); },
     kAnyOrder | kCopies},
    {"PADV2", [](const Call& n) { return pad_tensor(n, op::Pad::Mode::kConstant); }, kAnyOrder},
    {"RANDOM_STANDARD_NORMAL",
     [](const Call& n) { return normal_noise(n.integers(0), seed_of(n)); }},
    {"RANDOM_UNIFORM", [](const Call& n) { return uniform_noise(n.integers(0), seed_of(n)); }},
    {"RANGE",
     [](const Call& n) {
       return n.builder().add(op::Range{}, {n[0], n[1], n[2]});
     }},
    {"RANK", [](const Call& n) { return cast(as_scalar(rank_of(n.item(0).var)), DType::kInt32); }},
    {"RESHAPE", reshape_tensor, kCopies},
    {"SHAPE", shape_tensor, kComplex},
    {"SPACE_TO_BATCH_ND", space_to_batch, kAnyOrder | kCopies},
    {"SPACE_TO_DEPTH", rearrange_blocks<space_to_depth>, kImages | kCopies},
    {"SQUEEZE", squeeze_tensor, kCopies},
    {"TILE", tile_tensor, kAnyOrder | kCopies},
    {"TRANSPOSE", transpose_tensor, kCopies},
};

}  // namespace

Var fit_rows(Var x, Var size, double value) {
  const Var filling = filled(x.builder(), concat({size, dims(x, 1)}, 0), value, x.dtype());
  return slice(concat({x, filling}, 0), {0}, size, {0});
}

OperatorImporters shaping_importers() { return kShapingImporters; }

}  // namespace skiff::tflite

// Operators that make, measure, reshape, cut and join tensors.
#include "base/convert.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

using Reshape = op::Reshape;

Items constant(const Call& node) {
  Builder& builder = node.builder();
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (node.has(name)) return {node.tensor(name)};
  }
  if (node.has("value_int")) return {{as_scalar(builder.integers({node.integer("value_int")}))}};
  if (node.has("value_ints")) return {{builder.integers(node.integers("value_ints"))}};
  if (node.has("value_float")) return {{builder.scalar(node.number("value_float", 0))}};
  if (node.has("value_floats")) {
    const std::vector<float> values = node.numbers("value_floats");
    return {{builder.constant(Tensor::copy_of({std::ssize(values)}, values))}};
  }
  require(node.has("value_string") || node.has("value_strings"), "it has no value");
  unsupported("element type string is not supported");
}

Var constant_of_shape(const Call& node) {
  const Var value = node.has("value") ? node.tensor("value").var() : node.builder().scalar(0);
  return expand(as_scalar(value), node[0]);
}

Var eye_like(const Call& node) {
  const Var above = iota(dim(node[0], 1)) - unsqueeze(iota(dim(node[0], 0)), {1});
  return cast(equal(above, node.builder().integers({node.integer("k", 0)})),
              node.dtype("dtype", node[0].dtype()));
}

Var shape(const Call& node) {
  if (!node.has("start") && !node.has("end")) return shape_of(node[0]);
  return dims(node[0], node.integer("start", 0), node.integer("end", kEnd));
}

Var reshape_node(const Call& node) {
  const Reshape::Kind kind = node.flag("allowzero") ? Reshape::Kind::kExact : Reshape::Kind::kShape;
  return node.add(Reshape{kind}, {node[0], node.input_or_attribute(1, "shape")});
}

/// Exporters write an empty list of axes for "all of size 1" too.
Var squeeze_node(const Call& node) {
  const Var axes = node.input_or_attribute(1, "axes");
  return squeeze(node[0], axes && flatten(axes).size(0) != 0 ? flatten(axes) : Var());
}

Var slice_node(const Call& node) {
  return slice(node[0], node.input_or_attribute(1, "starts"), node.input_or_attribute(2, "ends"),
               node.input_or_attribute(3, "axes"), node.optional(4));
}

Vars split_node(const Call& node) {
  const int64_t axis = node.integer("axis", 0);
  const auto count = static_cast<int64_t>(node.output_count());
  require(count > 0, "it has no outputs");
  require(node.integer("num_outputs", count) == count, "num_outputs is {}, but it has {} outputs",
          node.integer("num_outputs", count), count);
  Var sizes = node.input_or_attribute(1, "split");
  if (!sizes || sizes.size(0) == 0) {
    // Equal parts, of which the last may be smaller.
    const Var total = dim(node[0], axis);
    const Var parts = node.builder().integers({count});
    const Var part = (total + parts - 1) / parts;
    sizes = clamp(total - iota(parts) * part, 0, part);
  }
  return split(node[0], sizes, count, axis);
}

Var pad(const Call& node) {
  const Var x = node[0];
  Var value = node.optional(2);
  if (!value && node.has("value"))
    value = node.builder().scalar(node.number("value", 0), x.dtype());
  if (value && flatten(value).size(0) == 0) value = {};
  return node.add(
      op::Pad{node.choice<op::Pad::Mode>("mode", {"constant", "reflect", "edge", "wrap"})},
      {x, node.input_or_attribute(1, "pads"), value, node.optional(3)});
}

Var center_crop_pad(const Call& node) {
  const Var x = node[0];
  const Var axes =
      node.has("axes") ? node.builder().integers(node.integers("axes")) : axes_from(x, 0);
  const Var growth = cast(node[1], DType::kInt64) - take(shape_of(x), axes, 0);
  const Var before = growth / 2;
  return node.add(op::Pad{}, {x, concat({before, growth - before}, 0), Var(), axes});
}

Var trilu(const Call& node) {
  const Var diagonal = node.optional(1) ? node[1] : node.builder().integers({0});
  return triangle(node[0], diagonal, node.flag("upper", true));
}

Var concat_node(const Call& node) {
  return concat(node.inputs(), node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis"));
}

template <Var (*kMove)(Var, int64_t, BlockOrder)>
Var move_blocks(const Call& node) {
  return kMove(node[0], node.integer("blocksize"), node.choice<BlockOrder>("mode", {"DCR", "CRD"}));
}

Var range(const Call& node) {
  node.ignore_precision("stash_type");
  return node.add(op::Range{}, {node[0], node[1], node[2]});
}

constexpr OperatorImporter kShaping[] = {
    {"CenterCropPad", center_crop_pad},
    {"Concat", concat_node},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", move_blocks<depth_to_space>},
    {"Expand", [](const Call& n) { return expand(n[0], flatten(n[1])); }},
    {"EyeLike", eye_like},
    {"Flatten",
     [](const Call& n) {
       return n.add(Reshape{Reshape::Kind::kMatrix},
                    {n[0], n.builder().integers({n.integer("axis", 1)})});
     }},
    {"Identity", [](const Call& n) { return Items{n.item(0)}; }},
    {"Pad", pad},
    {"Range", range},
    {"Reshape", reshape_node},
    {"Shape", shape},
    {"Size",
     [](const Call& n) {
       return reduce(op::Reduce::Kind::kProduct, shape_of(n[0]), Var(), false);
     }},
    {"Slice", slice_node},
    {"SpaceToDepth", move_blocks<space_to_depth>},
    {"Split", split_node},
    {"Squeeze", squeeze_node},
    {"Tile", [](const Call& n) { return tile(n[0], n[1]); }},
    {"Transpose", [](const Call& n) { return transpose(n[0], Shape(n.integers("perm"))); }},
    {"Trilu", trilu},
    {"Unsqueeze",
     [](const Call& n) { return unsqueeze(n[0], flatten(n.input_or_attribute(1, "axes"))); }},
    {"com.microsoft.Trilu", trilu},
};

}  // namespace

Vars split(Var x, Var sizes, int64_t count, int64_t axis) {
  sizes = cast(sizes, DType::kInt64);
  require(!sizes.ranked() || sizes.rank() == 1, "expected a list of sizes, found {}", sizes.type());
  require(sizes.size(0) == count || sizes.size(0) == kFree, "expected {} sizes, found {}", count,
          sizes.size(0));
  if (const Tensor known = sizes.constant()) {
    for (const int64_t size : known.values<int64_t>()) require(size >= 0, "a size is {}", size);
  }
  // A slice would clamp sizes that do not add up to the axis, so they are checked: now if they are
  // known, and otherwise by a reshape that can only refuse them.
  Var total = reduce(op::Reduce::Kind::kSum, sizes, {0}, true);
  if (total.constant() && x.size(axis) != kFree) {
    const int64_t sum = to_integers(total.constant())[0];
    require(sum == x.size(axis), "the sizes add up to {}, but the axis has {}", sum, x.size(axis));
  } else {
    const Var ones = reshape(filled(x.builder(), dim(x, axis), 1, DType::kInt64), total);
    total = reduce(op::Reduce::Kind::kSum, ones, {0}, true);
  }
  Vars parts;
  Var start = x.builder().integers({0});
  for (int64_t i = 0; i < count; ++i) {
    const Var end = i + 1 == count ? total : start + slice(sizes, {i}, {i + 1}, {0});
    parts.push_back(slice(x, start, end, {axis}));
    start = end;
  }
  return parts;
}

OperatorImporters shaping_importers() { return kShaping; }

}  // namespace skiff::onnx

// The operators that measure, reshape, join, repeat and pad tensors.
#include "base/math.h"
#include "builder/compositions.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

using Kind = op::Reshape::Kind;

Var identity(const Call& c) { return c.x(); }

Var reshape_to(const Call& c) {
  return c.builder().add(op::Reshape{Kind::kShape}, {c.x(), c.integers("shape")});
}

Var as_matrix(const Call& c) {
  return c.builder().add(op::Reshape{Kind::kMatrix}, {c.x(), c.integers("axis", {1})});
}

Var flatten_range(const Call& c) {
  return merge_axes(c.x(), c.integer("start_axis", 1), c.integer("stop_axis", 1));
}

/// Paddle keeps a named axis whose size is not 1. Where the file says that it is 1, trusting that
/// fixes the rank; a run that proves it wrong fails.
Var squeeze_axes(const Call& c) {
  const Var x = c.x();
  const Var axes = c.integers("axes");
  if (x.ranked() && x.rank() == 0) return x;
  if (axes.size(0) == 0) return c.builder().add(op::Reshape{Kind::kSqueeze}, {x});
  const Variable* declared = c.interpreter().declared(c.input_names("X")[0]);
  bool certain =
      declared != nullptr && axes.constant() && x.ranked() && declared->shape.rank() == x.rank();
  for (const int64_t axis : certain ? c.ints("axes") : Ints()) {
    certain = certain && declared->shape[normalize_axis(axis, x.rank())] == 1 && x.size(axis) <= 1;
  }
  return c.builder().add(op::Reshape{certain ? Kind::kSqueeze : Kind::kSqueezeIf}, {x, axes});
}

/// Each axis counts in the result of those before it.
Var unsqueeze_axes(const Call& c) {
  const Var axes = c.integers("axes");
  if (axes.size(0) == kFree) return unsqueeze(c.x(), axes);
  Var x = c.x();
  for (int64_t i = 0; i < axes.size(0); ++i) x = unsqueeze(x, part(axes, {i}, {i + 1}));
  return x;
}

Var permute(const Call& c) { return transpose(c.x(), Shape(c.ints("axis"))); }

/// A list or a shape with leading ones, up to the length `rank`.
Var widened(Var list, int64_t rank) {
  if (list.size(0) == kFree) unsupported("the length of a list is unknown until the model runs");
  const Shape ones = Shape::filled(std::max<int64_t>(rank - list.size(0), 0), 1);
  return concat({Integers(ones).in(list.builder()), list}, 0);
}

Var repeat_whole(const Call& c, std::string_view attribute) {
  Var x = c.x();
  const Var repeats = widened(c.integers(attribute), x.rank());
  while (x.rank() < repeats.size(0)) x = unsqueeze(x, {0});
  return tile(x, repeats);
}

Var expand_to_shape(const Call& c) {
  const Var shape = c.integers("shape");
  return expand(c.x(), select(less(shape, 0), 1, shape));
}

Var expand_like(const Call& c) {
  for (const std::string_view slot : {"Y", "target_tensor"}) {
    if (!c.has(slot)) continue;
    c.overridden("target_shape");
    return expand(c.x(), shape_of(c.input(slot)));
  }
  const Var shape = c.integers("target_shape");
  return expand(c.x(), select(less(shape, 0), 1, shape));
}

Var tile_like(const Call& c) {
  return tile(c.x(), shape_of(c.input("target_tensor")) / shape_of(c.x()));
}

Var meshgrid(const Call& c) {
  Vars lines = c.inputs("X");
  for (size_t i = 0; i < lines.size(); ++i) {
    Shape shape = Shape::filled(std::ssize(lines), 1);
    shape[static_cast<int64_t>(i)] = -1;
    lines[i] = reshape(lines[i], shape);
  }
  c.set("Out", broadcast_all(lines));
  return {};
}

Var repeat_interleave(const Call& c) {
  const int64_t axis = c.integer("dim", 0);
  if (!c.has("RepeatsTensor")) {
    const Var repeats = c.builder().integers({c.integer("Repeats")});
    return take(c.x(), iota(dim(c.x(), axis) * repeats) / repeats, axis);
  }
  c.overridden("Repeats");
  const Var counts = expand(c.integers("RepeatsTensor"), dim(c.x(), axis));
  return take(c.x(), owners(counts, reduce(ReduceKind::kSum, counts, Var(), true)), axis);
}

/// `pads` has a beginning and an end for each of `axes` in turn.
Var pad_pairs(const Call& c, Var x, const Integers& axes, std::string_view value) {
  using PadMode = op::Pad::Mode;
  const std::string name = c.choice("mode", "constant reflect edge replicate circular");
  PadMode mode = PadMode::kConstant;
  if (name == "reflect") mode = PadMode::kReflect;
  if (name == "edge" || name == "replicate") mode = PadMode::kEdge;
  if (name == "circular") mode = PadMode::kWrap;
  const Var pads = flatten(transpose(reshape(c.integers("paddings"), {-1, 2}), {1, 0}));
  return c.builder().add(op::Pad{mode},
                         {x, pads, c.scalar(value, 0, x.dtype()), axes.in(c.builder())});
}

Var pad_2d(const Call& c) {
  return pad_pairs(c, c.x(), channels_last(c) ? Ints{1, 2} : Ints{2, 3}, "pad_value");
}

Var pad_3d(const Call& c) {
  return pad_pairs(c, c.x(), channels_last(c) ? Ints{3, 2, 1} : Ints{4, 3, 2}, "value");
}

Var triangle_of(const Call& c, bool upper) {
  return triangle(c.x(), c.scalar("diagonal", 0, DType::kInt64), upper);
}

constexpr OperatorImporter kMovement[] = {
    {"is_empty", [](const Call& c) { return as_scalar(equal(count_of(c.x()), 0)); }},
    {"shape", [](const Call& c) { return cast(dims(c.input("Input"), 0), DType::kInt32); }},
    {"shape64", [](const Call& c) { return dims(c.input("input"), 0); }, "out"},
    {"size", [](const Call& c) { return as_scalar(count_of(c.input("Input"))); }},

    {"memcpy", identity},
    {"print", [](const Call& c) { return c.input("In"); }},
    {"share_data", identity},

    {"flatten", as_matrix},
    {"flatten2", as_matrix},
    {"flatten_contiguous_range", flatten_range},
    {"reshape", reshape_to},
    {"reshape2", reshape_to},
    {"squeeze", squeeze_axes},
    {"squeeze2", squeeze_axes},
    {"transpose", permute},
    {"transpose2", permute},
    {"unsqueeze", unsqueeze_axes},
    {"unsqueeze2", unsqueeze_axes},

    {"broadcast_tensors",
     [](const Call& c) {
       c.set("Out", broadcast_all(c.inputs("X")));
       return Var();
     }},
    {"concat", [](const Call& c) { return concat(c.inputs("X"), c.integer("axis", 0)); }},
    {"expand", [](const Call& c) { return repeat_whole(c, "expand_times"); }},
    {"expand_as", tile_like},
    {"expand_as_v2", expand_like},
    {"expand_v2", expand_to_shape},
    {"meshgrid", meshgrid},
    {"repeat_interleave", repeat_interleave},
    {"stack", [](const Call& c) { return stack(c.inputs("X"), c.integer("axis", 0)); }, "Y"},
    {"tile", [](const Call& c) { return repeat_whole(c, "repeat_times"); }},

    {"pad", [](const Call& c) { return pad_pairs(c, c.x(), Var(), "pad_value"); }},
    {"pad2d", pad_2d},
    {"pad3d", pad_3d},
    {"tril", [](const Call& c) { return triangle_of(c, false); }},
    {"tril_triu", [](const Call& c) { return triangle_of(c, !c.flag("lower")); }},
    {"triu", [](const Call& c) { return triangle_of(c, true); }},
};

}  // namespace

OperatorImporters movement_importers() { return kMovement; }

}  // namespace skiff::paddle

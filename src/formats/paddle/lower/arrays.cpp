// Tensor arrays: the Python lists of a model with control flow. interpreter.h shows their packing.
#include "base/math.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

TensorArray array_in(const Call& c, std::string_view slot) {
  const VariableValue content = c.content(slot);
  require(content.is_array(), "the input {} is not an array", slot);
  return content.array;
}

Var length_of(const TensorArray& array) { return dim(array.counts, 0); }

int rank_of_items(const TensorArray& array) {
  if (array.rank < 0) unsupported("it reads an array before anything is known to be written");
  return array.rank;
}

/// int64 [1]. A negative one counts from the end.
Var position_in(const TensorArray& array, Var index) {
  const Var position = reshape(as_int64(index), {1});
  return select(less(position, 0), position + length_of(array), position);
}

/// The items from `first` up to `end`.
TensorArray items(const TensorArray& array, Var first, Var end) {
  const auto offset = [&](Var position) {
    return reduce(ReduceKind::kSum, part(array.counts, {0}, position), Var(), true);
  };
  const double rank = std::max(array.rank, 0);
  return {part(array.elements, offset(first), offset(end)), part(array.counts, first, end),
          part(array.shapes, first * rank, end * rank), array.rank};
}

TensorArray items_before(const TensorArray& array, Var end) { return items(array, end * 0, end); }
TensorArray items_after(const TensorArray& array, Var position) {
  return items(array, position + 1, length_of(array));
}

TensorArray joined(const TensorArray& a, const TensorArray& b) {
  return {concat({a.elements, b.elements}, 0), concat({a.counts, b.counts}, 0),
          concat({a.shapes, b.shapes}, 0), b.rank};
}

Var item_at(const TensorArray& array, Var position) {
  const int64_t rank = rank_of_items(array);
  const Var shape =
      take(array.shapes,
           position * static_cast<double>(rank) + iota(position.builder().integers({rank})), 0);
  return reshape(items(array, position, position + 1).elements, shape);
}

Var read(const Call& c) {
  const TensorArray array = array_in(c, "X");
  return item_at(array, position_in(array, c.input("I")));
}

TensorArray empty_array(Builder& builder, DType dtype, int rank) {
  const Var none = builder.integers({});
  return {cast(none, dtype), none, none, rank};
}

Var write(const Call& c) {
  Builder& b = c.builder();
  const Var item = c.x();
  require(c.output_names("Out").size() == 1, "it names no array");
  // The array is changed in place. Until its first item, its declared type is only a default.
  TensorArray array = c.interpreter().find(c.output_names("Out")[0]).array;
  if (array.rank < 0) array = empty_array(b, item.dtype(), item.rank());
  if (array.rank != item.rank())
    unsupported("an array holds tensors of ranks {} and {}", array.rank, item.rank());
  const Var position = position_in(array, c.input("I"));
  // Writing past the end leaves empty items between.
  const Var gap = maximum(position - length_of(array), 0);
  const auto zeros = [&](Var count) { return filled(b, count, 0, DType::kInt64); };
  const TensorArray written{flatten(item), concat({zeros(gap), count_of(item)}, 0),
                            concat({zeros(gap * array.rank), shape_of(item)}, 0), array.rank};
  c.set("Out", VariableValue{.array = joined(joined(items_before(array, position), written),
                                             items_after(array, position))});
  return {};
}

Var pop(const Call& c) {
  const TensorArray array = array_in(c, "X");
  const Var position = position_in(array, c.integers("index", {-1}));
  c.set("Array", VariableValue{
                     .array = joined(items_before(array, position), items_after(array, position))});
  return item_at(array, position);
}

Var to_tensor(const Call& c) {
  Builder& b = c.builder();
  const TensorArray array = array_in(c, "X");
  const int rank = rank_of_items(array);
  const Var length = length_of(array);
  const Var shapes = reshape(array.shapes, concat({length, b.integers({rank})}, 0));
  // The row of zeros gives an empty array a shape too.
  const Var largest =
      reshape(reduce(ReduceKind::kMax, concat({shapes, filled(b, {1, rank}, 0, DType::kInt64)}, 0),
                     {0}, false),
              {rank});
  if (c.flag("use_stack")) {
    c.set("OutIndex", filled(b, length, 1, DType::kInt32));
    return move_axis(reshape(array.elements, concat({length, largest}, 0)), 0,
                     c.integer("axis", 0));
  }
  const int axis = normalize_axis(c.integer("axis", 0), rank);
  const Var sizes = pick(shapes, axis, 1);
  c.set("OutIndex", cast(sizes, DType::kInt32));
  const auto shape_with = [&](Var size) {
    return select(equal(iota(b.integers({rank})), axis), size, largest);
  };
  if (axis == 0)
    return reshape(array.elements, shape_with(reduce(ReduceKind::kSum, sizes, Var(), true)));
  const Var nothing = filled(b, shape_with(b.integers({0})), 0, array.elements.dtype());
  return b.loop(length, Var(), {nothing}, [&](const Vars& state) {
    return Vars{state[1], concat({state[2], item_at(array, flatten(state[0]))}, axis)};
  })[0];
}

Var create(const Call& c) {
  c.set("Out",
        VariableValue{.array = empty_array(c.builder(), c.dtype("dtype", DType::kFloat32), -1)});
  return {};
}

Var sub_array(const Call& c, const TensorArray& array) {
  const auto bound = [&](std::string_view name) {
    return clamp(position_in(array, c.integers(name)), 0, length_of(array));
  };
  c.set("Out", VariableValue{.array = items(array, bound("starts"), bound("ends"))});
  return {};
}

constexpr OperatorImporter kArrays[] = {
    {"array_pop", pop},
    {"create_array", create},
    {"lod_array_length", [](const Call& c) { return length_of(array_in(c, "X")); }},
    {"read_from_array", read},
    {"slice_array", [](const Call& c) { return sub_array(c, array_in(c, "X")); }},
    {"tensor_array_to_tensor", to_tensor},
    {"write_to_array", write},
};

}  // namespace

Var slice_array(const Call& c) {
  const TensorArray array = array_in(c, "Input");
  const Strings& names = c.output_names("Out");
  const Variable* result = names.empty() ? nullptr : c.interpreter().declared(names[0]);
  c.overridden("decrease_axis");  // the result's declaration says the same
  if (result != nullptr && result->is_array) return sub_array(c, array);
  c.overridden("ends");
  return item_at(array, position_in(array, c.integers("starts")));
}

OperatorImporters array_importers() { return kArrays; }

}  // namespace skiff::paddle

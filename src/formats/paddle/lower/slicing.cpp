// The operators that cut regular pieces out of a tensor, or write to one.
#include <algorithm>

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

constexpr int64_t kBeforeStart = -kEnd;

/// A backward slice that starts before its axis is empty, where Slice would give the first element.
Var backward_ends(const Call& c, Var ends, Var steps) {
  Builder& b = c.builder();
  const Var backward = less(steps, 0);
  const Tensor count = reduce(ReduceKind::kSum, as_int64(backward), Var(), false).constant();
  if (count && count.values<int64_t>()[0] == 0) return ends;
  const Var sizes = take(shape_of(c.input("Input")), c.integers("axes"), 0);
  return select(both(backward, less(c.integers("starts"), -sizes)), b.integers({kEnd}), ends);
}

/// x[i] is stored as the range from i to i + 1 on a dropped axis, which for i = -1 ends at 0.
Var ends_of(const Call& c, const Shape& dropped, Var steps) {
  const Var ends = steps ? backward_ends(c, c.integers("ends"), steps) : c.integers("ends");
  if (dropped.rank() == 0) return ends;
  Ints past_zero;
  for (const int64_t axis : c.ints("axes")) {
    past_zero.push_back(std::count(dropped.begin(), dropped.end(), axis) > 0 ? kEnd : 0);
  }
  return select(both(equal(c.integers("starts"), -1), equal(ends, 0)),
                c.builder().integers(past_zero), ends);
}

Var slice_tensor(const Call& c) {
  if (c.content("Input").is_array()) return slice_array(c);
  const Shape dropped(c.ints("decrease_axis"));
  const Var steps = c.given("strides") ? c.integers("strides") : Var();
  const Var piece = slice(c.input("Input"), c.integers("starts"), ends_of(c, dropped, steps),
                          c.ints("axes"), steps);
  return dropped.rank() == 0 ? piece : squeeze(piece, dropped);
}

Var crop(const Call& c) {
  const Var x = c.x();
  const Var first = c.given("offsets") ? c.integers("offsets") : shape_of(x) * 0;
  c.overridden("shape");  // by a Y
  const Var sizes = c.has("Y") ? shape_of(c.input("Y")) : c.integers("shape");
  return slice(x, first, select(less(sizes, 0), shape_of(x), first + sizes), Var());
}

Var split(const Call& c) {
  Builder& b = c.builder();
  const Var x = c.x();
  const int64_t axis = c.integer("axis", 0);
  const int64_t count = std::ssize(c.output_names("Out"));
  Var sizes;
  Var total = dim(x, axis);
  const int64_t equal_parts = c.integer("num", 0);
  require(equal_parts <= 0 || equal_parts == count, "its num is {}, but it has {} outputs",
          equal_parts, count);
  if (equal_parts <= 0 && c.given("sections")) {
    const Var given = reshape(c.integers("sections"), {count});
    const Var rest = total - reduce(ReduceKind::kSum, maximum(given, 0), Var(), true);
    sizes = select(less(given, 0), rest, given);
  } else {
    c.overridden("sections");
    sizes = expand(total / b.integers({count}), {count});
  }
  // This reshape fails unless the parts add up to the axis.
  const Var ends = b.add(op::Cumulative{}, {sizes, b.scalar(0, DType::kInt64)});
  const Var checked = dim(reshape(iota(total), part(ends, {-1}, {kEnd})), 0);
  Vars parts;
  Var first = b.integers({0});
  for (int64_t i = 0; i < count; ++i) {
    const Var end = i + 1 < count ? part(ends, {i}, {i + 1}) : checked;
    parts.push_back(slice(x, std::exchange(first, end), end, {axis}));
  }
  c.set("Out", parts);
  return {};
}

Var unstack(const Call& c, std::string_view slot) {
  const int64_t axis = c.integer("axis", 0);
  const int64_t count = std::ssize(c.output_names(slot));
  Vars items;
  for (int64_t i = 0; i < count; ++i) {
    // The last runs to the end, so a longer axis is an error and is not cut short.
    items.push_back(squeeze(slice(c.x(), {i}, {i + 1 < count ? i + 1 : kEnd}, {axis}), {axis}));
  }
  c.set(slot, items);
  return {};
}

/// Paddle 1 called them dims.
Ints axes_or_dims(const Call& c) { return c.ints(c.given("dims") ? "dims" : "axis"); }

Var flip(const Call& c) {
  Var x = c.x();
  for (const int64_t axis : axes_or_dims(c)) x = slice(x, {-1}, {kBeforeStart}, {axis}, {-1});
  return x;
}

Var roll(const Call& c) {
  const Ints named = axes_or_dims(c);
  const Ints axes = named.empty() ? Ints{0} : named;
  const Var shifts = c.integers("shifts");
  Var x = named.empty() ? flatten(c.x()) : c.x();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = axes[i];
    const Var cut = apply(Fn::kMod, -part(shifts, {i}, {i + 1}), dim(x, axis));
    x = concat({slice(x, cut, {kEnd}, {axis}), slice(x, {0}, cut, {axis})}, axis);
  }
  return named.empty() ? reshape(x, shape_of(c.x())) : x;
}

Var assigned_value(const Call& c, DType dtype) {
  if (!c.has("ValueTensor")) return listed_values(c, dtype);
  c.overridden("shape values");
  return cast(c.input("ValueTensor"), dtype);
}

/// The region as Python's index shows it: without the dropped axes, and with those for `None`.
Var as_indexed(const Call& c, Var region) {
  const Ints dropped = c.ints("decrease_axes");
  Var view = squeeze(region, dropped);
  int64_t added = 0;
  for (const int64_t axis : c.ints("none_axes")) {
    const int64_t gone =
        std::count_if(dropped.begin(), dropped.end(), [&](int64_t other) { return other < axis; });
    view = unsqueeze(view, {std::min<int64_t>(axis - gone + added++, view.rank())});
  }
  return view;
}

/// Narrows x one axis at a time, and scatters each piece back into the one that it came from.
Var set_value(const Call& c) {
  const Ints axes = c.ints("axes");
  const Var starts = c.integers("starts");
  const Var steps = c.given("steps") ? c.integers("steps") : starts * 0 + 1;
  const Var ends = ends_of(c, Shape(c.ints("decrease_axes")), steps);
  Vars pieces{c.input("Input")};
  Vars positions;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const auto item = [&](Var list) { return part(list, {i}, {i + 1}); };
    const Var all = iota(dim(pieces.back(), axes[i]));
    positions.push_back(slice(all, item(starts), item(ends), {0}, item(steps)));
    pieces.push_back(take(pieces.back(), positions.back(), axes[i]));
  }
  const Var value = assigned_value(c, pieces[0].dtype());
  Var updated =
      reshape(expand(value, shape_of(as_indexed(c, pieces.back()))), shape_of(pieces.back()));
  for (size_t i = axes.size(); i-- > 0;) {
    updated = c.builder().add(op::Scatter{op::Indexing::kSlices, axes[i]},
                              {pieces[i], positions[i], updated});
  }
  return updated;
}

constexpr OperatorImporter kSlicing[] = {
    {"crop", crop},
    {"crop_tensor", crop},
    {"flip", flip},
    {"reverse", flip},
    {"roll", roll},
    {"set_value", set_value},
    {"slice", slice_tensor},
    {"split", split},
    {"strided_slice", slice_tensor},
    {"unbind", [](const Call& c) { return unstack(c, "Out"); }},
    {"unstack", [](const Call& c) { return unstack(c, "Y"); }},
};

}  // namespace

OperatorImporters slicing_importers() { return kSlicing; }

}  // namespace skiff::paddle

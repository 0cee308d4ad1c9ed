// Operators that take parts of a tensor. Where a computed position leaves the part's size the same
// they gather it, as a Slice would be planned again for each position.
#include "base/convert.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

Item slice_tensor(const Call& call) {
  const Item& x = call.item(0);
  const Var begins = call.integers(1);
  const Var sizes = call.integers(2);
  const Ints known = sizes.constant() ? call.known(2) : Ints();
  if (begins.constant() || std::ssize(known) != x.rank() ||
      std::count(known.begin(), known.end(), -1) > 0) {
    const Var ends = select(less(sizes, 0), call.builder().integers({kEnd}), begins + sizes);
    return x.with(slice(x.var, begins, ends, x.positions()));
  }
  Var y = x.var;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (known[axis] == x.size(axis)) continue;
    y = take(y, iota(part_of(sizes, 0, axis)) + part_of(begins, 0, axis), x.position(axis));
  }
  return x.with(y);
}

/// Masks with a bit for each entry: 0 no begin, 1 no end, 2 ellipsis, 3 new axis, 4 one index. With
/// 5, ends count from their begins.
Item strided_slice(const Call& call) {
  Builder& builder = call.builder();
  const Item& x = call.item(0);
  const Ints steps = call.known(3);
  require(steps.size() < 32, "it has {} entries", steps.size());
  const auto masked = [&](int mask, size_t entry) {
    return (call.integer(mask) >> entry & 1) != 0;
  };
  Var y = x.var;
  Shape sources;
  int axis = 0;
  const auto keep_all_but = [&](int left) {
    while (axis < x.rank() - left) sources.push_back(axis++);
  };
  for (size_t entry = 0; entry < steps.size(); ++entry) {
    if (masked(2, entry)) {
      int named = 0;
      for (size_t later = entry + 1; later < steps.size(); ++later)
        named += masked(3, later) ? 0 : 1;
      keep_all_but(named);
      continue;
    }
    if (masked(3, entry)) {
      sources.push_back(-1);
      continue;
    }
    const int64_t step = steps[entry];
    const int position = x.position(axis++);
    Var begin = part_of(call.integers(1), 0, static_cast<int64_t>(entry));
    Var end = part_of(call.integers(2), 0, static_cast<int64_t>(entry));
    if (call.flag(5)) end = begin + end;
    if (masked(0, entry)) begin = builder.integers({step > 0 || masked(4, entry) ? 0 : -1});
    if (masked(4, entry)) {
      y = begin.constant()
              ? slice(y, begin, select(equal(begin, -1), builder.integers({kEnd}), begin + 1),
                      {position})
              : take(y, begin, position);
      continue;
    }
    sources.push_back(axis - 1);
    if (masked(0, entry) && masked(1, entry) && step == 1) continue;
    if (masked(1, entry)) end = builder.integers({step > 0 ? kEnd : INT64_MIN});
    y = slice(y, begin, end, {position}, {step});
  }
  keep_all_but(0);
  return x.with(y).regrouped(sources);
}

/// int64 [count] `sizes`
Items split_along(const Call& call, const Item& x, int64_t axis, Var sizes) {
  Items parts;
  Var begin = call.builder().integers({0});
  for (int64_t i = 0; i < std::ssize(call.op.outputs); ++i) {
    const Var end = begin + part_of(sizes, 0, i);
    parts.push_back(x.with(slice(x.var, begin, end, {x.position(axis)})));
    begin = end;
  }
  return parts;
}

Items split_evenly(const Call& call) {
  const Item& x = call.item(1);
  const int64_t axis = call.known_number(0);
  const int64_t count = std::ssize(call.op.outputs);
  require(count > 0 && (x.size(axis) == kFree || x.size(axis) % count == 0),
          "cannot split {} into {} parts", x.size(axis), count);
  return split_along(call, x, axis,
                     expand(dim(x.var, x.position(axis)) / static_cast<double>(count), {count}));
}

/// One size may be -1, for the rest.
Items split_by_sizes(const Call& call) {
  const Item& x = call.item(0);
  const int64_t axis = call.known_number(2);
  Var sizes = call.integers(1);
  const Ints known = sizes.constant() ? call.known(1) : Ints{-1};
  if (std::count(known.begin(), known.end(), -1) > 0) {
    const Var given = reduce(op::Reduce::Kind::kSum, maximum(sizes, 0), {0}, true);
    sizes = select(less(sizes, 0), dim(x.var, x.position(axis)) - given, sizes);
  }
  return split_along(call, x, axis, sizes);
}

/// 1 axis
Items unpack_tensor(const Call& call) {
  const Item& x = call.item(0);
  const int64_t count = std::ssize(call.op.outputs);
  require(may_equal(x.size(call.integer(1)), count), "cannot unpack {} into {} parts", x.var.type(),
          count);
  Shape sources;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.position(axis) != x.position(call.integer(1))) sources.push_back(axis);
  }
  Items parts;
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(x.with(part_of(x.var, x.position(call.integer(1)), i)).regrouped(sources));
  }
  return parts;
}

Item reverse_tensor(const Call& call) {
  const Item& x = call.item(0);
  Var y = x.var;
  for (const int64_t axis : call.known(1))
    y = slice(y, {-1}, {INT64_MIN}, {x.position(axis)}, {-1});
  return x.with(y);
}

/// The start is moved so that the update fits.
Var update_slice(const Call& call) {
  const Var x = call[0];
  Var update = call[1];
  require(update.rank() == x.rank(), "cannot update {} with {}", x.type(), update.type());
  Var is_inside = call.builder().scalar(1, DType::kBool);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) != kFree && x.size(axis) == update.size(axis)) continue;
    const Var size = dim(update, axis);
    const Var offsets =
        iota(dim(x, axis)) - clamp(part_of(call.integers(2), 0, axis), 0, dim(x, axis) - size);
    const Var clamped = clamp(offsets, 0, size - 1);
    if (update.size(axis) != 1) update = take(update, clamped, axis);
    is_inside = apply(Fn::kAnd, is_inside, along_axis(equal(offsets, clamped), x, axis));
  }
  return select(is_inside, update, x);
}

constexpr OperatorImporter kSlicingImporters[] = {
    {"DYNAMIC_UPDATE_SLICE", update_slice},
    {"REVERSE_V2", reverse_tensor, kAnyOrder | kCopies},
    {"SLICE", slice_tensor, kAnyOrder | kCopies},
    {"SPLIT", split_evenly, kAnyOrder | kCopies},
    {"SPLIT_V", split_by_sizes, kAnyOrder | kCopies},
    {"STRIDED_SLICE", strided_slice, kAnyOrder | kCopies},
    {"UNPACK", unpack_tensor, kCopies},
};

}  // namespace

OperatorImporters slicing_importers() { return kSlicingImporters; }

}  // namespace skiff::tflite

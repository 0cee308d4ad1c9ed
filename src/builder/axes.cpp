#include "builder/axes.h"

#include <algorithm>

#include "base/math.h"
#include "builder/arithmetic.h"

namespace skiff {

Var as_scalar(Var x) { return x.ranked() && x.rank() == 0 ? x : reshape(x, Shape()); }

Var flatten(Var x) { return x.ranked() && x.rank() == 1 ? x : reshape(x, {-1}); }

Var rank_of(Var x) { return x.ranked() ? x.builder().integers({x.rank()}) : shape_of(shape_of(x)); }

Var dims(Var x, int64_t first, int64_t last) {
  if (x.ranked()) {
    const auto position = [rank = int64_t{x.rank()}](int64_t axis) {
      return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    const int begin = position(first);
    const Shape sizes = x.type().shape.slice(begin, std::max(begin, position(last)));
    if (sizes.is_fixed()) return Integers(sizes).in(x.builder());
  }
  return slice(shape_of(x), {first}, {last}, {0});
}

Var axes_from(Var x, int64_t first) {
  if (x.ranked() && first != x.rank()) normalize_axis(first, x.rank());
  return slice(iota(rank_of(x)), {first}, {kEnd}, {0});
}

Var along_axis(Var values, Var x, int64_t axis) {
  Builder& builder = x.builder();
  if (x.ranked()) axis = normalize_axis(axis, x.rank()) - x.rank();
  require(axis >= -Shape::kMaxRank, "axis {} is out of range", axis);
  if (axis < 0 && values.ranked()) {
    Shape added;
    for (int64_t next = values.rank(); next < -axis; ++next) added.push_back(next);
    return added.rank() == 0 ? values : unsqueeze(values, added);
  }
  const Var spanned = axis < 0 ? -builder.integers({axis}) : rank_of(x) - builder.integers({axis});
  const Var ones = filled(builder, maximum(spanned - rank_of(values), 0), 1, DType::kInt64);
  return reshape(values, concat({shape_of(values), ones}, 0));
}

Var filled(Builder& builder, const Integers& shape, double value, DType dtype) {
  return expand(builder.scalar(value, dtype), shape);
}

Var move_axis(Var x, int64_t from, int64_t to) {
  const int source = normalize_axis(from, x.rank());
  const int target = normalize_axis(to, x.rank());
  if (source == target) return x;
  Shape permutation;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    if (next == source) ++next;
    permutation.push_back(axis == target ? source : next++);
  }
  return transpose(x, permutation);
}

}  // namespace skiff

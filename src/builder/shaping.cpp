#include "builder/shaping.h"

#include "base/error.h"
#include "builder/arithmetic.h"

namespace skiff {
namespace {

Var reshape_as(op::Reshape::Kind kind, Var x, const Integers& argument) {
  return x.builder().add(op::Reshape{kind}, {x, argument.in(x.builder())});
}

}  // namespace

Var shape_of(Var x) { return x.builder().add(op::ShapeOf{}, {x}); }

Var dim(Var x, int64_t axis) {
  Builder& b = x.builder();
  const int64_t size = x.size(axis);
  return size == kFree ? take(shape_of(x), b.integers({axis}), 0) : b.integers({size});
}

Var reshape(Var x, const Integers& shape) {
  return reshape_as(op::Reshape::Kind::kExact, x, shape);
}

Var squeeze(Var x, const Integers& axes) {
  return reshape_as(op::Reshape::Kind::kSqueeze, x, axes);
}

Var unsqueeze(Var x, const Integers& axes) {
  return reshape_as(op::Reshape::Kind::kUnsqueeze, x, axes);
}

Var merge_axes(Var x, int64_t first, int64_t last) {
  return reshape_as(op::Reshape::Kind::kMerge, x, {first, last});
}

Var transpose(Var x, const Shape& permutation) {
  return x.builder().add(op::Transpose{permutation}, {x});
}

Var slice(Var x, const Integers& starts, const Integers& ends, const Integers& axes,
          const Integers& steps) {
  Builder& b = x.builder();
  return b.add(op::Slice{}, {x, starts.in(b), ends.in(b), axes.in(b), steps.in(b)});
}

Var concat(const Vars& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  return parts[0].builder().add_multi(op::Concat{axis}, parts)[0];
}

Var expand(Var x, const Integers& shape) {
  return x.builder().add(op::Expand{}, {x, shape.in(x.builder())});
}

Var take(Var x, Var indices, int64_t axis) {
  return x.builder().add(op::Gather{op::Indexing::kSlices, axis}, {x, indices});
}

Var iota(Var count) {
  Builder& b = count.builder();
  return b.add(op::Range{}, {b.scalar(0, DType::kInt64), cast(count, DType::kInt64),
                             b.scalar(1, DType::kInt64)});
}

Var reduce(op::Reduce::Kind kind, Var x, const Integers& axes, bool keep_dims) {
  return x.builder().add(op::Reduce{kind, keep_dims}, {x, axes.in(x.builder())});
}

}  // namespace skiff

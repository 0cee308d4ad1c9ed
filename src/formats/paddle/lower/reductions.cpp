// Sums, extremes, norms and sorting.
#include <cmath>

#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

/// An empty list of axes means all of them.
Var axes_of(const Call& c, std::string_view attribute, const Ints& fallback) {
  const Var axes = c.integers(attribute, fallback);
  if (c.flag("reduce_all") || (c.x().ranked() && c.x().rank() == 0)) return {};
  return axes.size(0) == 0 ? Var() : axes;
}

Var reduce_dims(const Call& c, ReduceKind kind, Var x) {
  return reduce(kind, x, axes_of(c, "dim", {0}), c.flag("keep_dim"));
}

template <ReduceKind kKind>
Var reduction(const Call& c) {
  return reduce_dims(c, kKind, c.x());
}

Var sum(const Call& c) {
  const DType given = c.x().dtype();
  const bool widens = given == DType::kBool || (given == DType::kInt32 && c.program().has_scalars);
  return reduce_dims(c, ReduceKind::kSum,
                     cast(c.x(), c.dtype("out_dtype", widens ? DType::kInt64 : given)));
}

Var as_bits(Var x) { return cast(cast(x, DType::kBool), DType::kInt32); }

// Counting, and not taking an extreme, gives the right answer for no elements too.
Var any(const Call& c) { return less(0, reduce_dims(c, ReduceKind::kSum, as_bits(c.x()))); }
Var all(const Call& c) { return equal(reduce_dims(c, ReduceKind::kSum, 1 - as_bits(c.x())), 0); }

Var log_sum_exp(const Call& c) {
  const Var axes = axes_of(c, "axis", {});
  const Var largest = reduce(ReduceKind::kMax, c.x(), axes, true);
  const Var offset = select(less(magnitude(largest), INFINITY), largest, 0);
  const Var total = reduce(ReduceKind::kSum, exponential(c.x() - offset), axes, true);
  return reduce(ReduceKind::kSum, apply(Fn::kLog, total) + offset, axes, c.flag("keepdim"));
}

Var p_norm(const Call& c) {
  const double order = c.number("porder", 2);
  const Var sizes = magnitude(c.x());
  const Var axis = c.integers("axis", {-1});
  const auto over_axis = [&](ReduceKind kind, Var x) {
    return reduce(kind, x, c.flag("asvector") ? Var() : axis, c.flag("keepdim"));
  };
  if (std::isinf(order)) return over_axis(order > 0 ? ReduceKind::kMax : ReduceKind::kMin, sizes);
  if (order == 0) return over_axis(ReduceKind::kSum, 1 - cast(equal(sizes, 0), sizes.dtype()));
  if (order == 1) return over_axis(ReduceKind::kSum, sizes);
  if (order == 2) return square_root(over_axis(ReduceKind::kSum, c.x() * c.x()));
  return apply(Fn::kPow, over_axis(ReduceKind::kSum, apply(Fn::kPow, sizes, order)), 1 / order);
}

template <ReduceKind kKind>
Var position_of_extreme(const Call& c) {
  const bool keep = c.flag("keepdims");
  const DType dtype = c.dtype("dtype", DType::kInt64);
  const Var axis = c.integers("axis", {-1});
  // Paddle never picks a NaN over a number.
  const Var x = nan_as(kKind == ReduceKind::kArgMax ? -INFINITY : INFINITY, c.x());
  if (!c.flag("flatten")) return cast(reduce(kKind, x, axis, keep), dtype);
  const Var position = cast(reduce(kKind, flatten(x), {0}, false), dtype);
  return keep ? reshape(position, Shape::filled(c.x().rank(), 1)) : position;
}

Var best(const Call& c, Var count, bool largest) {
  const Vars found =
      c.builder().add_multi(op::TopK{c.integer("axis", -1), largest}, Vars{c.x(), count});
  c.set("Indices", found[1]);
  return found[0];
}

Var top_k(const Call& c) { return best(c, c.integers("k", {1}), c.flag("largest", true)); }

Var running(const Call& c, bool product, std::string_view axis) {
  const op::Cumulative scan{product, c.flag("exclusive"), c.flag("reverse")};
  const Var x = c.flag("flatten") ? flatten(c.x()) : c.x();
  return c.builder().add(scan, {x, c.scalar(axis, -1, DType::kInt64)});
}

Var kth_smallest(const Call& c) {
  const int64_t axis = c.integer("axis", -1);
  const Vars found =
      c.builder().add_multi(op::TopK{axis, false}, Vars{c.x(), c.integers("k", {1})});
  const auto last = [&](Var x) {
    return c.flag("keepdim") ? slice(x, {-1}, {kEnd}, {axis}) : pick(x, -1, axis);
  };
  c.set("Indices", last(found[1]));
  return last(found[0]);
}

Var variance(const Call& c) {
  const Var x = c.input("x");
  const Var axes = c.given("axis") ? c.integers("axis") : Var();
  const Var mean = reduce(ReduceKind::kMean, x, axes, true);
  const Var squares = reduce(ReduceKind::kSum, (x - mean) * (x - mean), axes, c.flag("keepdim"));
  const Var count = cast(as_scalar(count_of(x) / count_of(mean)), x.dtype());
  return squares / maximum(count - c.number("correction", 1), 0);
}

/// A binary search for all the values at once, with Paddle's probes, since a NaN in the sequence
/// makes the result depend on them.
Var search_sorted(const Call& c) {
  Builder& b = c.builder();
  const Var sequence = c.input("SortedSequence");
  const Var values = c.input("Values");
  const bool right = c.flag("right");
  const op::Gather look_up{sequence.rank() > 1 ? op::Indexing::kElements : op::Indexing::kSlices,
                           sequence.rank() - 1};
  const Var size = as_scalar(dim(sequence, -1));
  const auto halve = [&](const Vars& state) {
    const Var first = state[2];
    const Var count = state[3];
    const Var longest = state[4] / 2;
    const Var step = count / 2;
    const Var item = b.add(look_up, {sequence, minimum(first + step, size - 1)});
    const Var passed =
        both(less(0, count), right ? apply(Fn::kNot, less(values, item)) : less(item, values));
    return Vars{less(0, longest), select(passed, first + step + 1, first),
                select(passed, count - step - 1, step), longest};
  };
  const Var zeros = filled(b, shape_of(values), 0, DType::kInt64);
  Var found = reshape(b.loop(Var(), less(0, size), {zeros, zeros + size, size}, halve)[0],
                      shape_of(values));
  // Paddle puts a NaN, and either infinity, after the end.
  if (is_float(values.dtype())) found = select(less(magnitude(values), INFINITY), found, size);
  return cast(found, c.flag("out_int32") ? DType::kInt32 : DType::kInt64);
}

constexpr OperatorImporter kReductions[] = {
    {"arg_max", position_of_extreme<ReduceKind::kArgMax>},
    {"arg_min", position_of_extreme<ReduceKind::kArgMin>},
    {"argsort",
     [](const Call& c) {
       return best(c, dim(c.x(), c.integer("axis", -1)), c.flag("descending"));
     }},
    {"cumprod", [](const Call& c) { return running(c, true, "dim"); }},
    {"cumsum", [](const Call& c) { return running(c, false, "axis"); }},
    {"frobenius_norm",
     [](const Call& c) { return square_root(reduce_dims(c, ReduceKind::kSum, c.x() * c.x())); }},
    {"kthvalue", kth_smallest},
    {"logsumexp", log_sum_exp},
    {"mean", [](const Call& c) { return reduce(ReduceKind::kMean, c.x(), Var(), false); }},
    {"p_norm", p_norm},
    {"reduce_all", all},
    {"reduce_amax", reduction<ReduceKind::kMax>},
    {"reduce_amin", reduction<ReduceKind::kMin>},
    {"reduce_any", any},
    {"reduce_max", reduction<ReduceKind::kMax>},
    {"reduce_mean", reduction<ReduceKind::kMean>},
    {"reduce_min", reduction<ReduceKind::kMin>},
    {"reduce_prod", reduction<ReduceKind::kProduct>},
    {"reduce_sum", sum},
    {"searchsorted", search_sorted},
    {"std", [](const Call& c) { return square_root(variance(c)); }, "out"},
    {"top_k", top_k},
    {"top_k_v2", top_k},
    {"var", variance, "out"},
};

}  // namespace

OperatorImporters reduction_importers() { return kReductions; }

}  // namespace skiff::paddle

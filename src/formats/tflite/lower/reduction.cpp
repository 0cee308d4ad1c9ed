// What works along axes: reductions, running sums, softmax and normalisation.
#include "base/math.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

using ReduceKind = op::Reduce::Kind;

/// `axes` are the file's, and may repeat.
Item reduce_along(const Item& x, ReduceKind kind, const Ints& axes, bool keeps_axes) {
  if (x.rank() == 0) return x;
  Shape is_reduced = Shape::filled(x.rank(), 0);
  for (const int64_t axis : axes) is_reduced[normalize_axis(axis, x.rank())] = 1;
  Shape positions;
  Shape order;
  const Shape own = x.axes();
  for (int position = 0; position < x.rank(); ++position) {
    const int64_t axis = own[position];
    if (is_reduced[axis] != 0) {
      positions.push_back(position);
    } else {
      order.push_back(std::count(is_reduced.begin(), is_reduced.begin() + axis, 0));
    }
  }
  const Var y = reduce(kind, x.var, positions, keeps_axes);
  if (keeps_axes) return x.with(y);
  return {y, order == file_order(order.rank()) ? Shape() : order};
}

/// 0 keep the axes
Item reduce_item(const Call& call, const Item& x, ReduceKind kind) {
  if (call[1].constant()) return reduce_along(x, kind, call.known(1), call.flag(0));
  return {reduce(kind, x.in_file_order(), call.integers(1), call.flag(0))};
}

template <ReduceKind kKind>
Item reduce_numbers(const Call& call) {
  return reduce_item(call, call.item(0), kKind);
}

/// "All" is that none is false.
template <bool kAll>
Item reduce_flags(const Call& call) {
  const Item& x = call.item(0);
  const Var counted = cast(kAll ? apply(Fn::kNot, x.var) : x.var, DType::kInt32);
  const Item count = reduce_item(call, x.with(counted), ReduceKind::kSum);
  return count.with(kAll ? equal(count.var, 0) : less(0, count.var));
}

template <ReduceKind kKind>
Item find_extreme(const Call& call) {
  const Item index = reduce_along(call.item(0), kKind, {call.known_number(1)}, false);
  return index.with(cast(index.var, call.output().dtype()));
}

/// 0 exclusive, 1 reverse
Item running_sum(const Call& call) {
  const Item& x = call.item(0);
  const op::Cumulative sum{.exclusive = call.flag(0), .reverse = call.flag(1)};
  return x.with(call.builder().add(sum, {x.var, take(x.positions(), call.integers(1), 0)}));
}

/// 0 beta
template <bool kLog>
Item softmax_of(const Call& call) {
  const Item& x = call.item(0);
  const Var scaled = kLog || call.number(0) == 1 ? x.var : x.var * call.number(0);
  return x.with(call.builder().add(op::Softmax{x.position(-1), kLog}, {scaled}));
}

/// 0 activation
Item l2_normalize(const Call& call) {
  constexpr double kLeastNorm = 1e-6;
  const Item& x = call.item(0);
  const Var squares = reduce(ReduceKind::kSum, x.var * x.var, {x.position(-1)}, true);
  return x.with(activated(x.var / maximum(apply(Fn::kSqrt, squares), kLeastNorm), call.choice(0)));
}

Items top_k(const Call& call) {
  const Vars top = call.builder().add_multi(op::TopK{}, Vars{call[0], call.integers(1)});
  return {{top[0]}, {cast(top[1], call.output(1).dtype())}};
}

constexpr OperatorImporter kReductionImporters[] = {
    {"ARG_MAX", find_extreme<ReduceKind::kArgMax>},
    {"ARG_MIN", find_extreme<ReduceKind::kArgMin>},
    {"CUMSUM", running_sum, kAnyOrder},
    {"L2_NORMALIZATION", l2_normalize, kAnyOrder},
    {"LOG_SOFTMAX", softmax_of<true>, kAnyOrder},
    {"MEAN", reduce_numbers<ReduceKind::kMean>, kAnyOrder},
    {"REDUCE_ALL", reduce_flags<true>},
    {"REDUCE_ANY", reduce_flags<false>},
    {"REDUCE_MAX", reduce_numbers<ReduceKind::kMax>, kAnyOrder},
    {"REDUCE_MIN", reduce_numbers<ReduceKind::kMin>, kAnyOrder},
    {"REDUCE_PROD", reduce_numbers<ReduceKind::kProduct>, kAnyOrder},
    {"SOFTMAX", softmax_of<false>, kAnyOrder},
    {"SUM", reduce_numbers<ReduceKind::kSum>, kAnyOrder},
    {"TOPK_V2", top_k},
};

}  // namespace

OperatorImporters reduction_importers() { return kReductionImporters; }

}  // namespace skiff::tflite

#include "builder/attention.h"

#include <limits>

#include "builder/arithmetic.h"
#include "builder/axes.h"

namespace skiff {
namespace {

using enum op::Attention::Slot;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// x [batch, heads, tokens, k] @ y [batch, fewer heads, k, n]. The heads of x that share one of y
/// are stacked as rows, so that y is not repeated.
Var grouped_matmul(Var x, Var y) {
  if (x.size(1) != kFree && x.size(1) == y.size(1)) return x.builder().add(op::MatMul{}, {x, y});
  const Var rows = dim(x, 1) / dim(y, 1) * dim(x, 2);
  const Var stacked = reshape(x, concat({dim(x, 0), dim(y, 1), rows, dim(x, 3)}, 0));
  return reshape(x.builder().add(op::MatMul{}, {stacked, y}),
                 concat({dims(x, 0, 3), dim(y, 3)}, 0));
}

Var along_batch(Var integers) {
  return unsqueeze(flatten(cast(integers, DType::kInt64)), {1, 2, 3});
}

/// A bias with one column, or one for each key.
Var fitted_bias(Var bias, Var keys) {
  if (bias.rank() == 0 || bias.size(-1) == 1) return bias;
  Builder& b = bias.builder();
  const Var missing = select(equal(dim(bias, -1), 1), 0, keys - dim(bias, -1));
  return b.add(op::Pad{}, {bias, concat({b.integers({0}), missing}, 0),
                           b.scalar(kHidden, bias.dtype()), b.integers({-1})});
}

/// Whether each query sees each key; absent if all see all.
Var visible_keys(const op::Attention& attention, const Vars& in) {
  Builder& b = in[kQueries].builder();
  const Var keys = iota(dim(in[kKeys], 2));
  Var queries = unsqueeze(iota(dim(in[kQueries], 2)), {1});
  if (in[kFirst]) queries = queries + along_batch(in[kFirst]);
  Var visible;
  const auto limit = [&](Var holds) {
    visible = visible ? apply(Fn::kAnd, visible, holds) : holds;
  };
  if (attention.before >= 0) limit(less_equal(queries - keys, b.integers({attention.before})));
  if (attention.after >= 0) limit(less_equal(keys - queries, b.integers({attention.after})));
  if (in[kLengths]) limit(less(keys, along_batch(in[kLengths])));
  return visible;
}

Var softmax_with_sinks(Var scores, Var sinks) {
  Builder& b = scores.builder();
  if (!sinks) return b.add(op::Softmax{}, {scores});
  const Var column =
      expand(unsqueeze(sinks, {1, 2}), concat({dims(scores, 0, 3), b.integers({1})}, 0));
  return slice(b.add(op::Softmax{}, {concat({scores, column}, 3)}), {0}, {-1}, {3});
}

}  // namespace

AttentionSteps spell_out(const op::Attention& attention, const Vars& in) {
  AttentionSteps steps;
  const DType dtype = in[kQueries].dtype();
  const Var product = grouped_matmul(in[kQueries], transpose(in[kKeys], {0, 1, 3, 2}));
  steps.scores = attention.scale != 0
                     ? product * attention.scale
                     : product * (1 / apply(Fn::kSqrt, cast(dim(in[kQueries], 3), dtype)));
  const float cap = attention.softcap;
  steps.capped = cap > 0 ? apply(Fn::kTanh, steps.scores / cap) * cap : steps.scores;

  const Var bias = in[kBias] ? fitted_bias(in[kBias], dim(in[kKeys], 2)) : Var();
  const Var visible = visible_keys(attention, in);
  const auto hide = [&](Var x) {
    if (bias) x = x + bias;
    return visible ? select(visible, x, kHidden) : x;
  };
  steps.masked = hide(steps.capped);
  steps.shares = softmax_with_sinks(steps.masked, in[kSinks]);

  // What lies past a cache's length may be anything, and 0 times NaN is NaN.
  Var values = in[kValues];
  if (in[kLengths]) {
    const Var rows = unsqueeze(iota(dim(values, 2)), {1});
    values = select(less(rows, along_batch(in[kLengths])), values, 0);
  }
  steps.output = grouped_matmul(steps.shares, values);

  const bool may_be_blind = bias || in[kLengths] || in[kFirst] || attention.before >= 0;
  if (attention.blind_gives_zero && may_be_blind) {
    const Var masks = hide(filled(product.builder(), {1}, 0, dtype));
    const Var blind = equal(reduce(op::Reduce::Kind::kMax, masks, {-1}, true), kHidden);
    steps.shares = select(blind, 0, steps.shares);
    steps.output = select(blind, 0, steps.output);
  }
  return steps;
}

Var spell_out(const op::UpdateCache& /*update*/, const Vars& in) {
  Builder& b = in[0].builder();
  Var cache = in[0];
  if (in[3]) {
    const Var added = flatten(cast(in[3], DType::kInt64)) - dim(cache, 2);
    cache = b.add(op::Pad{}, {cache, concat({b.integers({0}), added}, 0), Var(), b.integers({2})});
  }
  const Var rows = along_batch(in[2]) + unsqueeze(iota(dim(in[1], 2)), {1});
  return b.add(op::Scatter{.axis = 2}, {cache, expand(rows, shape_of(in[1])), in[1]});
}

}  // namespace skiff

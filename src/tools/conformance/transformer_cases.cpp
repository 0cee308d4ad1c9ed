// The parts of transformers, where a back end joins attention, norms and rearrangements to the
// products around them.
#include <cmath>

#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

/// Tokens come from a layer, so they lie as the back end likes and not as the user does.
Var tokens(CaseBuilder& m, Shape shape, int64_t width) {
  shape.push_back(4);
  return dense(m, m.input(shape), width);
}

Var any_mask(CaseBuilder& m, Var scores) {
  const Shape shape = scores.type().shape;
  const Shape keys{shape[0], 1, 1, shape[3]};
  switch (m.integer(0, 4)) {
    case 0: return scores + m.constant(shape.slice(1, 4));
    case 1: {
      // The first keys are hidden from all, as padding on the left is.
      const Var shown = less_equal(m.builder().integers({shape[3] * 2 / 3}),
                                   iota(m.builder().integers({shape[3]})));
      return select(shown, scores, -INFINITY);
    }
    case 2: return select(less(m.input(keys), 0.5), scores + m.constant(shape.slice(2, 4)), -4);
    case 3: {
      const Var windows =
          reshape(scores + m.constant(keys), {1, shape[0] * shape[1], -1, shape[3]});
      return reshape(windows + m.constant({shape[0] * shape[1], 1, shape[3]}), shape_of(scores));
    }
    default: return scores;
  }
}

/// Queries, keys and values from layers of their own, which a back end may join.
Vars projected_attention(CaseBuilder& m) {
  const int64_t batch = m.batch();
  const int64_t heads = m.size(1, 3);
  const int64_t depth = m.chance(0.7) ? 8 * m.size(1, 12) : m.channels(40);
  const int64_t value_depth = m.chance(0.7) ? depth : m.channels(70);
  const Var x = tokens(m, {batch, m.size(4, 70)}, m.channels(24));
  const Var memory = m.chance(0.6) ? x : tokens(m, {batch, m.size(2, 300)}, m.channels(24));
  const auto project = [&](Var from, int64_t size, const Shape& order) {
    return transpose(reshape(dense(m, from, heads * size), {batch, -1, heads, size}), order);
  };
  const double scale = std::pow(static_cast<double>(depth), -0.25);
  const Var q = project(x, depth, {0, 2, 1, 3}) * scale;
  const Var k = project(memory, depth, {0, 2, 3, 1});
  const Var scores = m.add(op::MatMul{}, {q, m.chance() ? k * scale : k / (1 / scale)});
  const Var shares = m.add(op::Softmax{}, {any_mask(m, scores)});
  const Var mixed = m.add(op::MatMul{}, {shares, project(memory, value_depth, {0, 2, 1, 3})});
  const Var merged = merge_axes(transpose(mixed, {0, 2, 1, 3}), 2, 3);
  return {m.chance() ? merged : hard_swish(merged) + m.constant({heads * value_depth})};
}

/// The operator, as a prompt uses it.
Vars grouped_attention(CaseBuilder& m) {
  const int64_t batch = m.batch();
  const int64_t key_heads = m.size(1, 2);
  const int64_t depth = 8 * m.size(1, 8);
  const Var x = tokens(m, {batch, m.size(4, 70)}, 8);
  const auto project = [&](int64_t heads) {
    return transpose(reshape(dense(m, x, heads * depth), {batch, -1, heads, depth}), {0, 2, 1, 3});
  };
  op::Attention attention{.before = m.pick({-1, -1, 5}), .after = m.pick({0, 0, -1})};
  if (m.chance(0.3)) attention.softcap = 2;
  Vars in{project(key_heads * m.in_turn({2, 1, 3})), project(key_heads), project(key_heads)};
  in.resize(op::Attention::kSinks + 1);
  if (m.chance(0.4)) in[op::Attention::kBias] = m.input({x.size(1), x.size(1)});
  return m.builder().add_multi(attention, in);
}

/// A norm before a block or after one, when the residual reads it too.
Vars normed_layers(CaseBuilder& m) {
  const int64_t width = m.chance() ? 8 * m.size(1, 30) : 7 + m.channels(90);
  const Var x = tokens(m, {m.batch(), m.size(1, 70)}, width) + m.pick({0, 0, 3});
  const Var normal =
      m.chance(0.7) ? layer_norm(m, x) : m.add(op::Norm{.center = false}, {x, m.constant({width})});
  const Var inner = activation(m, dense(m, normal, m.channels(200)));
  const Var y = dense(m, inner, width) + m.in_turn({normal, x});
  return m.chance(0.25) ? Vars{y, normal} : Vars{y};
}

Var roll(Var x, int64_t shift, int64_t axis) {
  return concat({slice(x, {shift}, {x.size(axis)}, {axis}), slice(x, {0}, {shift}, {axis})}, axis);
}

/// Swin's tokens are rolled and dealt into windows for a layer, and then put back.
Vars shifted_windows(CaseBuilder& m) {
  const int64_t batch = m.batch();
  const int64_t side = m.size(2, 5);
  const int64_t rows = m.size(1, 3);
  const int64_t columns = m.size(2, 3);
  const int64_t width = 7 + m.channels(40);
  const int64_t shift = m.in_turn({1, 0});
  const Shape order{0, 1, 3, 2, 4, 5};
  const Var x = tokens(m, {batch, rows * side, columns * side}, width);
  const Var normal = m.chance(0.8) ? layer_norm(m, x) : x;
  Var y = shift > 0 ? roll(roll(normal, shift, 1), shift, 2) : normal;
  y = m.add(op::Pad{}, {y, m.builder().integers({0, 0, 0, 0, 0, 0, 0, 0})});
  y = transpose(reshape(y, {batch, rows, side, columns, side, width}), order);
  const Var windows = reshape(y, {-1, side * side, width});
  y = dense(m, m.add(op::Softmax{1}, {dense(m, windows, m.channels(40))}) * 4, width);
  y = transpose(reshape(y, {batch, rows, columns, side, side, width}), order);
  y = reshape(y, shape_of(x));
  if (shift > 0) y = roll(roll(y, -shift, 1), -shift, 2);
  return m.chance(0.25) ? Vars{x + y, m.pick({normal, windows})} : Vars{x + y};
}

/// Element-wise steps that Reshapes and Transposes part from their layer, or that follow a pooling.
Vars distant_epilogues(CaseBuilder& m) {
  const int64_t channels = m.channels(24);
  const Var x = pointwise(m, m.input({m.batch(), 4, m.size(2, 9), m.size(2, 9)}), channels);
  const Var pooled = pool(m.pick({op::Pool::Kind::kAverage, op::Pool::Kind::kMax}), x, square(3));
  const Var mixed = x + (pooled - x) * m.constant({channels, 1, 1});
  const Var last = dense(m, transpose(mixed, {0, 2, 3, 1}), channels);
  const Var flat = batch_norm(m, reshape(m.chance() ? last : relu(last), {-1, channels}));
  const Var first = transpose(activation(m, reshape(flat, shape_of(last))), {0, 3, 1, 2});
  const Var y = first * m.input_or_constant(m.broadcastable(x.type().shape)) + mixed;
  const Var rows = merge_axes(pointwise(m, y, channels), 2, 3);
  const Var z = rows - m.input_or_constant(m.broadcastable(rows.type().shape));
  return m.chance(0.25) ? Vars{z, m.pick({pooled, last, first})} : Vars{z};
}

/// ConvNeXt's block: a tall window, and a norm and two layers with the channels last.
Vars tall_window_block(CaseBuilder& m) {
  const int64_t channels = 7 + m.channels(24);
  const Var x = pointwise(m, m.input({m.batch(), 4, m.size(2, 14), m.size(2, 14)}), channels);
  const Var spread = depthwise(m, x, square(7, m.in_turn({1, 1, 2})));
  const Var normal = layer_norm(m, transpose(spread, {0, 2, 3, 1}));
  const Var y = transpose(dense(m, gelu(dense(m, normal, m.channels(60))), channels), {0, 3, 1, 2});
  return {y.type() == x.type() ? y * m.constant({channels, 1, 1}) + x : y, spread};
}

constexpr Family kTransformerFamilies[] = {
    {"projected_attention", projected_attention},
    {"grouped_attention", grouped_attention},
    {"normed_layers", normed_layers},
    {"shifted_windows", shifted_windows},
    {"distant_epilogues", distant_epilogues},
    {"tall_window_block", tall_window_block},
};

}  // namespace

std::span<const Family> transformer_families() { return kTransformerFamilies; }

}  // namespace skiff::conformance

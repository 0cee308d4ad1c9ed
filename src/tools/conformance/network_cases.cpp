// The blocks of real networks, where passes and back ends fuse, share memory and choose layouts.
#include <cmath>

#include "tools/conformance/families.h"
#include "tools/conformance/layers.h"

namespace skiff::conformance {
namespace {

using PoolKind = op::Pool::Kind;

/// A block's input comes from a layer, so it lies as the back end likes and not as the user does.
Var features(CaseBuilder& m, int64_t channels) {
  return activation(m, pointwise(m, m.image(m.channels(8), 2, 16), channels));
}

/// At times with a value from inside the block, which a fusion then may not swallow.
Vars outputs_of(CaseBuilder& m, Var result, Var inner) {
  return m.chance(0.25) ? Vars{result, inner} : Vars{result};
}

Vars residual_block(CaseBuilder& m) {
  const Var x = features(m, m.channels(40));
  const int64_t stride = m.pick({1, 1, 2});
  const Var inner = relu(batch_norm(m, conv(m, x, m.channels(40), square(3, stride))));
  const Var branch = batch_norm(m, conv(m, inner, x.size(1), square(m.pick({1, 3}))));
  const Var shortcut = stride == 1 ? x : conv(m, x, x.size(1), square(1, stride));
  return outputs_of(m, relu(m.chance() ? branch + shortcut : shortcut + branch), branch);
}

Vars separable_block(CaseBuilder& m) {
  const Var x = features(m, m.channels(64));
  const Window window = square(m.pick({3, 3, 5}), m.pick({1, 2}));
  const Var inner = activation(m, batch_norm(m, depthwise(m, x, window)));
  return outputs_of(m, any_epilogue(m, pointwise(m, inner, m.channels(64))), inner);
}

Vars inverted_residual_block(CaseBuilder& m) {
  const Var x = features(m, m.channels(20));
  const Var expanded = activation(m, pointwise(m, x, x.size(1) * m.integer(2, 6)));
  const Var filtered = activation(m, depthwise(m, expanded, square(m.pick({3, 5}))));
  const Var gated = m.in_turn({true, false}) ? squeeze_excite(m, filtered) : filtered;
  return outputs_of(m, pointwise(m, gated, x.size(1)) + x, m.pick({expanded, filtered, gated}));
}

/// A side of a map that is too large for a core's cache, unless an emulator has to run it.
int64_t long_side(CaseBuilder& m) { return 2 * (m.size(3, 20) + m.size(3, 20)); }

/// Early blocks, whose large inner tensors a back end may never store, and splits among threads.
Vars large_mobile_block(CaseBuilder& m) {
  const Var x = m.input({m.batch(), m.channels(12), long_side(m), long_side(m) + m.integer(0, 1)});
  const Var expanded = activation(m, pointwise(m, x, 3 * m.size(4, 32) + m.channels(32)));
  const Window window = m.chance(0.7) ? square(m.pick({3, 5}), m.pick({1, 1, 2}))
                                      : any_window(m, {x.size(2), x.size(3)}, 5);
  const Var filtered = any_epilogue(m, depthwise(m, expanded, window));
  const Var y = pointwise(m, filtered, x.size(1));
  return {y.type() == x.type() && m.chance() ? y + x : any_epilogue(m, y)};
}

Vars large_convolutions(CaseBuilder& m) {
  const Var x = m.input({1, m.pick({3, 16}), long_side(m) + m.integer(0, 1), long_side(m)});
  const Var stem = relu(conv(m, x, 8 + m.channels(24), square(3, m.pick({1, 2}))));
  const Var y = any_epilogue(m, conv(m, stem, m.channels(24), square(3)));
  return {pool(PoolKind::kMax, y, square(3, 2)), global_average(y)};
}

Vars squeeze_excite_block(CaseBuilder& m) {
  const Var x = features(m, m.channels(64));
  const Var gated = squeeze_excite(m, x);
  const Var next = m.chance(0.3) ? gated + x : gated;
  return outputs_of(m, conv(m, next, m.channels(32), square(m.pick({1, 1, 3}))), gated);
}

Vars shuffle_block(CaseBuilder& m) {
  const int64_t half = m.channels(30);
  Var x = features(m, 2 * half);
  Var branch;
  for (int64_t units = m.integer(1, 3); units > 0; --units) {
    branch = relu(pointwise(m, channel_range(x, half, 2 * half), half));
    branch = relu(pointwise(m, depthwise(m, branch, square(3)), half));
    x = shuffle_channels(concat({channel_range(x, 0, half), branch}, 1), 2);
  }
  return outputs_of(m, m.chance() ? x : depthwise(m, x, square(3, 2)), branch);
}

Vars concat_block(CaseBuilder& m) {
  const Var x = features(m, m.channels(16));
  const Var narrow = relu(pointwise(m, x, m.channels(24)));
  const Var first = concat({narrow, relu(conv(m, x, m.channels(24), square(3)))}, 1);
  const Var other = m.pick({x, narrow, pool(PoolKind::kMax, first, square(3))});
  const Var second = m.chance() ? concat({first, other}, 1) : concat({other, first}, 1);
  return outputs_of(m, pointwise(m, relu(batch_norm(m, second)), m.channels(16)), first);
}

Vars pyramid_block(CaseBuilder& m) {
  const int64_t channels = m.channels(24);
  const Var input = m.input({m.batch(), channels, 2 * m.size(1, 8), 2 * m.size(1, 8)});
  const Var fine = relu(conv(m, input, channels, square(3)));
  const Var coarse = conv(m, fine, channels, square(3, 2));
  const op::Resize resize{.mode = m.pick({op::Resize::Mode::kNearest, op::Resize::Mode::kLinear})};
  const Var merged = resize_by(resize, coarse, 2, 2) + fine;
  const Var joined = concat({merged, resize_by(resize, relu(coarse), 2, 2)}, 1);
  const Var upsampled =
      batch_norm(m, conv_transpose(m, joined, m.pick({1, 1, 6, 16}), doubling_window()));
  return outputs_of(m, activation(m, upsampled), merged);
}

Vars padded_conv(CaseBuilder& m) {
  const Var x = features(m, m.channels(16));
  const Var pads = m.builder().integers({0, 0, m.integer(0, 2), 1, 0, 0, 1, m.integer(0, 2)});
  const op::Pad pad{
      m.pick({op::Pad::Mode::kConstant, op::Pad::Mode::kConstant, op::Pad::Mode::kEdge})};
  // A scale and shift before the padding must not reach it.
  const Var padded = m.add(pad, {batch_norm(m, x), pads, m.builder().scalar(m.pick({0, 0, 1}))});
  const Window window = m.chance() ? Window::of({3, 3}) : square(3, 2);
  return {conv(m, padded, m.channels(16), window),
          pool(m.pick({PoolKind::kMax, PoolKind::kAverage}), padded, window)};
}

Vars classifier_head(CaseBuilder& m) {
  const Var x = features(m, m.channels(100));
  const Var pooled = m.chance(0.7) ? global_average(x) : pool(PoolKind::kMax, x, square(3, 2));
  const Var logits = dense(m, merge_axes(pooled, 1, 3), m.channels(100));
  return {m.add(op::Softmax{}, {logits}), logits};
}

Vars detector_head(CaseBuilder& m) {
  const Var x = features(m, m.channels(24));
  const int64_t classes = m.channels(12);
  const auto rows = [&](Var level) {
    return transpose(merge_axes(apply(Fn::kSigmoid, pointwise(m, level, classes)), 2, 3),
                     {0, 2, 1});
  };
  return {concat({rows(x), rows(depthwise(m, x, square(3, 2)))}, 1),
          m.add(op::Softmax{1}, {pointwise(m, x, classes)})};
}

Var attend(CaseBuilder& m, Var x, int64_t heads) {
  const int64_t batch = x.size(0);
  const int64_t tokens = x.size(1);
  const int64_t depth = x.size(2) / heads;
  const Var joint =
      m.chance() ? transpose(reshape(dense(m, x, 3 * x.size(2)), {batch, tokens, 3, heads, depth}),
                             {2, 0, 3, 1, 4})
                 : Var();
  const auto project = [&](int64_t part) {
    if (joint) return squeeze(slice(joint, {part}, {part + 1}, {0}), {0});
    return transpose(reshape(dense(m, x, x.size(2)), {batch, tokens, heads, depth}), {0, 2, 1, 3});
  };
  const double scale = 1 / std::sqrt(4.0 * static_cast<double>(depth));
  const bool scale_first = m.chance();
  const Var queries = scale_first ? project(0) * scale : project(0);
  Var scores = m.add(op::MatMul{}, {queries, transpose(project(1), {0, 1, 3, 2})});
  if (!scale_first) scores = scores * scale;
  if (m.chance()) {
    // No three keys in a row are hidden, so every query sees one.
    const Shape mask = m.pick({Shape{batch, 1, 1, tokens}, Shape{tokens, tokens}});
    scores = scores + m.input_of(mask, {0, 0, -10000, 0, -10000});
  }
  const Var mixed = m.add(op::MatMul{}, {m.add(op::Softmax{}, {scores}), project(2)});
  return dense(m, merge_axes(transpose(mixed, {0, 2, 1, 3}), 2, 3), x.size(2));
}

Vars attention_block(CaseBuilder& m) {
  const int64_t heads = m.size(1, 4);
  const Var x = m.input({m.batch(), m.size(2, 70), heads * (7 + m.channels(26))});
  return {layer_norm(m, attend(m, x, heads) + x)};
}

Vars feed_forward_block(CaseBuilder& m) {
  const Var patches = conv(m, m.image(3, 4, 24), 8 + m.channels(40), square(4, 4));
  const Var x = transpose(merge_axes(patches, 2, 3), {0, 2, 1});
  const Var normal =
      m.chance() ? layer_norm(m, x) : spelled_out_norm(x, 1e-5) * m.constant({x.size(2)});
  const Var inner = gelu(dense(m, normal, m.channels(100)));
  return outputs_of(m, dense(m, inner, x.size(2)) + x, normal);
}

/// Packed weights are cached by address, and folded weights are rewritten.
Vars shared_weights(CaseBuilder& m) {
  const int64_t channels = m.channels(24);
  const int64_t kernel = m.pick({1, 3});
  const Var filter = weights(m, {channels, channels, kernel, kernel}, channels * kernel * kernel);
  const Var bias = m.constant({channels});
  const Var matrix = reshape(filter, {channels, -1});
  const Var x = m.image(channels, 2, 14);
  const auto any_use = [&] {
    const Window window = square(kernel, m.pick({1, 1, 2}));
    switch (m.integer(0, 7)) {
      case 0: return m.add(op::ConvTranspose{window}, {x, filter, bias});
      case 1:
        return m.add(op::Conv{window, channels}, {x, reshape(filter, {-1, 1, kernel, kernel})});
      case 2: return m.add(op::MatMul{}, {transpose(x, {0, 2, 3, 1}), matrix});
      case 3: return m.add(op::MatMul{}, {reshape(filter, {-1, channels}), merge_axes(x, 2, 3)});
      case 4: return m.input({2, 3, channels}) * bias + bias;
      case 5: return m.input(filter.type().shape) + filter;
      default: return m.add(op::Conv{window}, {x, filter, m.chance() ? bias : Var()});
    }
  };
  Vars outputs;
  for (int use = 0; use < 4; ++use)
    outputs.push_back(m.chance(0.3) ? batch_norm(m, any_use()) : any_use());
  return outputs;
}

/// Patterns that passes and back ends fuse, with one thing amiss. All axes have one size, so that a
/// rule that looks only at sizes is fooled.
Vars near_misses(CaseBuilder& m) {
  const int64_t side = m.size(4, 9);
  const Shape cube = Shape::filled(4, side);
  const Var x = m.input(cube);
  const auto along_any_axis = [&](const Values& values) {
    Shape shape = Shape::filled(m.integer(1, 5), 1);
    shape[m.integer(0, shape.rank() - 1)] = side;
    return m.input_or_constant(shape, values);
  };
  const auto mean = [&](Var v) {
    const Shape axes = m.pick({Shape{3}, Shape{3}, Shape{2, 3}, Shape{1}, Shape{1, 3}});
    return reduce(op::Reduce::Kind::kMean, v, axes, true);
  };
  const auto affine = [&](Var v) {
    v = apply(m.pick({Fn::kMul, Fn::kDiv}), v, along_any_axis({0.5, 1.5}));
    return m.chance() ? v + along_any_axis({}) : along_any_axis({}) - v;
  };
  switch (m.in_turn({0, 1, 2, 3, 4})) {
    case 0:
      return {affine(m.chance() ? dense(m, x, side) : conv(m, x, side, square(m.pick({1, 3}))))};
    case 1: {
      const Var centered = m.chance(0.8) ? x - mean(x) : x;
      return {affine(centered / apply(Fn::kSqrt, mean(centered * m.pick({centered, centered, x})) *
                                                         m.pick({1, 1, 2}) +
                                                     1))};
    }
    case 2: {
      const auto operand = [&] {
        const Shape shape = m.pick({cube, Shape{side, side}, Shape{side, 1, side, side}});
        return m.input_or_constant(shape);
      };
      const Var scores =
          m.add(op::MatMul{}, {m.input(m.pick({cube, Shape{side, side, side}})), operand()});
      const Var shares = m.add(op::Softmax{m.pick({-1, -1, -2}), m.chance(0.2)},
                               {m.chance() ? affine(scores) : scores});
      return {m.chance(0.7) ? m.add(op::MatMul{}, {shares, operand()})
                            : m.add(op::MatMul{}, {operand(), shares})};
    }
    case 3: {
      const Shape gate =
          m.pick({Shape{side, side, 1, 1}, Shape{side, 1, 1}, Shape{side, 1, side, 1}});
      const Var gated = apply(m.pick({Fn::kMul, Fn::kMul, Fn::kAdd}), relu(x), m.input(gate));
      return outputs_of(
          m, conv(m, gated, side, square(1, m.pick({1, 2})), m.pick<int64_t>({1, side})), gated);
    }
    default: {
      const Var y = pointwise(m, x, side);
      const Var turned =
          transpose(y, m.pick({Shape{0, 1, 3, 2}, Shape{1, 0, 2, 3}, Shape{0, 2, 1, 3}}));
      return {relu(m.chance() ? turned : pointwise(m, y, side)) + m.pick({y, turned, mean(y)})};
    }
  }
}

/// Two dense layers on one pixel, whose inner values may be shared or feed an epilogue.
Vars excite_variants(CaseBuilder& m) {
  const int64_t channels = m.channels(24);
  const Var pooled = global_average(m.image(channels, 2, 6));
  const int64_t variant = m.in_turn({0, 1, 2, 3});
  const Var hidden = relu(pointwise(m, variant == 0 ? pooled * pooled : pooled, channels));
  const Var gate = pointwise(m, hidden, channels);
  if (variant == 1) return {gate + pooled};
  if (variant == 2) return {gate + hidden};
  return {pointwise(m, relu(gate), channels), pooled};
}

/// Results that are rearranged, joined and returned, and also read.
Vars shared_views(CaseBuilder& m) {
  const int64_t side = m.size(2, 7);
  const Var x = m.input({1, side, side, side});
  const Var y = m.chance() ? pointwise(m, x, side) : dense(m, x, side);
  const Var turned = transpose(y, m.pick({Shape{0, 2, 3, 1}, Shape{0, 2, 1, 3}}));
  const Var rows = reshape(m.pick({y, turned}), {1, side * side, side});
  const Var other = m.chance() ? rows : reshape(relu(x), {1, side * side, side});
  const Var joined = concat({rows, other}, m.integer(0, 2));
  return m.chance() ? Vars{joined} : Vars{rows, relu(joined)};
}

constexpr Family kNetworkFamilies[] = {
    {"residual_block", residual_block},
    {"separable_block", separable_block},
    {"inverted_residual_block", inverted_residual_block},
    {"large_mobile_block", large_mobile_block},
    {"large_convolutions", large_convolutions},
    {"squeeze_excite_block", squeeze_excite_block},
    {"shuffle_block", shuffle_block},
    {"concat_block", concat_block},
    {"pyramid_block", pyramid_block},
    {"padded_conv", padded_conv},
    {"classifier_head", classifier_head},
    {"detector_head", detector_head},
    {"attention_block", attention_block},
    {"feed_forward_block", feed_forward_block},
    {"shared_weights", shared_weights},
    {"near_misses", near_misses},
    {"excite_variants", excite_variants},
    {"shared_views", shared_views},
};

}  // namespace

std::span<const Family> network_families() { return kNetworkFamilies; }

}  // namespace skiff::conformance

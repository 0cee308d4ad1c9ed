// The layers that hybrid models have in place of attention. They keep a state of one size, and not
// a cache that grows: linear attention, and the short causal convolution before it.
#include "builder/activations.h"
#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {
namespace {

/// With a window, a state has a first axis more, for those after each of the last few tokens.
int64_t state_window(const Call& node) {
  const int64_t window = node.integer("state_window", 0);
  require(window >= 0 && window <= 8, "state_window cannot be {}", window);
  return window;
}

Var latest_state(Var past, int64_t window) {
  return past && window > 0 ? take(past, past.builder().scalar(-1, DType::kInt64), 0) : past;
}

/// x [batch, tokens, heads, size] with each head repeated, to make `count`.
Var repeat_heads(Var x, Var count) { return take(x, iota(count) * dim(x, 2) / count, 2); }

/// Each token decays the state, writes its value under its key, and reads with its query. All but
/// the state are [batch, tokens, heads, size], where the values have the state's heads.
struct DeltaRule {
  Projections x;
  Var log_decay;  ///< optional; of size 1, or the keys'
  Var rate;       ///< optional, of size 1. With it, only the change to the stored value is written
  Var state;      ///< optional [batch, heads, key size, value size]

  /// Drops what `update_rule` has no use for.
  void follow_rule(const Call& node) {
    const size_t rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    node.ignore("chunk_size");  // only for speed
    const bool decays = rule < 2;
    const bool corrects = rule % 2 == 0;
    require((!decays || log_decay) && (!corrects || rate), "its update_rule needs decay or beta");
    if (!decays) log_decay = Var();
    if (!corrects) rate = Var();
  }

  /// float32 [batch, tokens, heads, size], and the last state or a window of them.
  Vars run(const Call& node, int64_t window) const {
    Builder& builder = node.builder();
    const Var heads = dim(x.values, 2);
    // [tokens, batch, heads, rows, size], where a head's rows are the queries that share it.
    const auto by_token = [&](Var part, Var count) {
      if (!part) return part;
      const Var all = cast(repeat_heads(part, count), DType::kFloat32);
      const Var shape = concat({dims(part, 0, 2), heads, count / heads, dim(part, 3)}, 0);
      return move_axis(reshape(all, shape), 1, 0);
    };
    const Var queries = by_token(x.queries, maximum(heads, dim(x.queries, 2)));
    const Var keys = by_token(x.keys, heads);
    const Var values = by_token(x.values, heads);
    const Var decays = log_decay ? apply(Fn::kExp, by_token(log_decay, heads)) : Var();
    const Var rates = by_token(rate, heads);
    const auto step = [&](const Vars& in) {
      const auto own = [&](Var all) { return take(all, in[0], 0); };
      const auto column = [&](Var all) { return move_axis(own(all), 3, 2); };
      Var now = decays ? in[2] * column(decays) : in[2];
      const Var written = rates ? (own(values) - matmul(own(keys), now)) * own(rates) : own(values);
      now = now + column(keys) * written;
      Vars next = {in[1], now};
      if (window > 0)
        next.push_back(concat({slice(in[3], {1}, {kEnd}, {0}), unsqueeze(now, {0})}, 0));
      next.push_back(matmul(own(queries), now));
      return next;
    };
    const Var shape = concat({dim(x.values, 0), heads, dim(x.keys, 3), dim(x.values, 3)}, 0);
    const auto zeros = [&](Var sizes) { return filled(builder, sizes, 0, DType::kFloat32); };
    Vars carried = {state ? reshape(cast(state, DType::kFloat32), shape) : zeros(shape)};
    if (window > 0) carried.push_back(zeros(concat({builder.integers({window}), shape}, 0)));
    const Vars results = builder.loop(dim(x.queries, 1), Var(), carried, step);

    const float scale = node.number("scale", 0);
    const Var y = merge_axes(move_axis(results.back(), 0, 1), 2, 3);
    return {scale != 0 ? y * scale : y / apply(Fn::kSqrt, cast(dim(x.keys, 3), DType::kFloat32)),
            results[carried.size() - 1]};
  }
};

/// [..., heads * size] -> [batch, tokens, heads, size], where `leading` has the first two.
Var heads_of_size(Var x, Var leading, Var size) {
  return reshape(x, concat({leading, dim(x, -1) / size, size}, 0));
}

Vars linear_attention(const Call& node) {
  const int64_t heads = head_count(node, "kv_num_heads");
  const int64_t window = state_window(node);
  const Var queries = with_heads(node[0], head_count(node, "q_num_heads"));
  const Var past = node.optional(3);
  DeltaRule rule{.x = {queries, heads_of_size(node[1], dims(node[1], 0, 2), dim(queries, 3)),
                       with_heads(node[2], heads)},
                 .log_decay = node.optional(4) ? with_heads(node[4], heads) : Var(),
                 .rate = node.optional(5) ? unsqueeze(node[5], {3}) : Var(),
                 .state = latest_state(past, window)};
  rule.follow_rule(node);
  const Vars results = rule.run(node, window);
  return {cast(merge_axes(results[0], 2, 3), queries.dtype()),
          cast(results[1], (past ? past : queries).dtype())};
}

Vars linear_attention_gate(const Call& node) {
  const Var decay = apply(Fn::kSoftplus, cast(node[0], node[1].dtype()) + node[1]) * node[2];
  const bool has_rate = node.optional(3) || node.wants(1);
  return {cast(decay, node[0].dtype()), has_rate ? apply(Fn::kSigmoid, node[3]) : Var()};
}

/// `leading` has the batch and the tokens, which the inputs may have as one axis.
Projections delta_net_heads(const Call& node, Var leading) {
  if (node.optional(1)) {
    const auto part = [&](size_t slot) {
      return reshape(node[slot], concat({leading, dims(node[slot], -2)}, 0));
    };
    return {part(0), part(1), part(2)};
  }
  const Var state = node[6];
  const Var value_width = dim(state, 1) * dim(state, 2);
  const Var key_width = (dim(node[0], -1) - value_width) / 2;
  const Vars parts = split(node[0], concat({key_width, key_width, value_width}, 0), 3, -1);
  return {heads_of_size(parts[0], leading, dim(state, 3)),
          heads_of_size(parts[1], leading, dim(state, 3)),
          heads_of_size(parts[2], leading, dim(state, 2))};
}

/// From the projection `given?` [batch, tokens, heads, size].
Var delta_net_decay(const Call& node, Var given) {
  const size_t kind =
      node.choice("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  const float least = node.number("gate_lower_bound", -5);
  const Var growth = node.optional(7);
  const Var bias = node.optional(8);
  if (kind == 0 || !given) return given;
  const Var speed = unsqueeze(apply(Fn::kExp, growth), {1});
  const Var sum = given + reshape(bias, concat({dim(given, 2), node.builder().integers({-1})}, 0));
  return kind < 3 ? -speed * apply(Fn::kSoftplus, sum) : apply(Fn::kSigmoid, speed * sum) * least;
}

Vars gated_delta_net(const Call& node) {
  if (node.optional(3) || node.integer("state_update_capacity", 0) != 0) {
    unsupported(
        "cu_seqlens and state_update_capacity, which serve a batching engine, are not supported");
  }
  Builder& builder = node.builder();
  const int64_t token_axes = node[0].rank() - (node.optional(1) ? 2 : 1);
  const Var leading = token_axes == 2
                          ? dims(node[0], 0, 2)
                          : concat({dim(node[6], 0), dim(node[0], 0) / dim(node[6], 0)}, 0);
  DeltaRule rule{.x = delta_net_heads(node, leading)};
  const auto gate = [&](size_t slot) {
    if (!node.optional(slot)) return Var();
    const Var shape = concat({leading, dim(rule.x.values, 2), builder.integers({-1})}, 0);
    return reshape(cast(node[slot], DType::kFloat32), shape);
  };
  rule.log_decay = delta_net_decay(node, gate(4));
  rule.rate = gate(5);
  if (node.choice<bool>("beta_activation", {"none", "sigmoid"}) && rule.rate) {
    rule.rate = apply(Fn::kSigmoid, rule.rate);
  }
  if (node.flag("qk_l2_norm")) {
    for (Var* part : {&rule.x.queries, &rule.x.keys}) {
      const Var x = cast(*part, DType::kFloat32);
      *part = x / apply(Fn::kSqrt, reduce(op::Reduce::Kind::kSum, x * x, {3}, true) + 1e-12);
    }
  }
  // Its state has the values' size first.
  if (node.optional(6)) rule.state = move_axis(node[6], 3, 2);
  rule.follow_rule(node);
  const Vars results = rule.run(node, 0);
  return {cast(token_axes == 2 ? results[0] : merge_axes(results[0], 0, 1), node[0].dtype()),
          move_axis(results[1], 3, 2)};
}

void refuse_gpu_layouts(const Call& node) {
  if (node.integer("ndim", 1) != 1) unsupported("only an ndim of 1 is supported");
  for (const char* name :
       {"input_channel_offset", "input_channels", "state_length", "state_update_capacity"}) {
    if (node.integer(name, 0) != 0) unsupported("{} is not supported", name);
  }
  if (node.integer("state_channels_last", -1) != -1)
    unsupported("state_channels_last is not supported");
}

/// The last `kept` positions of `joined` [batch, channels, positions], after each token of a
/// window. A slot for which this run has no token holds zeros.
Vars carried_positions(Var joined, int64_t kept, int64_t window) {
  Vars states;
  const Var tokens = dim(joined, 2) - joined.builder().integers({kept});
  for (int64_t back = std::max<int64_t>(window, 1); back-- > 0;) {
    const Var start = maximum(tokens - static_cast<double>(back), 0);
    const Var state = slice(joined, start, start + joined.builder().integers({kept}), {2});
    states.push_back(window > 0 ? select(less(0, start), state, 0) : state);
  }
  return states;
}

Vars causal_conv(const Call& node) {
  refuse_gpu_layouts(node);
  Builder& builder = node.builder();
  const Var weights = node[1];
  if (!weights.type().is_fixed()) unsupported("the weights' sizes must be known at import");
  require(weights.rank() == 3, "expected weights [channels, 1, taps], found {}", weights.type());
  op::Conv conv{.window = Window::of({weights.size(2)}), .groups = weights.size(0)};
  const int64_t dilation = conv.window.dilations[0] = node.integer("dilation", 1);
  require(dilation > 0 && dilation <= INT32_MAX, "dilation cannot be {}", dilation);
  const int64_t kept = conv.window.extent(0) - 1;
  const int64_t window = state_window(node);

  const bool channels_last = node.flag("channels_last");
  const auto to_planes = [&](Var x) {
    return channels_last ? move_axis(merge_axes(x, 2, -1), 2, 1) : x;
  };
  const auto from_planes = [&](Var x) {
    if (!channels_last) return x;
    return reshape(move_axis(x, 1, 2), concat({dim(x, 0), dim(x, 2), dims(node[0], 2)}, 0));
  };
  const Var x = to_planes(node[0]);
  const Var shape = concat({dims(x, 0, 2), builder.integers({kept})}, 0);
  const Var past = node.optional(3) ? reshape(to_planes(latest_state(node[3], window)), shape)
                                    : filled(builder, shape, 0, x.dtype());
  const Var joined = concat({past, x}, 2);
  const Var y = node.add(conv, {joined, weights, node.optional(2)});
  Vars states = carried_positions(joined, kept, window);
  for (Var& state : states)
    state = window > 0 ? unsqueeze(from_planes(state), {0}) : from_planes(state);
  return {from_planes(node.choice("activation", {"none", "silu", "swish"}) > 0 ? swish(y) : y),
          concat(states, 0)};
}

constexpr OperatorImporter kLinearAttention[] = {
    {"CausalConvWithState", causal_conv},
    {"LinearAttention", linear_attention},
    {"com.microsoft.CausalConvWithState", causal_conv},
    {"com.microsoft.GatedDeltaNet", gated_delta_net},
    {"com.microsoft.LinearAttention", linear_attention},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate},
};

}  // namespace

OperatorImporters linear_attention_importers() { return kLinearAttention; }

}  // namespace skiff::onnx

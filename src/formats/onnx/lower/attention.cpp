// Attention, in ONNX's form and in ONNX Runtime's three, and rotary position embeddings.
#include <limits>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// [batch, tokens, heads * size] -> [batch, heads, tokens, size]. What has heads keeps them.
Var split_heads(const Call& node, Var x, std::string_view attribute) {
  if (x.rank() == 4) {
    // Zero stands for "as many as there are".
    const int64_t declared = node.integer(attribute, 0);
    require(declared == 0 || x.size(1) == kFree || declared == x.size(1),
            "{} is {}, but the input has {}", attribute, declared, x.size(1));
    return x;
  }
  const int64_t count = node.integer(attribute);
  require(count > 0, "{} must be positive, found {}", attribute, count);
  const Var heads = node.builder().integers({count});
  return transpose(reshape(x, concat({dims(x, 0, 2), heads, dim(x, 2) / heads}, 0)), {0, 2, 1, 3});
}

Var join_heads(Var x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 3); }

Var after(Var past, Var x) { return past ? concat({past, x}, 2) : x; }

/// x [batch, heads, tokens, k] @ y [batch, fewer heads, k, n]. The heads of x that share one of y
/// are stacked as rows, so that y is not repeated.
Var grouped_matmul(Var x, Var y) {
  const Var rows = dim(x, 1) / dim(y, 1) * dim(x, 2);
  const Var product = matmul(reshape(x, concat({dim(x, 0), dim(y, 1), rows, dim(x, 3)}, 0)), y);
  return reshape(product, concat({dims(x, 0, 3), dim(y, 3)}, 0));
}

Var scores_of(const Call& node, Var queries, Var keys) {
  const Var product = grouped_matmul(queries, transpose(keys, {0, 1, 3, 2}));
  const float scale = node.number("scale", 0);
  if (scale != 0) return product * scale;
  return product * (1 / apply(Fn::kSqrt, cast(dim(queries, 3), product.dtype())));
}

/// How far each key lies past each query, where `earlier?` keys precede the first query.
Var key_offsets(Var scores, Var earlier) {
  const Var own = unsqueeze(iota(dim(scores, 2)), {1});
  return iota(dim(scores, 3)) - (earlier ? own + earlier : own);
}

Var length_of(Var past) { return past ? dim(past, 2) : past; }

Var for_each_entry(Var lengths) { return unsqueeze(cast(lengths, DType::kInt64), {1, 2, 3}); }

/// Whether each key lies within its batch entry's length.
Var within(Var scores, Var lengths) { return less(iota(dim(scores, 3)), for_each_entry(lengths)); }

/// What the mask adds to the scores. From opset 24 it may be shorter than the keys, and then hides
/// the rest.
Var mask_bias(const Call& node, Var scores) {
  const Var mask = node[3];
  const Var hidden = node.builder().scalar(kMasked, scores.dtype());
  const Var bias =
      mask.dtype() == DType::kBool ? select(mask, 0, hidden) : cast(mask, scores.dtype());
  if (node.opset() < 24) return bias;
  const Var pads = concat({node.builder().integers({0}), dim(scores, 3) - dim(mask, -1)}, 0);
  return node.add(op::Pad{}, {bias, pads, hidden, node.builder().integers({-1})});
}

/// The keys that precede the first query. In a cache with lengths, the queries are the last.
Var earlier_keys(const Call& node, Var scores) {
  if (node.optional(4) || !node.optional(6)) return length_of(node.optional(4));
  return for_each_entry(node[6]) - dim(scores, 2);
}

int64_t window_size(const Call& node, std::string_view attribute) {
  const int64_t size = node.integer(attribute, -1);
  require(size >= -1, "{} cannot be {}", attribute, size);
  return size;
}

/// Whether each key is in each query's causal or sliding window; absent if there is none.
Var in_window(const Call& node, Var scores) {
  const int64_t left = window_size(node, "left_window_size");
  int64_t right = window_size(node, "right_window_size");
  if (node.flag("is_causal")) right = 0;
  if (left < 0 && right < 0) return {};
  const Var offsets = key_offsets(scores, earlier_keys(node, scores));
  const auto up_to = [&](Var steps, int64_t most) {
    return less_equal(steps, node.builder().integers({most}));
  };
  if (left < 0) return up_to(offsets, right);
  if (right < 0) return up_to(-offsets, left);
  return apply(Fn::kAnd, up_to(offsets, right), up_to(-offsets, left));
}

/// With ONNX's errata: the cap comes before the masks, and a query that sees no key gives zeros.
Vars attention(const Call& node) {
  node.ignore_precision("softmax_precision");
  require(node.number("scale", 1) != 0, "the scale cannot be 0");
  const Var queries = split_heads(node, node[0], "q_num_heads");
  const Var keys = after(node.optional(4), split_heads(node, node[1], "kv_num_heads"));
  const Var values = after(node.optional(5), split_heads(node, node[2], "kv_num_heads"));
  const Var scores = scores_of(node, queries, keys);
  const Var bias = node.optional(3) ? mask_bias(node, scores) : Var();
  const Var lengths = node.optional(6);
  const Var window = in_window(node, scores);
  const auto hide = [&](Var x) {
    if (bias) x = x + bias;
    if (window) x = select(window, x, kMasked);
    return lengths ? select(within(scores, lengths), x, kMasked) : x;
  };
  const float cap = node.number("softcap", 0);
  const Var capped = cap > 0 ? apply(Fn::kTanh, scores / cap) * cap : scores;
  const Var masked = hide(capped);
  Var weights = node.add(op::Softmax{}, {masked});
  Var y = grouped_matmul(cast(weights, values.dtype()), values);
  if (bias || lengths || window_size(node, "left_window_size") >= 0) {
    const Var all_masks = hide(filled(node.builder(), {1}, 0, scores.dtype()));
    const Var blind = equal(reduce(op::Reduce::Kind::kMax, all_masks, {-1}, true), kMasked);
    weights = select(blind, 0, weights);
    y = select(blind, 0, y);
  }

  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  const Vars stages = {scores, capped, masked, weights};
  require(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode cannot be {}", stage);
  y = cast(y, queries.dtype());
  return {node[0].rank() == 3 ? join_heads(y) : y, keys, values, stages[stage]};
}

/// What ONNX Runtime's operators share. Queries, keys and values have their heads split.
struct Heads {
  Var queries;
  Var keys;
  Var values;
  Var past_keys;
  Var past_values;
  Var mask;  ///< lengths [batch], or nonzero where a key is seen: [batch, queries?, keys]
  Var bias;
};

/// The keys that precede the first query of causal attention. ONNX Runtime lets a lone query see
/// every key, and defines no alignment for several unless each brings one key of its own.
Var keys_before_queries(const Heads& heads, Var keys) {
  const int64_t queries = heads.queries.size(2);
  const int64_t brought = heads.keys.size(2);
  if (queries > 1 && brought != kFree && brought != queries) {
    unsupported("unidirectional is not supported for {} queries and {} keys", queries, brought);
  }
  // Sizes that come later are checked by a reshape that can only refuse them.
  const Var count = dim(heads.queries, 2);
  const Var checked = reshape(iota(count), select(equal(count, 1), 1, dim(heads.keys, 2)));
  return dim(keys, 2) - (reduce(op::Reduce::Kind::kMax, checked, {0}, true) + 1);
}

/// Returns the output, and the keys and the values with their past.
Vars attend(const Call& node, const Heads& heads) {
  for (const std::string_view option : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(option)) unsupported("{} is not supported", option);
  }
  node.ignore("rotary_embedding_dim");  // only with do_rotary
  const float filter = node.number("mask_filter_value", -10000);
  const Var keys = after(heads.past_keys, heads.keys);
  const Var values = after(heads.past_values, heads.values);
  Var scores = scores_of(node, heads.queries, keys);
  if (heads.bias) scores = scores + heads.bias;
  if (const Var mask = heads.mask) {
    if (mask.rank() > 3) unsupported("a mask of type {} is not supported", mask.type());
    const Var seen = mask.rank() == 1
                         ? within(scores, reshape(mask, dim(scores, 0)))
                         : unsqueeze(less(0, mask), mask.rank() == 2 ? Shape{1, 2} : Shape{1});
    scores = select(seen, scores, scores + filter);
  }
  if (node.flag("unidirectional")) {
    scores = select(less_equal(key_offsets(scores, keys_before_queries(heads, keys)), 0), scores,
                    kMasked);
  }
  return {join_heads(grouped_matmul(node.add(op::Softmax{}, {scores}), values)), keys, values};
}

/// `projected` holds queries, keys and values side by side, and `past` stacks keys and values.
Vars packed_attention(const Call& node, Var projected, Var mask, Var past, Var bias) {
  Builder& builder = node.builder();
  const Var sizes = node.has("qkv_hidden_sizes")
                        ? builder.integers(node.integers("qkv_hidden_sizes"))
                        : expand(dim(projected, 2) / 3, {3});
  Vars parts = split(projected, sizes, 3, 2);
  for (Var& part : parts) part = split_heads(node, part, "num_heads");
  const auto half = [&](int i) {
    return past ? take(past, builder.scalar(i, DType::kInt64), 0) : past;
  };
  const Vars results = attend(node, {parts[0], parts[1], parts[2], half(0), half(1), mask, bias});
  if (!node.wants(1)) return {results[0]};
  return {results[0], concat({unsqueeze(results[1], {0}), unsqueeze(results[2], {0})}, 0)};
}

Vars fused_attention(const Call& n) {
  n.ignore_input(6);  // only with past_present_share_buffer
  return packed_attention(n, matmul(n[0], n[1], n.optional(2)), n.optional(3), n.optional(4),
                          n.optional(5));
}

Vars quantized_attention(const Call& n) {
  const Var projected = matmul(dequantize(n[0], n[3], n.optional(6), -1),
                               dequantize(n[1], n[4], n.optional(7), -1), n[2]);
  return packed_attention(n, projected, n.optional(5), n.optional(8), Var());
}

Vars multi_head_attention(const Call& node) {
  if (!node.optional(1) || !node.optional(2)) unsupported("packed inputs are not supported");
  if (node.optional(8) || node.optional(9)) unsupported("a shared cache buffer is not supported");
  Vars parts;
  Var start = node.builder().integers({0});
  for (size_t slot = 0; slot < 3; ++slot) {
    Var part = node[slot];
    // Keys and values that come with their heads split already have their bias.
    if (node.optional(3) && part.rank() == 3) {
      part = part + slice(node[3], start, start + dim(part, 2), {0});
      start = start + dim(part, 2);
    }
    parts.push_back(split_heads(node, part, "num_heads"));
  }
  return attend(node, {parts[0], parts[1], parts[2], node.optional(6), node.optional(7),
                       node.optional(4), node.optional(5)});
}

Var rotary_embedding(const Call& node) {
  const Var x = split_heads(node, node[0], "num_heads");
  const auto table = [&](size_t slot) {
    return unsqueeze(node.optional(3) ? take(node[slot], node[3], 0) : node[slot], {1});
  };
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Var size = given > 0 ? node.builder().integers({given}) : dim(x, 3);
  const bool interleaved = node.flag("interleaved");
  const Var a = interleaved ? slice(x, {0}, size, {3}, {2}) : slice(x, {0}, size / 2, {3});
  const Var b = interleaved ? slice(x, {1}, size, {3}, {2}) : slice(x, size / 2, size, {3});
  const int64_t pair = interleaved ? 4 : 3;
  const Var turned = concat({unsqueeze(a * table(1) - b * table(2), {pair}),
                             unsqueeze(a * table(2) + b * table(1), {pair})},
                            pair);
  const Var y = concat({merge_axes(turned, 3, 4), slice(x, size, {kEnd}, {3})}, 3);
  return node[0].rank() == 3 ? join_heads(y) : y;
}

constexpr OperatorImporter kAttention[] = {
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {"com.microsoft.Attention", fused_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
};

}  // namespace

OperatorImporters attention_importers() { return kAttention; }

}  // namespace skiff::onnx

// ONNX Runtime's GroupQueryAttention, which is what its generative models decode with.
//
// Its cache is a buffer of any size, and `seqlens_k` says how much of it each batch entry fills
// once the new tokens are in. A prompt may be padded on the right.
#include <optional>

#include "formats/onnx/lower/attention/rotary.h"

namespace skiff::onnx {
namespace {

struct GroupQuery {
  enum Slot : size_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCos,
    kSin,
    kPositionIds,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryCounts,
  };
};

/// Where the new tokens lie. The layers that are given the same lengths share one.
struct Step {
  Var shape;    ///< batch, tokens, -1
  Var total;    ///< [1]: the longest length, or more
  Var lengths;  ///< [batch], with the new tokens
  Var first;    ///< [batch]: the position of the first new one
};

Step step_of(const Call& node) {
  const Var last = node[GroupQuery::kLastPositions];
  const Var total = node[GroupQuery::kTotalLength];
  const Var counts = node.optional(GroupQuery::kQueryCounts);
  const Vars shared = node.once("decoding step", {last, total, counts}, [&] {
    const auto list = [](Var x) { return flatten(cast(x, DType::kInt64)); };
    const Var lengths = list(last) + 1;
    const Var first = counts ? lengths - list(counts) : maximum(lengths - dim(node[0], 1), 0);
    return Vars{concat({dims(node[0], 0, 2), node.builder().integers({-1})}, 0), list(total),
                lengths, first};
  });
  return {shared[0], shared[1], shared[2], shared[3]};
}

/// [batch, tokens]
Var token_positions(const Call& node, const Step& step) {
  const Var tokens = dim(node[0], 1);
  const Var offsets = unsqueeze(iota(tokens), {0});
  const bool is_chunk = static_cast<bool>(node.optional(GroupQuery::kQueryCounts));
  if (const Var given = node.optional(GroupQuery::kPositionIds)) {
    if (is_chunk) return given;
    // A first prompt counts on from the first id, for the whole batch.
    return select(equal(step.total, tokens), slice(given, {0, 0}, {1, 1}, {0, 1}) + offsets, given);
  }
  const Var positions = unsqueeze(step.first, {1}) + offsets;
  // A chunk's padding may reach past the tables.
  return is_chunk ? minimum(positions, unsqueeze(step.lengths - 1, {1})) : positions;
}

std::optional<Rotation> step_rotation(const Call& node, const Step& step) {
  const bool interleaved = node.flag("rotary_interleaved");
  const Vars key = {node.optional(GroupQuery::kCos), node.optional(GroupQuery::kSin),
                    node.optional(GroupQuery::kPositionIds), step.shape};
  if (!node.flag("do_rotary")) return std::nullopt;
  const Vars shared = node.once(interleaved ? "interleaved step" : "halved step", key, [&] {
    const Var positions = token_positions(node, step);
    const Rotation made = rotation_of(take(node[GroupQuery::kCos], positions, 0),
                                      take(node[GroupQuery::kSin], positions, 0), interleaved, 2);
    return Vars{made.cos, made.sin};
  });
  return Rotation{shared[0], shared[1], interleaved};
}

Var head_norm(const Call& node, Var x, size_t slot, std::string_view epsilon) {
  const op::Norm norm{.epsilon = node.number(epsilon, node.number("qk_norm_epsilon", 1e-6F)),
                      .center = false};
  return node.optional(slot) ? node.add(norm, {x, node[slot]}) : x;
}

/// Normalised and rotated, as [batch, tokens, heads, size].
Projections new_tokens(const Call& node, const Step& step) {
  const int64_t heads = head_count(node);
  const int64_t shared = head_count(node, "kv_num_heads");
  const bool is_packed = !node.optional(GroupQuery::kKey);
  const int64_t count = is_packed ? heads + 2 * shared : heads;
  // The step may be an earlier layer's, so the first reshape refuses any other number of tokens.
  const Var features = node.builder().integers({0, 0, node[0].size(2)});
  const Var all =
      with_heads(node.add(op::Reshape{}, {reshape(node[0], step.shape), features}), count);
  const auto run_of = [](Var x, int64_t first, int64_t end) {
    return slice(x, {first}, {end}, {2});
  };
  Projections x{all, Var(), Var()};
  if (is_packed) {
    x = {run_of(all, 0, heads), run_of(all, heads, heads + shared), run_of(all, -shared, kEnd)};
  } else {
    x.keys = with_heads(node[GroupQuery::kKey], shared);
    x.values = with_heads(node[GroupQuery::kValue], shared);
  }
  x.queries = head_norm(node, x.queries, GroupQuery::kQueryNorm, "q_norm_epsilon");
  x.keys = head_norm(node, x.keys, GroupQuery::kKeyNorm, "k_norm_epsilon");

  std::optional<Rotation> rotation = step_rotation(node, step);
  if (!rotation) return x;
  if (is_packed && !node.optional(GroupQuery::kQueryNorm) && !node.optional(GroupQuery::kKeyNorm)) {
    const Var both = rotate(run_of(all, 0, heads + shared), *rotation);
    return {run_of(both, 0, heads), run_of(both, heads, kEnd), x.values};
  }
  x.queries = rotate(x.queries, *rotation);
  if (!is_packed) {
    // A layer that reads another's cache brings no keys.
    const Var brought = dim(x.keys, 1);
    for (Var* table : {&rotation->cos, &rotation->sin}) *table = slice(*table, {0}, brought, {1});
  }
  return {x.queries, rotate(x.keys, *rotation), x.values};
}

/// How keys or values lie in the cache: as they are, as int8, or as 4 bits that count from -8.
class CacheFormat {
 public:
  CacheFormat(const Call& node, std::string_view attribute, size_t scale_slot)
      : scale_(node.optional(scale_slot)), dtype_(node[0].dtype()) {
    const size_t kind = node.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    const int64_t bits = node.integer("kv_cache_bit_width", 0);
    require(bits == 0 || bits == 4 || bits == 8, "kv_cache_bit_width cannot be {}", bits);
    require((kind != 0) == static_cast<bool>(scale_), "{} and its scale go together", attribute);
    is_packed_ = bits == 4;
    if (kind == 2) scale_ = reshape(scale_, {head_count(node, "kv_num_heads"), 1, -1});
  }

  Var stored(Var x) const {
    if (!scale_) return x;
    const Var levels = apply(Fn::kRound, cast(x, scale_.dtype()) / scale_);
    if (!is_packed_) return cast(clamp(levels, -128, 127), DType::kInt8);
    const Var nibbles = clamp(levels, -8, 7) + 8;
    const auto every_other = [&](int64_t from) { return slice(nibbles, {from}, {kEnd}, {3}, {2}); };
    return cast(every_other(0) + every_other(1) * 16, DType::kUInt8);
  }

  Var loaded(Var cache) const {
    if (!scale_) return cache;
    Var levels = cast(cache, scale_.dtype());
    if (is_packed_) {
      const Var bytes = unsqueeze(levels, {4});
      const Var high = apply(Fn::kFloor, bytes / 16);
      levels = merge_axes(concat({bytes - high * 16, high}, 4), 3, 4) - 8;
    }
    return cast(levels * scale_, dtype_);
  }

 private:
  Var scale_;
  DType dtype_;
  bool is_packed_ = false;
};

/// The oldest tokens that a windowed cache has dropped once it has seen `length` of them. When it
/// is full, it drops all that the window no longer needs.
Var evicted(Var length, Var capacity, int64_t window) {
  const Var run = capacity - length.builder().integers({window - 1});
  return (maximum(length - capacity, 0) + run - 1) / run * run;
}

/// For each batch entry, `count` of the rows of x [batch, heads, ...] on `axis`, from `first` on.
Var rows_from(Var x, Var first, Var count, int64_t axis) {
  const Var rows = unsqueeze(first, {1, 2, 3}) + along_axis(iota(count), x, axis);
  const Var entries = expand(x, concat({dim(first, 0), x.builder().integers({1, 1, 1})}, 0));
  const Var shape = concat({dims(entries, 0, axis), count, dims(entries, axis + 1)}, 0);
  return x.builder().add(op::Gather{op::Indexing::kElements, axis},
                         {entries, expand(minimum(rows, dim(x, axis) - 1), shape)});
}

op::Attention group_attention_of(const Call& node) {
  const int64_t window = node.integer("local_window_size", -1);
  const bool causal = node.flag("causal", true);
  require(window == -1 || (causal && window > 0), "local_window_size cannot be {}", window);
  return {.scale = node.number("scale", 0),
          .softcap = node.number("softcap", 0),
          .before = window > 0 ? window - 1 : -1,
          .after = causal ? 0 : -1,
          .blind_gives_zero = true};
}

/// A smooth softmax has a sink with a score of 0.
Var sinks_of(const Call& node) {
  const bool smooth = node.integer("smooth_softmax", -1) == 1;
  if (!smooth || node.optional(GroupQuery::kSinks)) return node.optional(GroupQuery::kSinks);
  return filled(node.builder(), {head_count(node)}, 0, node[0].dtype());
}

/// The output and, if the node wants them, the scores.
Vars attend_in_groups(const Call& node, const AttentionOperands& in, Var total) {
  const op::Attention attention = group_attention_of(node);
  const int64_t stage = node.integer("qk_output", 0);
  require(stage >= 0 && stage <= 2, "qk_output cannot be {}", stage);
  if (!node.wants(3)) return {join_heads(in.attend(attention)), Var()};
  require(stage != 0, "its scores are an output, but qk_output is 0");
  const AttentionSteps steps = in.spelt_out(attention);
  const Var scores =
      stage == 2 ? steps.shares : select(equal(steps.masked, kMasked), 0, steps.masked);
  return {join_heads(steps.output), slice(scores, {0}, total, {3})};
}

Vars group_query_attention(const Call& node) {
  const Step step = step_of(node);
  const Projections x = new_tokens(node, step);
  const Var past = node.optional(GroupQuery::kPastKey);
  AttentionOperands in{.heads = {swap_heads_and_tokens(x.queries), Var(), Var()},
                       .bias = node.optional(GroupQuery::kBias),
                       .lengths = step.lengths,
                       .first = step.first,
                       .sinks = sinks_of(node)};
  Var rows = past ? maximum(dim(past, 2), step.total) : step.total;
  Var dropped;  // by this step, from a windowed cache
  if (node.flag("sliding_window_cache")) {
    const int64_t window = node.integer("local_window_size", -1);
    require(past && window > 0, "sliding_window_cache needs a past and a local_window_size");
    if (node.wants(3)) unsupported("the scores over a windowed cache are not supported");
    // The new tokens follow those that the cache still has, and only then does it drop any. This
    // reshape can only refuse a cache that is smaller than the window.
    const Var capacity = dim(past, 2);
    const Var least = node.builder().integers({window});
    const Var checked =
        reshape(capacity, select(less(capacity, least), 0, node.builder().integers({1})));
    const Var gone = evicted(step.first, checked, window);
    dropped = evicted(step.lengths, checked, window) - gone;
    rows = checked + dim(x.queries, 1);
    in.first = step.first - gone;
    in.lengths = step.lengths - gone;
    if (in.bias) in.bias = rows_from(in.bias, gone, rows, 3);
  }

  // Gives the present, and sets what attention reads.
  const auto remember = [&](Var& read, Var tokens, Var cache, const CacheFormat& format) {
    const Var update = format.stored(swap_heads_and_tokens(tokens));
    const Var longer =
        node.add(op::UpdateCache{}, {cache ? cache : slice(update, {0}, {0}, {2}), update,
                                     cache ? in.first : node.builder().integers({0}), rows});
    read = format.loaded(cache ? longer : update);
    return dropped ? rows_from(longer, dropped, dim(cache, 2), 2) : longer;
  };
  const Var keys =
      remember(in.heads.keys, x.keys, past, {node, "k_quant_type", GroupQuery::kKeyScale});
  const Var values = remember(in.heads.values, x.values, node.optional(GroupQuery::kPastValue),
                              {node, "v_quant_type", GroupQuery::kValueScale});
  const Vars results = attend_in_groups(node, in, step.total);
  return {results[0], keys, values, results[1]};
}

constexpr OperatorImporter kGroupQuery[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention},
};

}  // namespace

OperatorImporters group_query_importers() { return kGroupQuery; }

}  // namespace skiff::onnx

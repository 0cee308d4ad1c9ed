// ONNX Runtime's GroupQueryAttention, which is what its generative models decode with.
//
// Its cache is a buffer of any size, and `seqlens_k` says how much of it each batch entry fills
// once the new tokens are in. A prompt may be padded on the right.
#include "formats/onnx/lower/attention/decoding_step.h"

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
  const Var shape = concat({dims(x, 0, axis), count, dims(x, axis + 1)}, 0);
  return x.builder().add(op::Gather{op::Indexing::kElements, axis},
                         {x, expand(minimum(rows, dim(x, axis) - 1), shape)});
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

/// The rows of the cache with the new tokens in it, and how many of the first it then drops.
struct CacheRows {
  Var count;
  Var dropped;
};

/// A windowed cache has only its last tokens, and the new ones follow those. This makes the
/// operands count from its first row.
CacheRows slide_window(const Call& node, AttentionOperands& in) {
  const int64_t window = node.integer("local_window_size", -1);
  require(window > 0, "sliding_window_cache needs a local_window_size");
  if (node.wants(3)) unsupported("the scores over a windowed cache are not supported");
  const Var given = dim(node[GroupQuery::kPastKey], 2);
  // This reshape can only refuse a cache that is smaller than the window.
  const Var is_enough = less_equal(node.builder().integers({window}), given);
  const Var capacity = reshape(given, cast(is_enough, DType::kInt64));
  const Var gone = evicted(in.first, capacity, window);
  const CacheRows rows{capacity + dim(in.heads.queries, 2),
                       evicted(in.lengths, capacity, window) - gone};
  in.first = in.first - gone;
  in.lengths = in.lengths - gone;
  if (in.bias) {
    const Var entries = concat({dim(gone, 0), node.builder().integers({1, 1, 1})}, 0);
    in.bias = rows_from(expand(in.bias, entries), gone, rows.count, 3);
  }
  return rows;
}

Vars group_query_attention(const Call& node) {
  const DecodingStep step(node, {.ends = node[GroupQuery::kLastPositions],
                                 .ends_are_positions = true,
                                 .total = node[GroupQuery::kTotalLength],
                                 .counts = node.optional(GroupQuery::kQueryCounts),
                                 .cos = node.optional(GroupQuery::kCos),
                                 .sin = node.optional(GroupQuery::kSin),
                                 .position_ids = node.optional(GroupQuery::kPositionIds),
                                 .query_norm = node.optional(GroupQuery::kQueryNorm),
                                 .key_norm = node.optional(GroupQuery::kKeyNorm)});
  AttentionOperands in{.heads = step.new_tokens(),
                       .bias = node.optional(GroupQuery::kBias),
                       .lengths = step.lengths(),
                       .first = step.first(),
                       .sinks = sinks_of(node)};
  const Var past = node.optional(GroupQuery::kPastKey);
  const CacheRows rows = node.flag("sliding_window_cache")
                             ? slide_window(node, in)
                             : CacheRows{past ? maximum(dim(past, 2), step.total()) : step.total()};
  // Gives the present, and puts what attention reads in the place of the new tokens.
  const auto remember = [&](Var& tokens, Var cache, const CacheFormat& format) {
    const Var update = format.stored(tokens);
    const Var longer =
        node.add(op::UpdateCache{}, {cache ? cache : slice(update, {0}, {0}, {2}), update,
                                     cache ? in.first : node.builder().integers({0}), rows.count});
    tokens = format.loaded(cache ? longer : update);
    return rows.dropped ? rows_from(longer, rows.dropped, dim(cache, 2), 2) : longer;
  };
  const Var keys = remember(in.heads.keys, past, {node, "k_quant_type", GroupQuery::kKeyScale});
  const Var values = remember(in.heads.values, node.optional(GroupQuery::kPastValue),
                              {node, "v_quant_type", GroupQuery::kValueScale});
  const Vars results = attend_in_groups(node, in, step.total());
  return {results[0], keys, values, results[1]};
}

constexpr OperatorImporter kGroupQuery[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention},
};

}  // namespace

OperatorImporters group_query_importers() { return kGroupQuery; }

}  // namespace skiff::onnx

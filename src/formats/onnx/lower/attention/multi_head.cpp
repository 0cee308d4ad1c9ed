// ONNX Runtime's Attention and MultiHeadAttention, and their forms for int8 and for one token.
#include <bit>
#include <cfloat>

#include "formats/onnx/lower/attention/rotary.h"

namespace skiff::onnx {
namespace {

/// What these operators share, each in slots of its own.
struct MultiHead {
  Projections tokens;
  Var past_keys;
  Var past_values;
  /// If it is there, the past is a buffer with this many rows filled, and the present is as large.
  Var past_length;
  /// [batch, beams, rows]: the beam that holds each of the past's rows.
  Var beams;
  Var mask;
  Var bias;
  bool causal = false;
};

Var rows_of_past(const MultiHead& given) {
  if (given.past_length) return flatten(cast(given.past_length, DType::kInt64));
  return given.past_keys ? dim(given.past_keys, 2) : given.tokens.queries.builder().integers({0});
}

/// The first query's position. ONNX Runtime lets a lone query see every key, and defines no
/// alignment for several unless each brings one key of its own.
Var first_query(const MultiHead& given) {
  const int64_t queries = given.tokens.queries.size(2);
  const int64_t keys = given.tokens.keys.size(2);
  if (queries > 1 && keys != kFree && keys != queries) {
    unsupported("unidirectional is not supported for {} queries and {} keys", queries, keys);
  }
  // Sizes that come later are checked by a reshape that can only refuse them.
  const Var count = dim(given.tokens.queries, 2);
  const Var brought = dim(given.tokens.keys, 2);
  const Var fits = apply(Fn::kOr, equal(count, 1), equal(count, brought));
  return rows_of_past(given) + reshape(brought - count, cast(fits, DType::kInt64));
}

/// A list has each batch entry's length. Twice as long, it goes on with where each one starts.
Var within_lengths(const Call& node, Var list, Var batch, Var keys) {
  const Vars bounds = node.once("padding bounds", {list}, [&] {
    const auto column = [](Var x) { return unsqueeze(cast(x, DType::kFloat32), {1, 2, 3}); };
    const Var has_starts = equal(dim(list, 0), batch * 2);
    const Var second = slice(concat({list, list}, 0), batch, batch * 2, {0});
    // The last kind of list has 3 * batch + 2 entries, and the reshape refuses any other.
    const Var taken =
        select(apply(Fn::kOr, has_starts, equal(dim(list, 0), batch * 3 + 2)), batch, dim(list, 0));
    return Vars{column(select(has_starts, second, 0)),
                column(reshape(slice(list, {0}, taken, {0}), batch))};
  });
  const Var positions = cast(iota(dim(keys, 2)), DType::kFloat32);
  return apply(Fn::kAnd, less_equal(bounds[0], positions), less(positions, bounds[1]));
}

/// What the mask adds to the scores: a large number, not infinity, so no query is blind. A mask of
/// padding gives one row for each batch entry.
Var mask_as_bias(const Call& node, const MultiHead& given, Var keys) {
  const Var queries = given.tokens.queries;
  const float filter = node.number("mask_filter_value", -10000);
  const Var mask = given.mask;
  if (!mask) return {};
  const auto bias = [&](Var seen) {
    return select(seen, 0, node.builder().scalar(filter, queries.dtype()));
  };
  if (mask.rank() == 1) return bias(within_lengths(node, mask, dim(queries, 0), keys));
  // One square for the longest sequence, of which the queries take their rows.
  if (mask.rank() == 4) {
    return bias(less(0, take(mask, rows_of_past(given) + iota(dim(queries, 2)), 2)));
  }
  const std::string what =
      skiff::format("mask {} {}", std::bit_cast<int32_t>(filter), queries.dtype());
  const Var shared = node.once(what, {mask}, [&] {
    return Vars{bias(unsqueeze(less(0, mask), mask.rank() == 2 ? Shape{1, 2} : Shape{1}))};
  })[0];
  return given.past_length ? shared : covering(shared, keys);
}

/// Each batch entry's rows, fetched from the beams that made them. The new ones are its own.
Var follow_beams(const MultiHead& given, Var cache) {
  const Var width = dim(given.beams, 1);
  const Var own = unsqueeze(iota(dim(cache, 0)), {1});
  const Var beams = cast(merge_axes(given.beams, 0, 1), DType::kInt64);
  const Var is_past = less(iota(dim(cache, 2)), rows_of_past(given));
  const Var entries = unsqueeze(select(is_past, own / width * width + beams, own), {1, 3});
  return cache.builder().add(op::Gather{op::Indexing::kElements, 0},
                             {cache, expand(entries, shape_of(cache))});
}

Var with_past(const MultiHead& given, Var past, Var own) {
  if (!past) return own;
  if (!given.past_length) return concat({past, own}, 2);
  return own.builder().add(op::UpdateCache{}, {past, own, given.past_length});
}

/// Returns the output, the keys and the values with their past, and the scores if they are wanted.
Vars attend_to(const Call& node, MultiHead given) {
  for (Var* part : {&given.tokens.queries, &given.tokens.keys, &given.tokens.values}) {
    *part = split_heads(node, *part);
  }
  if (!given.past_keys) given.past_length = Var();
  const Var keys = with_past(given, given.past_keys, given.tokens.keys);
  const Var values = with_past(given, given.past_values, given.tokens.values);
  AttentionOperands in{.heads = {given.tokens.queries, keys, values}};
  if (given.causal) in.first = first_query(given);
  if (given.past_length) in.lengths = rows_of_past(given) + dim(given.tokens.keys, 2);
  if (given.past_length && given.beams) {
    in.heads = {given.tokens.queries, follow_beams(given, keys), follow_beams(given, values)};
  }
  in.bias = given.past_length ? given.bias : covering(given.bias, keys);
  if (const Var mask = mask_as_bias(node, given, keys)) {
    const bool is_longer = given.mask.rank() == 4 || (given.past_length && given.mask.rank() == 1);
    in.bias =
        !in.bias ? mask : in.bias + (is_longer ? slice(mask, {0}, dim(in.bias, 3), {3}) : mask);
  }

  const op::Attention attention{.scale = node.number("scale", 0), .after = given.causal ? 0 : -1};
  if (!node.wants(3)) return {join_heads(in.attend(attention)), keys, values};
  const AttentionSteps steps = in.spelt_out(attention);
  const Var scores = maximum(steps.masked, -FLT_MAX);
  return {join_heads(steps.output), keys, values,
          in.lengths ? slice(scores, {0}, in.lengths, {3}) : scores};
}

/// GPT-NeoX's rotation, with a base of 10,000.
void rotate_in_place(const Call& node, MultiHead& given) {
  const int64_t turning = node.integer("rotary_embedding_dim", 0);
  if (!node.flag("do_rotary")) return;
  Projections& x = given.tokens;
  x.queries = split_heads(node, x.queries);
  x.keys = split_heads(node, x.keys);
  const Var pairs = (turning > 0 ? node.builder().integers({turning}) : dim(x.queries, 3)) / 2;
  const auto real = [](Var whole) { return cast(whole, DType::kFloat32); };
  const Var positions = real(rows_of_past(given) + iota(dim(x.queries, 2)));
  const Var angles =
      unsqueeze(positions, {0, 2}) / apply(Fn::kPow, 10000, real(iota(pairs)) / real(pairs));
  const auto table = [&](Fn fn) { return cast(apply(fn, angles), x.queries.dtype()); };
  const Rotation rotation = rotation_of(table(Fn::kCos), table(Fn::kSin), false, 1);
  x.queries = rotate(x.queries, rotation);
  x.keys = rotate(x.keys, rotation);
}

Var stacked_half(Var stack, int half) {
  return stack ? take(stack, stack.builder().scalar(half, DType::kInt64), 0) : stack;
}

Var stack_of(Var keys, Var values) {
  return concat({unsqueeze(keys, {0}), unsqueeze(values, {0})}, 0);
}

/// `projected` holds queries, keys and values side by side, and `past` stacks keys and values.
MultiHead self_attention_of(const Call& node, Var projected, Var past, Var past_length) {
  const bool is_buffer = node.flag("past_present_share_buffer") && past;
  require(!is_buffer || past_length, "past_present_share_buffer needs the past's length");
  MultiHead given{.tokens = split_projections(node, projected),
                  .past_keys = stacked_half(past, 0),
                  .past_values = stacked_half(past, 1),
                  .past_length = is_buffer ? past_length : Var(),
                  .causal = node.flag("unidirectional")};
  rotate_in_place(node, given);
  return given;
}

Vars attend_to_self(const Call& node, const MultiHead& given) {
  const Vars results = attend_to(node, given);
  return {results[0], node.wants(1) ? stack_of(results[1], results[2]) : Var()};
}

Vars fused_attention(const Call& n) {
  MultiHead given =
      self_attention_of(n, matmul(n[0], n[1], n.optional(2)), n.optional(4), n.optional(6));
  given.mask = n.optional(3);
  given.bias = n.optional(5);
  return attend_to_self(n, given);
}

Vars quantized_attention(const Call& n) {
  const Var projected = matmul(dequantize(n[0], n[3], n.optional(6), -1),
                               dequantize(n[1], n[4], n.optional(7), -1), n[2]);
  MultiHead given = self_attention_of(n, projected, n.optional(8), Var());
  given.mask = n.optional(5);
  return attend_to_self(n, given);
}

/// Its buffer of keys has, for each 16 bytes of a head's features, those of all the rows together.
Vars masked_self_attention(const Call& n) {
  n.ignore_input(7);  // the beams' shape says how many there are
  MultiHead given = self_attention_of(n, matmul(n[0], n[1], n[2]), n[4], n[6]);
  require(static_cast<bool>(given.past_length), "past_present_share_buffer must be 1");
  given.mask = n.optional(3);
  given.bias = n.optional(5);
  given.beams = n.optional(8);
  const Var shape = shape_of(given.past_keys);
  const Var rows = dim(given.past_keys, 2);
  const Var run = n.builder().integers({16 / static_cast<int64_t>(size_of(n[0].dtype()))});
  const Var runs = dim(given.past_keys, 3) / run;
  const auto swapped = [&](Var keys, Var outer, Var inner) {
    const Var parts = reshape(keys, concat({dims(keys, 0, 2), outer, inner, run}, 0));
    return reshape(transpose(parts, {0, 1, 3, 2, 4}), shape);
  };
  given.past_keys = swapped(given.past_keys, runs, rows);
  const Vars results = attend_to(n, given);
  return {results[0], stack_of(swapped(results[1], rows, runs), results[2])};
}

Vars multi_head_attention(const Call& n) {
  return attend_to(n, {.tokens = unpack_projections(n, n.optional(3), 3),
                       .past_keys = n.optional(6),
                       .past_values = n.optional(7),
                       .past_length = n.optional(8),
                       .beams = n.optional(9),
                       .mask = n.optional(4),
                       .bias = n.optional(5),
                       .causal = n.flag("unidirectional")});
}

/// Its keys lie as ONNX Runtime has them on the CPU, which is as any others do.
Vars masked_multi_head_attention(const Call& n) {
  n.ignore_input(8);  // the beams' shape says how many there are
  require(n.flag("output_qk") || !n.wants(3), "its scores are an output, but output_qk is 0");
  n.ignore_input(7);  // only with a shared buffer
  const bool is_buffer = n.flag("past_present_share_buffer") && n.optional(5);
  return attend_to(n, {.tokens = unpack_projections(n, n.optional(10), 3),
                       .past_keys = n.optional(5),
                       .past_values = n.optional(6),
                       .past_length = is_buffer ? n[7] : Var(),
                       .beams = n.optional(9),
                       .mask = n.optional(3),
                       .bias = n.optional(4)});
}

constexpr OperatorImporter kMultiHead[] = {
    {"com.microsoft.Attention", fused_attention},
    {"com.microsoft.DecoderMaskedMultiHeadAttention", masked_multi_head_attention},
    {"com.microsoft.DecoderMaskedSelfAttention", masked_self_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
};

}  // namespace

OperatorImporters multi_head_importers() { return kMultiHead; }

}  // namespace skiff::onnx

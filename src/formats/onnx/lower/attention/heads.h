// What the attention operators share: heads, and the operands of op::Attention.
//
// A decoder finds its cache by one shape, which these lowerings keep wherever the operator lets
// them: the past goes straight into one Concat or UpdateCache, whose result is both the present and
// what Attention reads.
#pragma once

#include <limits>

#include "builder/arithmetic.h"
#include "builder/attention.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {

/// What a mask adds to the score of a key that is not seen.
inline constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// An attribute that must be there, and positive.
int64_t head_count(const Call& node, std::string_view attribute = "num_heads");
/// [batch, tokens, heads * size] -> [batch, tokens, heads, size]
Var with_heads(Var x, int64_t heads);
/// Between [batch, tokens, heads, size] and [batch, heads, tokens, size].
inline Var swap_heads_and_tokens(Var x) { return transpose(x, {0, 2, 1, 3}); }
/// [batch, tokens, heads * size] -> [batch, heads, tokens, size]. What has heads keeps them.
Var split_heads(const Call& node, Var x, std::string_view attribute = "num_heads");
inline Var join_heads(Var x) { return merge_axes(swap_heads_and_tokens(x), 2, 3); }

/// [real tokens, features] -> [batch, tokens, features], with zeros as padding.
Var restore_padding(const Call& node, Var x, Var offsets);

struct Projections {
  Var queries;
  Var keys;
  Var values;
};

/// Of what lies side by side on the last axis: in thirds, or as `qkv_hidden_sizes` says.
Projections split_projections(const Call& node, Var packed);
/// Of MultiHeadAttention's inputs 0 to 2, which may be packed, with the `bias?` of all three added.
/// Each has `rank` axes, but for keys and values that come with their heads split.
Projections unpack_projections(const Call& node, Var bias, int rank);

struct AttentionOperands {
  Projections heads;
  Var bias;
  Var lengths;
  Var first;
  Var sinks;

  Var attend(const op::Attention& attention) const;
  /// For a node that outputs its scores.
  AttentionSteps spelt_out(const op::Attention& attention) const;
};

/// op::Attention hides the keys that a bias does not reach. This refuses such a bias instead.
Var covering(Var bias, Var keys);

}  // namespace skiff::onnx

// ONNX Runtime's packing mode, in which a batch's real tokens lie end to end with no padding.
//
// `offsets` [batch, tokens] lists their places in the padded batch, and then those of the padding.
#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {
namespace {

Vars remove_padding(const Call& node) {
  Builder& builder = node.builder();
  const Var x = node[0];
  const Var counts = cast(node[1], DType::kInt64);
  const Var is_real = flatten(less(iota(dim(x, 1)), unsqueeze(counts, {1})));
  const auto places = [&](Var holds) { return squeeze(node.add(op::NonZero{}, {holds}), {0}); };
  const Var real = places(is_real);
  const Var offsets = reshape(concat({real, places(apply(Fn::kNot, is_real))}, 0), dims(x, 0, 2));
  const Var ends = node.add(op::Cumulative{}, {counts, builder.integers({0})});
  return {take(merge_axes(x, 0, 1), real, 0), cast(offsets, DType::kInt32),
          cast(concat({builder.integers({0}), ends}, 0), DType::kInt32),
          reduce(op::Reduce::Kind::kMax, node[1], {0}, true)};
}

/// Inputs `slot` and the next two are the offsets, the sequences' bounds and a bias.
Var attend_when_padded(const Call& node, const Projections& x, size_t slot) {
  const Var offsets = node[slot];
  const Var bounds = node[slot + 1];
  const auto heads = [&](Var part) {
    return split_heads(node, restore_padding(node, part, offsets));
  };
  AttentionOperands in{.heads = {heads(x.queries), heads(x.keys), heads(x.values)},
                       .lengths = slice(bounds, {1}, {kEnd}, {0}) - slice(bounds, {0}, {-1}, {0})};
  in.bias = covering(node.optional(slot + 2), in.heads.keys);
  const Var y = join_heads(in.attend({.scale = node.number("scale", 0), .blind_gives_zero = true}));
  return take(merge_axes(y, 0, 1), slice(flatten(offsets), {0}, dim(x.queries, 0), {0}), 0);
}

Var packed_attention(const Call& n) {
  return attend_when_padded(n, split_projections(n, matmul(n[0], n[1], n[2])), 3);
}

Var packed_multi_head_attention(const Call& n) {
  n.ignore("mask_filter_value");  // it has no mask
  return attend_when_padded(n, unpack_projections(n, n.optional(3), 2), 4);
}

constexpr OperatorImporter kPacked[] = {
    {"com.microsoft.PackedAttention", packed_attention},
    {"com.microsoft.PackedMultiHeadAttention", packed_multi_head_attention},
    {"com.microsoft.RemovePadding", remove_padding},
    {"com.microsoft.RestorePadding", [](const Call& n) { return restore_padding(n, n[0], n[1]); }},
};

}  // namespace

Var restore_padding(const Call& node, Var x, Var offsets) {
  const Var sources = node.once("padded places", {offsets}, [&] {
    const Var places = cast(flatten(offsets), DType::kInt64);
    const Var inverse = node.add(op::Scatter{}, {places, places, iota(dim(places, 0))});
    return Vars{reshape(inverse, shape_of(offsets))};
  })[0];
  const Var with_zeros = node.add(op::Pad{}, {x, node.builder().integers({0, 0, 1, 0})});
  return take(with_zeros, minimum(sources, dim(x, 0)), 0);
}

OperatorImporters packed_importers() { return kPacked; }

}  // namespace skiff::onnx

#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {
namespace {

Vars in_slots(const AttentionOperands& in) {
  return {in.heads.queries, in.heads.keys, in.heads.values, in.bias,
          in.lengths,       in.first,      in.sinks};
}

/// [..., heads, parts, size] -> [..., heads * size]
Var interleaved_part(Var packed, int64_t part, int64_t parts) {
  require(packed.size(-2) == parts || packed.size(-2) == kFree,
          "expected {} packed parts for each head, found {}", parts, packed.type());
  return merge_axes(slice(packed, {part}, {part + 1}, {-2}), -3, -1);
}

Projections unpacked(const Call& node, int rank) {
  if (node.optional(2)) return {node[0], node[1], node[2]};
  if (const Var both = node.optional(1)) {
    require(both.rank() == rank + 2, "expected packed keys and values, found {}", both.type());
    return {node[0], interleaved_part(both, 0, 2), interleaved_part(both, 1, 2)};
  }
  const Var all = node[0];
  if (all.rank() == rank) return split_projections(node, all);
  require(all.rank() == rank + 2, "expected packed queries, keys and values, found {}", all.type());
  return {interleaved_part(all, 0, 3), interleaved_part(all, 1, 3), interleaved_part(all, 2, 3)};
}

}  // namespace

int64_t head_count(const Call& node, std::string_view attribute) {
  const int64_t count = node.integer(attribute);
  require(count > 0 && count <= INT32_MAX, "{} cannot be {}", attribute, count);
  return count;
}

Var with_heads(Var x, int64_t heads) {
  require(!x.ranked() || x.rank() == 3, "expected [batch, tokens, features], found {}", x.type());
  const int64_t features = x.size(2);
  require(features == kFree || features % heads == 0, "{} features do not make {} heads", features,
          heads);
  Builder& builder = x.builder();
  const Var shape = builder.integers({0, 0, heads, features > 0 ? features / heads : -1});
  return builder.add(op::Reshape{op::Reshape::Kind::kShape}, {x, shape});
}

Var split_heads(const Call& node, Var x, std::string_view attribute) {
  if (x.rank() != 4) return swap_heads_and_tokens(with_heads(x, head_count(node, attribute)));
  // Zero stands for "as many as there are".
  const int64_t declared = node.integer(attribute, 0);
  require(declared == 0 || x.size(1) == kFree || declared == x.size(1),
          "{} is {}, but the input has {}", attribute, declared, x.size(1));
  return x;
}

Projections split_projections(const Call& node, Var packed) {
  const Var sizes = node.has("qkv_hidden_sizes")
                        ? node.builder().integers(node.integers("qkv_hidden_sizes"))
                        : expand(dim(packed, -1) / 3, {3});
  const Vars parts = split(packed, sizes, 3, -1);
  return {parts[0], parts[1], parts[2]};
}

Projections unpack_projections(const Call& node, Var bias, int rank) {
  Projections parts = unpacked(node, rank);
  if (!bias) return parts;
  Var start = node.builder().integers({0});
  for (Var* part : {&parts.queries, &parts.keys, &parts.values}) {
    if (part->rank() != rank) continue;  // what comes with its heads split has its bias already
    const Var end = start + dim(*part, -1);
    *part = *part + slice(bias, start, end, {0});
    start = end;
  }
  return parts;
}

Var AttentionOperands::attend(const op::Attention& attention) const {
  return heads.queries.builder().add_multi(attention, in_slots(*this))[0];
}

AttentionSteps AttentionOperands::spelt_out(const op::Attention& attention) const {
  (void)attend(attention);  // for its checks of the operands
  return spell_out(attention, in_slots(*this));
}

Var covering(Var bias, Var keys) {
  if (!bias || bias.rank() == 0 || bias.size(-1) == 1) return bias;
  return bias.size(-1) != kFree && bias.size(-1) == keys.size(2) ? bias
                                                                 : expand(bias, dim(keys, 2));
}

}  // namespace skiff::onnx

// ONNX's own Attention, with its errata: the cap comes before the masks, and a query that sees no
// key gives zeros.
#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {
namespace {

int64_t window_size(const Call& node, std::string_view attribute) {
  const int64_t size = node.integer(attribute, -1);
  require(size >= -1, "{} cannot be {}", attribute, size);
  return size;
}

op::Attention attention_of(const Call& node) {
  node.ignore_precision("softmax_precision");
  require(node.number("scale", 1) != 0, "the scale cannot be 0");
  const int64_t right = window_size(node, "right_window_size");
  return {.scale = node.number("scale", 0),
          .softcap = node.number("softcap", 0),
          .before = window_size(node, "left_window_size"),
          .after = node.flag("is_causal") ? 0 : right,
          .blind_gives_zero = true};
}

void apply_attention_mask(const Call& node, AttentionOperands& in) {
  const Var mask = node[3];
  const DType dtype = in.heads.queries.dtype();
  in.bias = node.once(skiff::format("attention mask as {}", dtype), {mask}, [&] {
    const Var hidden = node.builder().scalar(kMasked, dtype);
    return Vars{mask.dtype() == DType::kBool ? select(mask, 0, hidden) : cast(mask, dtype)};
  })[0];
  if (node.opset() < 24) {
    in.bias = covering(in.bias, in.heads.keys);
  } else if (mask.rank() > 0 && (mask.size(-1) == 1 || mask.size(-1) == kFree)) {
    // From opset 24, a short mask hides the other keys, even if it has one column.
    in.lengths = in.lengths ? minimum(in.lengths, dim(mask, -1)) : dim(mask, -1);
  }
}

Vars standard_attention(const Call& node) {
  const op::Attention attention = attention_of(node);
  const auto present = [&](size_t slot, size_t past) {
    const Var own = split_heads(node, node[slot], "kv_num_heads");
    return node.optional(past) ? concat({node[past], own}, 2) : own;
  };
  const Var queries = split_heads(node, node[0], "q_num_heads");
  const Var keys = present(1, 4);
  const Var values = present(2, 5);
  AttentionOperands in{.heads = {queries, keys, cast(values, queries.dtype())},
                       .lengths = node.optional(6)};
  if (attention.before >= 0 || attention.after >= 0) {
    // The queries follow the past. In a cache with lengths, they are the last.
    if (in.lengths) in.first = in.lengths - dim(queries, 2);
    if (node.optional(4)) in.first = dim(node[4], 2);
  }
  if (node.optional(3)) apply_attention_mask(node, in);

  const auto shaped = [&](Var y) { return node[0].rank() == 3 ? join_heads(y) : y; };
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode cannot be {}", stage);
  if (!node.wants(3)) return {shaped(in.attend(attention)), keys, values};
  const AttentionSteps steps = in.spelt_out(attention);
  const Vars stages = {steps.scores, steps.capped, steps.masked, steps.shares};
  return {shaped(steps.output), keys, values, stages[stage]};
}

constexpr OperatorImporter kAttention[] = {
    {"Attention", standard_attention},
};

}  // namespace

OperatorImporters attention_importers() { return kAttention; }

}  // namespace skiff::onnx

// ONNX Runtime's SparseAttention, in which a block of queries sees only some blocks of keys. The
// others are masked here, and not skipped.
#include "formats/onnx/lower/attention/decoding_step.h"

namespace skiff::onnx {
namespace {

/// bool [layouts, blocks, blocks], from each layout's row starts and columns. Those may be padded.
Var dense_layouts(Var starts, Var columns) {
  Builder& builder = starts.builder();
  const Var ends = slice(cast(starts, DType::kInt64), {1}, {kEnd}, {1});
  const Var layouts = dim(ends, 0);
  const Var blocks = dim(ends, 1);
  // An entry's row is the number of rows that end before it, which puts padding in one row more.
  const Var none = filled(builder, concat({layouts, dim(columns, 1) + 1}, 0), 0, DType::kInt64);
  const Var endings = builder.add(op::Scatter{.axis = 1, .reduction = op::Scatter::Reduction::kAdd},
                                  {none, ends, filled(builder, shape_of(ends), 1, DType::kInt64)});
  const Var rows =
      builder.add(op::Cumulative{}, {slice(endings, {0}, {-1}, {1}), builder.integers({1})});
  const Var cells = rows * blocks + clamp(cast(columns, DType::kInt64), 0, blocks - 1);
  const Var shape = concat({layouts, blocks + 1, blocks}, 0);
  const Var marks = builder.add(op::Scatter{.axis = 1},
                                {merge_axes(filled(builder, shape, 0, DType::kBool), 1, 2), cells,
                                 filled(builder, shape_of(cells), 1, DType::kBool)});
  return slice(reshape(marks, shape), {0}, {-1}, {1});
}

/// The heads take the layouts in turn.
Var block_bias(const Call& node, const DecodingStep& step) {
  const int64_t size = node.integer("sparse_block_size");
  require(size > 0, "sparse_block_size must be positive, found {}", size);
  const int64_t heads = head_count(node);
  const DType dtype = node[0].dtype();
  const std::string what = skiff::format("block bias {} {} {}", size, heads, dtype);
  return node.once(what, {node[5], node[6], step.first()}, [&] {
    Builder& builder = node.builder();
    const Var block = builder.integers({size});
    const Var rows = take(dense_layouts(node[5], node[6]), step.positions() / block, 1);
    const Var of_heads =
        take(rows, apply(Fn::kMod, iota(builder.integers({heads})), dim(rows, 0)), 0);
    const Var seen = take(move_axis(of_heads, 0, 1), iota(step.total()) / block, 3);
    return Vars{select(seen, 0, builder.scalar(kMasked, dtype))};
  })[0];
}

Vars sparse_attention(const Call& node) {
  const DecodingStep step(
      node, {.ends = node[8], .total = node[7], .cos = node.optional(9), .sin = node.optional(10)});
  const Projections x = step.new_tokens();
  const Var keys = node.add(op::UpdateCache{}, {node[3], x.keys, step.first()});
  const Var values = node.add(op::UpdateCache{}, {node[4], x.values, step.first()});
  const AttentionOperands in{.heads = {x.queries, keys, values},
                             .bias = block_bias(node, step),
                             .lengths = step.lengths(),
                             .first = step.first()};
  const op::Attention causal{
      .scale = node.number("scale", 0), .after = 0, .blind_gives_zero = true};
  return {join_heads(in.attend(causal)), keys, values};
}

constexpr OperatorImporter kSparseAttention[] = {
    {"com.microsoft.SparseAttention", sparse_attention},
};

}  // namespace

OperatorImporters sparse_attention_importers() { return kSparseAttention; }

}  // namespace skiff::onnx

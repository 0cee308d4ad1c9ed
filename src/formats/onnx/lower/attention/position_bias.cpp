// Biases of attention that depend on how far a key lies from its query.
#include <cmath>

#include "formats/onnx/lower/attention/heads.h"

namespace skiff::onnx {
namespace {

/// T5's: half the buckets hold one distance each, and the others share out those up to `farthest`
/// on a logarithmic scale.
Var distance_buckets(Var distances, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  require(exact > 0 && farthest > exact, "{} buckets cannot reach a max_distance of {}", buckets,
          farthest);
  const auto near = static_cast<double>(exact);
  const Var far = apply(Fn::kLog, maximum(distances, near) / near) /
                  std::log(static_cast<double>(farthest) / near) *
                  static_cast<double>(buckets - exact);
  return select(less(distances, near), distances,
                minimum(apply(Fn::kFloor, far) + near, static_cast<double>(buckets - 1)));
}

Var relative_position_bias(const Call& node) {
  const Var table = node[0];
  if (table.size(0) == kFree) unsupported("the number of buckets must be known at import");
  const bool both_ways = node.flag("is_bidirectional");
  const int64_t buckets = table.size(0) / (both_ways ? 2 : 1);
  const Var queries = flatten(node[1]);
  const Var keys = flatten(node[2]);
  // How far a key may lie past its query, from the least on.
  const Var offsets = cast(iota(queries + keys) - queries, DType::kFloat32);
  const Var distances = both_ways ? apply(Fn::kAbs, offsets) : maximum(-offsets, 0);
  Var chosen = distance_buckets(distances, buckets, node.integer("max_distance"));
  if (both_ways) chosen = select(less(0, offsets), chosen + static_cast<double>(buckets), chosen);
  // The table says [buckets, heads], but its elements lie the other way round.
  const Var rows = take(reshape(table, {-1, table.size(0)}), cast(chosen, DType::kInt64), 1);
  return unsqueeze(take(rows, iota(keys) + unsqueeze(queries - iota(queries), {1}), 1), {0});
}

Var gated_position_bias(const Call& node) {
  const Var given = node.optional(6) ? restore_padding(node, node[0], node[6]) : node[0];
  const Vars halves = split_in_two(matmul(split_heads(node, given + node[1]), node[3], node[4]));
  const auto gate = [&](size_t half) {
    return apply(Fn::kSigmoid, reduce(op::Reduce::Kind::kSum, halves[half], {-1}, true));
  };
  return (gate(0) * (gate(1) * node[5] - 1) + 2) * node[2];
}

constexpr OperatorImporter kPositionBias[] = {
    {"com.microsoft.GatedRelativePositionBias", gated_position_bias},
    {"com.microsoft.RelativePositionBias", relative_position_bias},
};

}  // namespace

OperatorImporters position_bias_importers() { return kPositionBias; }

}  // namespace skiff::onnx

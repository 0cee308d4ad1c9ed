#include "formats/onnx/lower/attention/decoding_step.h"

namespace skiff::onnx {
namespace {

Var head_norm(const Call& node, Var x, Var weights, std::string_view epsilon) {
  const op::Norm norm{.epsilon = node.number(epsilon, node.number("qk_norm_epsilon", 1e-6F)),
                      .center = false};
  return weights ? node.add(norm, {x, weights}) : x;
}

Var run_of_heads(Var x, int64_t first, int64_t end) { return slice(x, {first}, {end}, {2}); }

}  // namespace

DecodingStep::DecodingStep(const Call& node, const Inputs& inputs) : node_(node), in_(inputs) {
  const char* what = in_.ends_are_positions ? "step up to positions" : "step up to lengths";
  const Vars shared = node.once(what, {in_.ends, in_.total, in_.counts}, [&] {
    const auto list = [](Var x) { return flatten(cast(x, DType::kInt64)); };
    const Var lengths = in_.ends_are_positions ? list(in_.ends) + 1 : list(in_.ends);
    const Var first =
        in_.counts ? lengths - list(in_.counts) : maximum(lengths - dim(node[0], 1), 0);
    return Vars{concat({dims(node[0], 0, 2), node.builder().integers({-1})}, 0), list(in_.total),
                lengths, first};
  });
  shape_ = shared[0];
  total_ = shared[1];
  lengths_ = shared[2];
  first_ = shared[3];
}

Var DecodingStep::positions() const { return unsqueeze(first_, {1}) + iota(dim(node_[0], 1)); }

Var DecodingStep::rotary_positions() const {
  if (const Var given = in_.position_ids) {
    if (in_.counts) return given;
    // A first prompt counts on from the first id, for the whole batch.
    const Var tokens = dim(node_[0], 1);
    return select(equal(total_, tokens), slice(given, {0, 0}, {1, 1}, {0, 1}) + iota(tokens),
                  given);
  }
  // A chunk's padding may reach past the tables.
  return in_.counts ? minimum(positions(), unsqueeze(lengths_ - 1, {1})) : positions();
}

std::optional<Rotation> DecodingStep::rotation() const {
  const bool interleaved = node_.flag("rotary_interleaved");
  if (!node_.flag("do_rotary")) return std::nullopt;
  require(in_.cos && in_.sin, "do_rotary needs cos_cache and sin_cache");
  const Vars key = {in_.cos, in_.sin, in_.position_ids, shape_};
  const Vars shared = node_.once(interleaved ? "interleaved step" : "halved step", key, [&] {
    const Var rows = rotary_positions();
    const Rotation made =
        rotation_of(take(in_.cos, rows, 0), take(in_.sin, rows, 0), interleaved, 2);
    return Vars{made.cos, made.sin};
  });
  return Rotation{shared[0], shared[1], interleaved};
}

Projections DecodingStep::projections() const {
  const int64_t heads = head_count(node_);
  const int64_t shared = head_count(node_, "kv_num_heads");
  const bool is_packed = !node_.optional(1);
  // The step may be an earlier layer's, so the first reshape refuses any other number of tokens.
  const Var features = node_.builder().integers({0, 0, node_[0].size(2)});
  const Var all = with_heads(node_.add(op::Reshape{}, {reshape(node_[0], shape_), features}),
                             is_packed ? heads + 2 * shared : heads);
  Projections x =
      is_packed ? Projections{run_of_heads(all, 0, heads), run_of_heads(all, heads, -shared),
                              run_of_heads(all, -shared, kEnd)}
                : Projections{all, with_heads(node_[1], shared), with_heads(node_[2], shared)};
  x.queries = head_norm(node_, x.queries, in_.query_norm, "q_norm_epsilon");
  x.keys = head_norm(node_, x.keys, in_.key_norm, "k_norm_epsilon");

  std::optional<Rotation> turn = rotation();
  if (!turn) return x;
  if (is_packed && !in_.query_norm && !in_.key_norm) {
    const Var both = rotate(run_of_heads(all, 0, -shared), *turn);
    return {run_of_heads(both, 0, heads), run_of_heads(both, heads, kEnd), x.values};
  }
  x.queries = rotate(x.queries, *turn);
  if (!is_packed) {
    // A layer that reads another's cache brings no keys.
    const Var brought = dim(x.keys, 1);
    for (Var* table : {&turn->cos, &turn->sin}) *table = slice(*table, {0}, brought, {1});
  }
  return {x.queries, rotate(x.keys, *turn), x.values};
}

Projections DecodingStep::new_tokens() const {
  const Projections x = projections();
  return {swap_heads_and_tokens(x.queries), swap_heads_and_tokens(x.keys),
          swap_heads_and_tokens(x.values)};
}

}  // namespace skiff::onnx

// Rotation itself, and the operators that do nothing else.
#include "formats/onnx/lower/attention/rotary.h"

#include <algorithm>

namespace skiff::onnx {
namespace {

/// Each feature in the place of the other of its pair.
Var partners(Var x, bool interleaved) {
  Builder& builder = x.builder();
  const Var shape =
      interleaved ? builder.integers({0, 0, 0, -1, 2}) : builder.integers({0, 0, 0, 2, -1});
  const Var pairs = builder.add(op::Reshape{op::Reshape::Kind::kShape}, {x, shape});
  return merge_axes(slice(pairs, {1}, {-3}, {interleaved ? 4 : 3}, {-1}), 3, 4);
}

Var turn_all(Var x, const Rotation& rotation) {
  return x * rotation.cos + partners(x, rotation.interleaved) * rotation.sin;
}

/// Rotates input 0, which has heads or is given `heads` of them. `tables` gives the cosines and
/// sines [batch, tokens, pairs], and must depend on `key` alone.
Var embed(const Call& node, int64_t heads, const Vars& key, const std::function<Vars()>& tables) {
  const bool has_heads = node[0].rank() == 4;
  const bool interleaved = node.flag("interleaved");
  const int64_t turning = node.integer("rotary_embedding_dim", 0);
  require(turning >= 0 && turning % 2 == 0, "rotary_embedding_dim cannot be {}", turning);
  const auto widened = [&] {
    const Vars given = tables();
    const Rotation made = rotation_of(given[0], given[1], interleaved, has_heads ? 1 : 2);
    return Vars{made.cos, made.sin};
  };
  const Vars shared =
      key.empty()
          ? widened()
          : node.once(skiff::format("rotary {} {} {}", int{has_heads}, int{interleaved}, turning),
                      key, widened);
  const Rotation rotation{shared[0], shared[1], interleaved};
  if (has_heads) return rotate(node[0], rotation);
  if (heads > 0) return merge_axes(rotate(with_heads(node[0], heads), rotation), 2, 3);
  // The heads are as wide as the tables.
  const Var shape = concat({node.builder().integers({0, 0, -1}), dim(rotation.cos, 3)}, 0);
  const Var x = node.add(op::Reshape{op::Reshape::Kind::kShape}, {node[0], shape});
  return merge_axes(turn_all(x, rotation), 2, 3);
}

Var standard_rotary(const Call& node) {
  if (node[0].rank() == 4) (void)split_heads(node, node[0]);  // checks num_heads
  const Var positions = node.optional(3);
  const auto table = [&](size_t slot) {
    const Var rows = positions ? take(node[slot], positions, 0) : node[slot];
    const int64_t pairs = node.integer("rotary_embedding_dim", 0) / 2;
    return pairs == 0 ? rows : slice(rows, {0}, {pairs}, {-1});
  };
  return embed(node, node[0].rank() == 4 ? 0 : head_count(node), {node[1], node[2], positions},
               [&] {
                 return Vars{table(1), table(2)};
               });
}

/// The rows of one of ONNX Runtime's tables, which it reads as wide as the features that turn.
Var table_rows(const Call& node, size_t slot, Var positions) {
  const int64_t pairs = node.integer("rotary_embedding_dim", 0) / 2;
  const bool fits = pairs == 0 || pairs == node[slot].size(1);
  return take(fits ? node[slot] : reshape(node[slot], {-1, pairs}), positions, 0);
}

/// Zero where the tables' width decides.
int64_t rotary_heads(const Call& node) {
  node.ignore("is_packed_batching");  // only lifts a check
  const int64_t heads = node.integer("num_heads", 0);
  const bool is_partial = node.integer("rotary_embedding_dim", 0) > 0;
  return heads != 0 || (is_partial && node[0].rank() == 3) ? head_count(node) : 0;
}

Var contrib_rotary(const Call& node) {
  node.ignore("scale");  // no kernel of ONNX Runtime applies it
  // A lone position is the first token's.
  const bool is_offset = node[1].rank() < 2;
  const Vars key = is_offset ? Vars() : Vars{node[2], node[3], node[1], Var()};
  return embed(node, rotary_heads(node), key, [&] {
    const Var positions =
        is_offset ? unsqueeze(iota(dim(node[0], -2)), {0}) + as_scalar(node[1]) : node[1];
    return Vars{table_rows(node, 2, positions), table_rows(node, 3, positions)};
  });
}

/// Which of time, height and width gives each pair its position.
std::vector<int64_t> position_streams(const Call& node) {
  const std::vector<int64_t> sections = node.integers("mrope_section");
  const auto is_count = [](int64_t size) { return size >= 0 && size <= UINT16_MAX; };
  require(sections.size() == 3 && std::all_of(sections.begin(), sections.end(), is_count),
          "mrope_section must be three counts");
  const bool alternate = node.flag("mrope_layout");
  std::vector<int64_t> streams;
  for (int64_t stream = 0; stream < 3; ++stream) {
    streams.insert(streams.end(), static_cast<size_t>(sections[stream]), stream);
  }
  for (int64_t pair = 0; alternate && pair < std::ssize(streams); ++pair) {
    streams[pair] = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
  }
  return streams;
}

Var multimodal_rotary(const Call& node) {
  const Var streams = unsqueeze(node.builder().integers(position_streams(node)), {0, 1, 2});
  const auto table = [&](size_t slot) {
    const Var rows = table_rows(node, slot, node[1]);
    const Var choice = expand(streams, concat({node.builder().integers({1}), dims(rows, 1)}, 0));
    const Var chosen = node.add(op::Gather{op::Indexing::kElements, 0}, {rows, choice});
    return squeeze(chosen, {0}) * node.number("scale", 1);
  };
  return embed(node, rotary_heads(node), {}, [&] { return Vars{table(2), table(3)}; });
}

/// It is given the angles, and the partners with their signs.
Vars gemma_rotary(const Call& node) {
  const auto table = [&](Fn fn) {
    return unsqueeze(cast(apply(fn, node[0]), node[1].dtype()), {1});
  };
  const Var cos = table(Fn::kCos);
  const Var sin = table(Fn::kSin);
  return {node[1] * cos + node[2] * sin, node[3] * cos + node[4] * sin};
}

constexpr OperatorImporter kRotary[] = {
    {"RotaryEmbedding", standard_rotary},
    {"com.microsoft.GemmaRotaryEmbedding", gemma_rotary},
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary},
    {"com.microsoft.RotaryEmbedding", contrib_rotary},
};

}  // namespace

Rotation rotation_of(Var cos, Var sin, bool interleaved, int64_t head_axis) {
  require(cos.rank() == 3 && sin.rank() == 3,
          "expected angles for each batch entry and token, found {} and {}", cos.type(),
          sin.type());
  const auto for_each_feature = [&](Var first, Var second) {
    const Var both =
        interleaved ? merge_axes(concat({unsqueeze(first, {3}), unsqueeze(second, {3})}, 3), 2, 3)
                    : concat({first, second}, 2);
    return unsqueeze(both, {head_axis});
  };
  return {for_each_feature(cos, cos), for_each_feature(-sin, sin), interleaved};
}

Var rotate(Var x, const Rotation& rotation) {
  if (x.size(3) != kFree && x.size(3) == rotation.cos.size(3)) return turn_all(x, rotation);
  const Var turning = dim(rotation.cos, 3);
  return concat({turn_all(slice(x, {0}, turning, {3}), rotation), slice(x, turning, {kEnd}, {3})},
                3);
}

OperatorImporters rotary_importers() { return kRotary; }

}  // namespace skiff::onnx

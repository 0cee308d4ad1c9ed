// Finds attention as exporters spell it:
//
//   keys   = Transpose(repeat(cache)) * factor       values = repeat(cache)
//   shares = Softmax(MatMul(queries, keys) * factor + mask)
//   result = MatMul(select(is_nan(shares), 0, shares), values)
//
// `repeat` is any chain of Reshapes and Expands that gives each head of queries its head of keys,
// and batch and heads may be one axis in between. The probes tell what such a chain does.
#include <numeric>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "passes/decoder/eager.h"
#include "passes/decoder/scores.h"
#include "passes/passes.h"
#include "passes/run_passes.h"
#include "reference/rearrange.h"

namespace skiff::decoding {
namespace {

/// The most nodes on any one path of the pattern.
constexpr size_t kLongestChain = 12;

Shape matrix_of(const Shape& shape) { return shape.slice(shape.rank() - 2, shape.rank()); }
Shape batch_of(const Shape& shape) { return shape.slice(0, shape.rank() - 2); }

bool swaps_last_axes(const Node& node) {
  const auto* transpose = node.as<op::Transpose>();
  if (transpose == nullptr || transpose->permutation.rank() < 3) return false;
  Shape order = transpose->permutation;
  std::swap(order[order.rank() - 2], order[order.rank() - 1]);
  return order[0] == 0 && std::is_sorted(order.begin(), order.end());
}

/// select(is_nan(x), 0, x), which PyTorch writes for a query that sees no key.
bool zeroes_nans(const Node& node) {
  if (!node.is<op::Map>() || node.inputs.size() != 1) return false;
  const std::vector<Term>& terms = node.as<op::Map>()->expr.terms;
  if (terms.back().fn != Fn::kSelect) return false;
  const auto [condition, zero, kept] = terms.back().args;
  return terms[condition].fn == Fn::kIsNan && terms[condition].args[0] == kept &&
         terms[zero].fn == Fn::kConstant && terms[zero].value == 0 && terms[kept].fn == Fn::kInput;
}

class AttentionFinder {
 public:
  explicit AttentionFinder(const Replay& replay) : replay_(replay), probes_(replay.probes) {}

  /// What replaces the MatMul that ends a match; else absent.
  Var replace(const Node& mixing) const {
    if (!is_product(mixing)) return {};
    op::Attention attention{.scale = 1};
    const Node* softmax = softmax_before(mixing.inputs[0], attention.blind_gives_zero);
    Chain steps;
    const Node* scoring = softmax != nullptr ? product_before(softmax->inputs[0], steps) : nullptr;
    if (scoring == nullptr || !has_all_heads(*scoring, mixing)) return {};

    Scores scores;
    const ValueId keys = heads_before(*scoring, true, scores);
    const ValueId values = heads_before(mixing, false, scores);
    if (keys == kNone || values == kNone || !probes_.type_varies(keys)) return {};
    const bool same_heads = probes_.in_both([&](const Probe& probe) {
      return batch_of(probe[keys].type.shape) == batch_of(probe[values].type.shape);
    });
    std::optional<Scores> masked = same_heads ? after(steps, scores, keys, true) : std::nullopt;
    // Masks that are wider than the keys need not be as wide as each other.
    if (masked && masked->masks.size() > 1) masked = after(steps, scores, keys, false);
    if (!masked) return {};

    attention.softcap = masked->softcap;
    const Var given = replay_.var(scoring->inputs[0]);
    const Var k = replay_.var(keys);
    const bool is_split = has_heads(scoring->inputs[0], keys);
    Builder& b = replay_.builder;
    Var q = is_split ? given
                     : reshape(given, concat({dim(k, 0), b.integers({-1}), dims(given, -2)}, 0));
    if (masked->factor) q = q * masked->factor;
    const Var result = b.add(attention, {q, k, replay_.var(values), masked->bias});
    return is_split ? result : reshape(result, concat({dims(given, 0, -1), dim(result, 3)}, 0));
  }

 private:
  /// A node, and its operand that lies on the path.
  using Chain = std::vector<std::pair<const Node*, ValueId>>;

  bool is_matrices(ValueId id) const {
    return probes_.in_both([&](const Probe& probe) {
      return probe[id].type.is_fixed() && probe[id].type.shape.rank() >= 3;
    });
  }

  bool is_product(const Node& node) const {
    return node.is<op::MatMul>() && node.inputs.size() == op::kBiasSlot + 1 &&
           !node.has(op::kBiasSlot) && integers_of(node.op) == nullptr &&
           replay_.graph.dtype(node.output()) == DType::kFloat32 && is_matrices(node.inputs[0]) &&
           is_matrices(node.inputs[1]);
  }

  /// Whether the node only regroups or repeats whole matrices.
  bool keeps_matrices(const Node& node) const {
    return is_matrices(node.inputs[0]) && is_matrices(node.output()) &&
           probes_.in_both([&](const Probe& probe) {
             return matrix_of(probe[node.inputs[0]].type.shape) ==
                    matrix_of(probe[node.output()].type.shape);
           });
  }

  /// Whether the value is [batch, heads, ...], with the batch of the keys.
  bool has_heads(ValueId id, ValueId keys) const {
    return probes_.in_both([&](const Probe& probe) {
      return probe[id].type.shape.rank() == 4 &&
             probe[id].type.shape[0] == probe[keys].type.shape[0];
    });
  }

  /// Whether no product repeats the queries or the shares.
  bool has_all_heads(const Node& scoring, const Node& mixing) const {
    return probes_.in_both([&](const Probe& probe) {
      const auto batch = [&](ValueId id) { return batch_of(probe[id].type.shape); };
      const Shape heads = batch(scoring.inputs[0]);
      return batch(scoring.output()) == heads && batch(mixing.inputs[0]) == heads &&
             batch(mixing.output()) == heads;
    });
  }

  const Node* softmax_before(ValueId id, bool& zeroes) const {
    for (const Node* node = replay_.producer(id); node != nullptr;
         node = replay_.producer(node->inputs[0])) {
      if (const auto* softmax = node->as<op::Softmax>()) {
        const int last = probes_.both[0][node->output()].type.shape.rank() - 1;
        return !softmax->log && (softmax->axis == -1 || softmax->axis == last) ? node : nullptr;
      }
      if (zeroes_nans(*node)) {
        zeroes = true;
      } else if (!node->is<op::Reshape>() || !keeps_matrices(*node)) {
        break;
      }
    }
    return nullptr;
  }

  /// `steps` receives the Maps after it, in running order.
  const Node* product_before(ValueId id, Chain& steps, size_t depth = 0) const {
    const Node* node = replay_.producer(id);
    if (node == nullptr || depth == kLongestChain) return nullptr;
    if (is_product(*node)) return node;
    if (node->is<op::Reshape>() && keeps_matrices(*node)) {
      return product_before(node->inputs[0], steps, depth + 1);
    }
    if (!node->is<op::Map>()) return nullptr;
    for (const ValueId operand : node->inputs) {
      // Only the softmax reads the scores, so the search meets no node twice.
      if (replay_.uses.count[operand] != 1) continue;
      if (const Node* product = product_before(operand, steps, depth + 1)) {
        steps.emplace_back(node, operand);
        return product;
      }
    }
    return nullptr;
  }

  std::optional<Scores> after(const Chain& steps, Scores scores, ValueId keys,
                              bool whole_masks) const {
    for (const auto& [map, path] : steps) {
      const size_t known = scores.masks.size();
      std::optional<Scores> next = after_map(replay_, *map, path, scores, whole_masks);
      if (!next) return std::nullopt;
      // A mask for each head must count the heads as the operator does.
      if (next->masks.size() > known && !has_heads(path, keys)) return std::nullopt;
      scores = *std::move(next);
    }
    return scores;
  }

  /// Whether `moves`, last first, give each matrix of the product the head of `source` that
  /// op::Attention would.
  bool repeats_heads(ValueId source, const Chain& moves, const Node& product) const {
    return probes_.in_both([&](const Probe& probe) {
      const auto batch = [&](ValueId id) { return batch_of(probe[id].type.shape); };
      const int64_t count = batch(source).elements();
      const Shape all = batch(product.output());
      if (count == 0 || all.elements() % count != 0) return false;
      Tensor heads(DType::kInt64, batch(source));
      std::iota(heads.values<int64_t>().begin(), heads.values<int64_t>().end(), 0);
      for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
        const Shape to = batch(move->first->output());
        heads = move->first->is<op::Expand>() ? reference::expanded(heads, to) : heads.reshaped(to);
      }
      int64_t matrix = 0;
      heads = reference::expanded(heads, all);
      return std::all_of(heads.values<int64_t>().begin(), heads.values<int64_t>().end(),
                         [&](int64_t head) { return head == matrix++ / (all.elements() / count); });
    });
  }

  /// The [batch, heads, keys, depth] that the product's right operand comes from, or kNone. A
  /// factor on `turned` keys goes to the scores.
  ValueId heads_before(const Node& product, bool turned, Scores& scores) const {
    const bool takes_factors = turned;
    ValueId found = kNone;
    Scores scaled = scores;
    Chain moves;
    for (ValueId id = product.inputs[1]; moves.size() < kLongestChain; id = moves.back().second) {
      if (!turned && probes_.both[0][id].type.shape.rank() == 4 &&
          repeats_heads(id, moves, product)) {
        found = id;
        scores = scaled;
      }
      const Node* node = replay_.producer(id);
      if (node == nullptr) break;
      ValueId from = node->inputs[0];
      if (turned && swaps_last_axes(*node)) {
        turned = false;
      } else if (takes_factors && node->is<op::Map>()) {
        const auto path =
            std::find_if(node->inputs.begin(), node->inputs.end(),
                         [&](ValueId operand) { return probes_.type_varies(operand); });
        if (path == node->inputs.end()) break;
        from = *path;
        const std::optional<Scores> next = after_map(replay_, *node, from, scaled, false);
        if (!next || next->bias || next->softcap > 0) break;
        scaled = *next;
      } else if (!(node->is<op::Reshape>() || node->is<op::Expand>()) || !keeps_matrices(*node)) {
        break;
      }
      moves.emplace_back(node, from);
    }
    return found;
  }

  const Replay& replay_;
  const Probes& probes_;
};

}  // namespace

void recognize_attention(Graph& graph, const ProbeInputs& inputs) {
  const Probes probes(graph, inputs);
  Builder b;
  Replay replay{graph, probes, b};
  Vars arguments;
  for (const ValueId id : graph.inputs)
    arguments.push_back(replay.vars[id] = b.input(graph.type(id)));
  const Vars outputs = b.replay(graph, arguments, [&](const Node& node, const Vars& in) {
    const Var fused = AttentionFinder(replay).replace(node);
    const Vars results = fused ? Vars{fused} : b.add_multi(node.op, in);
    for (size_t i = 0; i < node.outputs.size(); ++i) replay.vars[node.outputs[i]] = results[i];
    return std::optional(results);
  });
  graph = b.finish(outputs);
  run_passes(graph, {{"simplify", passes::simplify}, {"fuse_maps", passes::fuse_maps}}, {});
}

}  // namespace skiff::decoding

// Mixtures of experts: a router sends each token through a few of many feed-forward networks.
//
// Each expert is a branch of its own, on the tokens that chose it. So its weights are constants of
// ordinary products, and one that no token chose costs no arithmetic.
#include <cmath>

#include "base/math.h"
#include "builder/activations.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"
#include "ir/packing.h"

namespace skiff::onnx {
namespace {

/// One expert's part of a tensor that has all theirs. That of a constant is no copy.
Var expert_part(Var all, int64_t expert) {
  if (!all) return all;
  const Tensor whole = all.constant();
  if (!whole) return take(all, all.builder().scalar(static_cast<double>(expert), DType::kInt64), 0);
  const Shape& shape = whole.shape();
  require(shape.rank() > 1 && expert < shape[0], "{} has no expert {}", all.type(), expert);
  const auto* first =
      static_cast<const std::byte*>(whole.data()) + whole.bytes() / shape[0] * expert;
  return all.builder().constant(Tensor::view(whole.dtype(), shape.slice(1, shape.rank()), first,
                                             std::make_shared<const Tensor>(whole)));
}

/// One layer of all the experts.
struct ExpertLayer {
  /// An expert's weights [outputs, inputs]; empty if there is no such layer.
  std::function<Var(int64_t)> weights;
  Var bias;

  Var product(Var x, int64_t expert) const {
    return matmul(x, transpose(weights(expert), {1, 0}), expert_part(bias, expert));
  }
};

/// The first layer, the last, and one beside the first whose result multiplies its activation.
struct Experts {
  ExpertLayer first;
  ExpertLayer last;
  ExpertLayer beside;
};

class ExpertActivation {
 public:
  explicit ExpertActivation(const Call& node)
      : kind_(node.choice<Kind>("activation_type",
                                {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"})),
        fusion_(node.integer("swiglu_fusion", 0)),
        alpha_(node.number("activation_alpha", 1)),
        beta_(node.number("activation_beta", 0)),
        limit_(node.number("swiglu_limit", INFINITY)),
        limits_afterwards_(node.flag("swiglu_limit_after_activation")) {
    require(fusion_ >= 0 && fusion_ <= 2, "swiglu_fusion cannot be {}", fusion_);
  }

  Var operator()(Var first, Var beside) const {
    if (kind_ != Kind::kSwiglu && kind_ != Kind::kGeglu) {
      return beside ? plain(first) * beside : plain(first);
    }
    require((fusion_ == 0) == static_cast<bool>(beside),
            "a gated activation needs either swiglu_fusion or a third layer");
    const auto every_other = [&](int64_t from) { return slice(first, {from}, {kEnd}, {1}, {2}); };
    const Vars halves = fusion_ == 0   ? Vars{first, beside}
                        : fusion_ == 1 ? Vars{every_other(0), every_other(1)}
                                       : split_in_two(first);
    if (kind_ == Kind::kGeglu) return gelu_tanh(halves[0]) * halves[1];
    if (!limits_afterwards_) return swiglu(halves[0], halves[1], alpha_, beta_, limit_);
    return minimum(swish(halves[0], alpha_), limit_) * (clamp(halves[1], -limit_, limit_) + beta_);
  }

 private:
  enum class Kind : uint8_t { kRelu, kGelu, kSilu, kIdentity, kSquaredRelu, kSwiglu, kGeglu };

  Var plain(Var x) const {
    switch (kind_) {
      case Kind::kRelu: return relu(x);
      case Kind::kGelu: return gelu_tanh(x);
      case Kind::kSilu: return swish(x);
      case Kind::kSquaredRelu: return relu(x) * relu(x);
      default: return x;
    }
  }

  Kind kind_;
  int64_t fusion_;
  float alpha_;
  float beta_;
  float limit_;
  bool limits_afterwards_;
};

/// Phi-3.5's router. Each of the two best experts gets its share among those that nearly equal it.
Var sparse_mixer_shares(Var scores, Var best, Var chosen) {
  constexpr double kMargin = 0.02;
  const Var all = unsqueeze(scores, {1});
  const Var own = unsqueeze(best, {2});
  const Var is_near = less_equal(own - all, maximum(apply(Fn::kAbs, all), own) * kMargin);
  // The second has no rival in the first.
  const Var first = unsqueeze(slice(chosen, {0}, {1}, {1}), {2});
  const Var is_rival = apply(Fn::kOr, apply(Fn::kNot, equal(iota(dim(scores, 1)), first)),
                             equal(unsqueeze(chosen, {2}), first));
  const Var terms = select(apply(Fn::kAnd, is_near, is_rival), apply(Fn::kExp, all - own), 0);
  return 1 / reduce(op::Reduce::Kind::kSum, terms, {2}, false);
}

/// [experts, tokens]: the weight of each expert's result, which is 0 where it is not chosen.
/// `given?` has the weights that take the place of the router's softmax.
Var route(const Call& node, Var scores, Var given, bool normalizes) {
  const int64_t count = node.integer("k", 1);
  require(count > 0, "k must be positive, found {}", count);
  const Vars best =
      node.builder().add_multi(op::TopK{}, Vars{scores, node.builder().integers({count})});
  Var shares = node.add(op::Gather{op::Indexing::kElements, 1},
                        {given ? given : node.add(op::Softmax{}, {scores}), best[1]});
  if (node.flag("use_sparse_mixer")) {
    require(count == 2 && !given, "use_sparse_mixer needs k = 2, and no router_weights");
    shares = sparse_mixer_shares(scores, best[0], best[1]);
  } else if (normalizes) {
    const Var total = reduce(op::Reduce::Kind::kSum, shares, {1}, true);
    shares = select(equal(total, 0), 0, shares / total);
  }
  const Var zeros = filled(node.builder(), shape_of(scores), 0, shares.dtype());
  return transpose(node.add(op::Scatter{.axis = 1}, {zeros, best[1], shares}), {1, 0});
}

Var mix_experts(const Call& node, const Experts& experts, Var given, bool normalizes) {
  constexpr size_t kNodesOfAnExpert = 32;
  Builder& builder = node.builder();
  if (node[2].size(0) == kFree) unsupported("the number of experts must be known at import");
  const int64_t count = node[2].size(0);
  node.pay_for_nodes(static_cast<size_t>(count) * kNodesOfAnExpert);
  const ExpertActivation activation(node);
  const Var x = merge_axes(node[0], 0, -2);
  const Var table = concat({dim(x, 0), builder.integers({count})}, 0);
  const Var gates =
      route(node, reshape(node[1], table), given ? reshape(given, table) : given, normalizes);
  const Var is_idle = equal(reduce(op::Reduce::Kind::kSum, apply(Fn::kAbs, gates), {1}, true), 0);
  Var sum = filled(builder, shape_of(x), 0, x.dtype());
  for (int64_t expert = 0; expert < count; ++expert) {
    const auto add_expert = [&] {
      const Var gate = expert_part(gates, expert);
      const Var rows = squeeze(node.add(op::NonZero{}, {gate}), {0});
      const Var tokens = take(x, rows, 0);
      const Var beside = experts.beside.weights ? experts.beside.product(tokens, expert) : Var();
      const Var y =
          experts.last.product(activation(experts.first.product(tokens, expert), beside), expert);
      return Vars{node.add(op::Scatter{op::Indexing::kSlices, 0, op::Scatter::Reduction::kAdd},
                           {sum, rows, y * unsqueeze(take(gate, rows, 0), {1})})};
    };
    sum = builder.branch(
        expert_part(is_idle, expert), [&] { return Vars{sum}; }, add_expert)[0];
  }
  return reshape(sum, shape_of(node[0]));
}

Var float_experts(const Call& node) {
  const auto layer = [&](size_t slot) {
    return ExpertLayer{[all = node[slot]](int64_t expert) { return expert_part(all, expert); },
                       node.optional(slot + 1)};
  };
  const Experts experts{layer(2), layer(4), node.optional(6) ? layer(6) : ExpertLayer()};
  return mix_experts(node, experts, Var(), node.flag("normalize_routing_weights"));
}

/// [rows, blocks], from zero points that are packed as the codes are: along the blocks if they have
/// two axes, and else along the rows.
Var expert_zeros(Var packed, int64_t bits, int64_t rows, int64_t blocks) {
  const Shape shape = packed.rank() == 2 ? Shape{rows, blocks} : Shape{1, rows};
  const int64_t bytes = ceil_div(shape[1] * bits, 8);
  require(packed.dtype() == DType::kUInt8 && packed.type().bytes() == shape[0] * bytes,
          "expected zero points for {} rows of {} blocks, found {}", rows, blocks, packed.type());
  const Tensor zeros = unpack_codes(packed.constant(), {bits}, shape, bytes * 8 / bits);
  return reshape(packed.builder().constant(zeros), {rows, blocks});
}

/// The codes are in `slot`, and the scales and the bias follow.
ExpertLayer quantized_layer(const Call& node, size_t slot, size_t zeros_slot,
                            std::string_view width) {
  const int64_t bits = node.integer(width, node.integer("expert_weight_bits", 4));
  const int64_t given_block = node.integer("block_size", 0);
  const Var codes = node.optional(slot);
  if (!codes) return {};
  if (bits != 2 && bits != 4 && bits != 8) unsupported("{} bits are not supported", bits);
  const Var scales = node[slot + 1];
  const Var zeros = node.optional(zeros_slot);
  if (!codes.constant() || !scales.constant() || (zeros && !zeros.constant())) {
    unsupported("its weights are supported only as constants");
  }
  require(codes.rank() == 3 && codes.dtype() == DType::kUInt8 && scales.rank() >= 2,
          "expected uint8 weights and scales for each expert, found {} and {}", codes.type(),
          scales.type());
  const int64_t rows = codes.size(1);
  if (rows != scales.size(1) || node.integer("weights_prepacked", -1) == 1) {
    unsupported("its weights are prepacked for CUDA: build the model for the CPU");
  }
  const int64_t depth = codes.size(2) * 8 / bits;
  const int64_t blocks = scales.rank() == 3 ? scales.size(2) : 1;
  constexpr int64_t kInt8Accuracy = 4;
  const op::DequantizeBlocks how{
      .shape = {rows, depth},
      .stride = depth,
      .axis = 1,
      .block = blocks > 1 && given_block > 0 ? given_block : depth / std::max<int64_t>(blocks, 1),
      .bits = bits,
      .allows_rounding = node.integer("accuracy_level", 0) == kInt8Accuracy && blocks > 1};
  const auto weights = [=, &node](int64_t expert) {
    const Var scale = reshape(cast(expert_part(scales, expert), node[0].dtype()), {rows, blocks});
    const Var zero = zeros ? expert_zeros(expert_part(zeros, expert), bits, rows, blocks)
                           : node.builder().scalar(1 << (bits - 1), DType::kUInt8);
    return node.add(how, {expert_part(codes, expert), scale, zero});
  };
  return {weights, node.optional(slot + 2)};
}

Var quantized_experts(const Call& node) {
  node.choice("quant_type", {"int"});
  const Experts experts{quantized_layer(node, 2, 11, "fc1_expert_weight_bits"),
                        quantized_layer(node, 5, 12, "fc2_expert_weight_bits"),
                        quantized_layer(node, 8, 13, "fc3_expert_weight_bits")};
  require(experts.first.weights && experts.last.weights, "its weights are missing");
  // On the CPU, ONNX Runtime always normalises its own softmax.
  const Var given = node.optional(14);
  return mix_experts(node, experts, given, node.flag("normalize_routing_weights") || !given);
}

constexpr OperatorImporter kExperts[] = {
    {"com.microsoft.MoE", float_experts},
    {"com.microsoft.QMoE", quantized_experts},
};

}  // namespace

OperatorImporters expert_importers() { return kExperts; }

}  // namespace skiff::onnx

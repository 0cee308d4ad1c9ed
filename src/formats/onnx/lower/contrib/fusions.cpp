// The fusions that ONNX Runtime's optimiser writes, taken apart again. Skiff's passes make their
// own.
#include <cmath>

#include "builder/activations.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

template <bool kChannelsLast>
Var fused_conv(const Call& node) {
  const Var x = kChannelsLast ? move_axis(node[0], -1, 1) : node[0];
  const Var y = convolve(node, x, node[1], node.optional(2));
  const Var sum = plus(kChannelsLast ? move_axis(y, 1, -1) : y, node.optional(3));
  if (!node.has("activation")) return sum;
  const NamedActivation& activation = find_activation(node.text("activation"));
  const std::vector<float> given = node.numbers("activation_params");
  require(std::ssize(given) >= activation.parameters, "{} needs {} activation_params",
          activation.name, activation.parameters);
  return activation.apply(sum, given.empty() ? 0 : given[0], given.size() > 1 ? given[1] : 0);
}

Var activate_product(const Call& node, Var sum) {
  if (!node.has("activation")) return sum;
  const NamedActivation& activation = find_activation(node.text("activation"));
  // ONNX Runtime's first releases had another name for the slope.
  const char* first = node.has("leaky_relu_alpha") ? "leaky_relu_alpha" : "activation_alpha";
  const char* second = activation.name == "Selu" ? "activation_gamma" : "activation_beta";
  for (const char* unused : {"activation_beta", "activation_gamma"}) node.ignore(unused);
  return activation.apply(sum, node.number(first, activation.alpha),
                          node.number(second, activation.beta));
}

Var fused_gemm(const Call& node) {
  return activate_product(node,
                          gemm(node, node[0], node[1], node.optional(2), node.number("beta", 1)));
}

Var fused_matmul(const Call& node) {
  const auto operand = [&](size_t slot, std::string_view swap, std::string_view swap_batch) {
    const Var x = node.flag(swap_batch) ? move_axis(node[slot], 0, -2) : node[slot];
    return node.flag(swap) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  const Var product =
      matmul(operand(0, "transA", "transBatchA"), operand(1, "transB", "transBatchB"));
  const float alpha = node.number("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

Var activated_matmul(const Call& node) {
  const int64_t axis = node.integer("activation_axis", -1);
  if (node.text("activation") != "Softmax") return activate_product(node, fused_matmul(node));
  return node.add(op::Softmax{axis}, {fused_matmul(node)});
}

/// The bias broadcasts as in the Add that it came from, whatever `is_inner_broadcast` calls that.
Var bias_softmax(const Call& node) {
  constexpr int64_t kOpsetThatMergesAxes = 12;
  node.ignore("is_inner_broadcast");
  return softmax(node[0] + node[1], node.integer("axis", 1), kOpsetThatMergesAxes, false);
}

Var fused_swiglu(const Call& node) {
  node.ignore("round_activation");  // the predictor's precision decides
  const Vars halves = node.optional(1) ? Vars{node[0], node[1]} : split_in_two(node[0]);
  const float limit = node.number("limit", 0);
  return swiglu(halves[0], halves[1], node.number("activation_alpha", 1),
                node.number("activation_beta", 0), limit > 0 ? limit : INFINITY);
}

Var gated_add(const Call& node) {
  const Var gate = node.optional(3) ? apply(Fn::kSigmoid, matmul(node[2], node[3])) : node[2];
  return node[0] + node[1] * gate;
}

/// Each run of features as long as the scale is normalised by itself.
Var gated_rms_norm(const Call& node) {
  const Var runs = reshape(node[0], concat({node.builder().integers({-1}), dim(node[1], 0)}, 0));
  const op::Norm norm{.epsilon = node.number("epsilon", 1e-5F), .center = false};
  const bool is_plain = node.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  return reshape(node.add(norm, {runs, node[1]}), shape_of(node[0])) *
         (is_plain ? apply(Fn::kSigmoid, node[2]) : swish(node[2]));
}

op::Norm norm_of(const Call& node, bool center) {
  return {.epsilon = node.number("epsilon", 1e-12F), .center = center};
}

/// Outputs 1 and 2 are its statistics, and output 3 is the sum that was normalised.
template <bool kCenter>
Vars skip_normalization(const Call& node) {
  const op::Norm norm = norm_of(node, kCenter);
  const Var sum = plus(node[0], node.optional(kCenter ? 4 : 3)) + node[1];
  const Var y = node.add(norm, {sum, node[2], kCenter ? node.optional(3) : Var()});
  if (!node.wants(1) && !node.wants(2)) return {y, Var(), Var(), sum};
  const Vars found = norm_statistics(cast(sum, DType::kFloat32), norm);
  return {y, found[0], found[1], sum};
}

/// `real` gives the floats of the table or the weights in a slot, from those of the file.
Vars embed_and_normalize(const Call& node, Var positions, Var (*real)(const Call&, size_t, Var)) {
  const Var words = node[0];
  const auto rows = [&](size_t slot, Var ids) {
    return real(node, slot, take(node[slot], ids, 0));
  };
  Var sum = rows(2, words) + rows(3, positions ? positions : iota(dim(words, 1)));
  if (node.optional(1)) sum = sum + rows(4, node[1]);
  const Var lengths = node.optional(7) ? reduce(op::Reduce::Kind::kSum, node[7], {1}, false)
                                       : filled(node.builder(), dim(words, 0), 0, DType::kInt32);
  return {node.add(norm_of(node, true), {sum, real(node, 5, node[5]), real(node, 6, node[6])}),
          lengths, sum};
}

Vars embed_normalization(const Call& node) {
  node.ignore("mask_index_type");  // only for inferring shapes
  return embed_and_normalize(node, node.optional(8), [](const Call&, size_t, Var x) { return x; });
}

/// Only the rows that are looked up become floats, so the tables stay bytes.
Vars quantized_embed_normalization(const Call& node) {
  return embed_and_normalize(node, Var(), [](const Call& n, size_t slot, Var levels) {
    const Var scale = as_scalar(n[slot + 6]);
    return (cast(levels, scale.dtype()) - cast(as_scalar(n[slot + 11]), scale.dtype())) * scale;
  });
}

constexpr OperatorImporter kFused[] = {
    // The copies between devices that a session adds.
    {"MemcpyFromHost", [](const Call& n) { return Items{n.item(0)}; }},
    {"MemcpyToHost", [](const Call& n) { return Items{n.item(0)}; }},
    {"SwiGLU", [](const Call& n) { return swish(n[0], n.number("alpha", 1)) * n[1]; }},
    {"com.microsoft.BiasGelu", [](const Call& n) { return gelu(n[0] + n[1]); }},
    {"com.microsoft.BiasSoftmax", bias_softmax},
    {"com.microsoft.EmbedLayerNormalization", embed_normalization},
    {"com.microsoft.FastGelu", [](const Call& n) { return gelu_tanh(plus(n[0], n.optional(1))); }},
    {"com.microsoft.FusedConv", fused_conv<false>},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.FusedMatMulActivation", activated_matmul},
    {"com.microsoft.GatedAdd", gated_add},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm},
    {"com.microsoft.Gelu", [](const Call& n) { return gelu(n[0]); }},
    {"com.microsoft.GemmFastGelu",
     [](const Call& n) { return gelu_tanh(matmul(n[0], n[1], n.optional(2))); }},
    {"com.microsoft.NhwcFusedConv", fused_conv<true>},
    {"com.microsoft.NhwcMaxPool",
     [](const Call& n) { return move_axis(max_pool(n, move_axis(n[0], -1, 1))[0], 1, -1); }},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_normalization},
    {"com.microsoft.QuickGelu",
     [](const Call& n) { return swish(n[0], n.number("alpha", 1.702F)); }},
    {"com.microsoft.SkipLayerNormalization", skip_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>},
    {"com.microsoft.SwiGLU", fused_swiglu},
    {"com.microsoft.TransposeMatMul", fused_matmul},
};

}  // namespace

Vars split_in_two(Var x) { return split(x, expand(dim(x, -1) / 2, {2}), 2, -1); }

Var plus(Var x, Var addend) { return addend ? x + addend : x; }

OperatorImporters fused_importers() { return kFused; }

}  // namespace skiff::onnx

// The fusions that ONNX Runtime's optimiser writes, taken apart again. Skiff's passes make their
// own.
#include "builder/activations.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

Var plus(Var x, Var addend) { return addend ? x + addend : x; }

Var fused_conv(const Call& node) {
  const Var sum = plus(convolve(node, node[0], node[1], node.optional(2)), node.optional(3));
  if (!node.has("activation")) return sum;
  const NamedActivation& activation = find_activation(node.text("activation"));
  const std::vector<float> given = node.numbers("activation_params");
  require(std::ssize(given) >= activation.parameters, "{} needs {} activation_params",
          activation.name, activation.parameters);
  return activation.apply(sum, given.empty() ? 0 : given[0], given.size() > 1 ? given[1] : 0);
}

Var fused_gemm(const Call& node) {
  const Var sum = gemm(node, node[0], node[1], node.optional(2), node.number("beta", 1));
  if (!node.has("activation")) return sum;
  const NamedActivation& activation = find_activation(node.text("activation"));
  // ONNX Runtime's first releases had another name for the slope.
  const char* first = node.has("leaky_relu_alpha") ? "leaky_relu_alpha" : "activation_alpha";
  const char* second = activation.name == "Selu" ? "activation_gamma" : "activation_beta";
  for (const char* unused : {"activation_beta", "activation_gamma"}) node.ignore(unused);
  return activation.apply(sum, node.number(first, activation.alpha),
                          node.number(second, activation.beta));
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

op::Norm norm_of(const Call& node, bool center) {
  return {.epsilon = node.number("epsilon", 1e-12F), .center = center};
}

/// Outputs 1 and 2 are statistics for training, and output 3 is the sum that was normalised.
template <bool kCenter>
Vars skip_normalization(const Call& node) {
  if (node.wants(1) || node.wants(2)) unsupported("the outputs for training are not supported");
  const Var sum = plus(node[0], node.optional(kCenter ? 4 : 3)) + node[1];
  const Var beta = kCenter ? node.optional(3) : Var();
  return {node.add(norm_of(node, kCenter), {sum, node[2], beta}), Var(), Var(), sum};
}

Vars embed_normalization(const Call& node) {
  node.ignore("mask_index_type");  // only for inferring shapes
  const Var words = node[0];
  const Var positions = node.optional(8) ? node[8] : iota(dim(words, 1));
  Var sum = take(node[2], words, 0) + take(node[3], positions, 0);
  if (node.optional(1)) sum = sum + take(node[4], node[1], 0);
  const Var lengths = node.optional(7) ? reduce(op::Reduce::Kind::kSum, node[7], {1}, false)
                                       : filled(node.builder(), dim(words, 0), 0, DType::kInt32);
  return {node.add(norm_of(node, true), {sum, node[5], node[6]}), lengths, sum};
}

constexpr OperatorImporter kFused[] = {
    {"com.microsoft.BiasGelu", [](const Call& n) { return gelu(n[0] + n[1]); }},
    {"com.microsoft.EmbedLayerNormalization", embed_normalization},
    {"com.microsoft.FastGelu", [](const Call& n) { return gelu_tanh(plus(n[0], n.optional(1))); }},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", [](const Call& n) { return gelu(n[0]); }},
    {"com.microsoft.NhwcMaxPool",
     [](const Call& n) { return move_axis(max_pool(n, move_axis(n[0], -1, 1))[0], 1, -1); }},
    {"com.microsoft.QuickGelu",
     [](const Call& n) { return swish(n[0], n.number("alpha", 1.702F)); }},
    {"com.microsoft.SkipLayerNormalization", skip_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>},
};

}  // namespace

OperatorImporters fused_importers() { return kFused; }

}  // namespace skiff::onnx

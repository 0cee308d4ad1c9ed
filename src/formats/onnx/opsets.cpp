// Exporters stamp a model with the newest opset whether it needs that or not, so Skiff reads a few
// opsets past those that it knows.
//
// Nearly every change to an operator is a new attribute, value, input or element type, and a node
// that uses one is refused in any opset. The rest change a default or a formula, which nothing in
// the node shows. Since opset 13 that has befallen only the operators listed here.
#include "formats/onnx/opsets.h"

#include <algorithm>

#include "base/error.h"

namespace skiff::onnx {
namespace {

/// About three years of ONNX's releases.
constexpr int64_t kNewestOpenedOpset = kNewestKnownOpset + 10;

constexpr std::string_view kUnsettled[] = {
    // Revised, and in which opset.
    "Attention",           // 24: a short mask is padded
    "DFT",                 // 20: the default axis
    "GroupNormalization",  // 21: a scale for each channel
    "HammingWindow",       // 29: the coefficients
    "Mod",                 // 28: the sign of a zero
    "RoiAlign",            // 16: the shift by half a pixel
    // Too young to tell: they came in opset 23 or later.
    "CausalConvWithState",
    "CumProd",
    "LinearAttention",
    "RMSNormalization",
    "RotaryEmbedding",
    "SwiGLU",
    "Swish",
    "TensorScatter",
};

}  // namespace

int64_t default_opset(const std::vector<Opset>& opsets, int64_t fallback) {
  // Of a domain that is listed twice, onnx.proto binds the highest version.
  int64_t highest = 0;
  for (const Opset& opset : opsets) {
    if (!opset.domain.empty()) continue;
    if (opset.version < 1 || opset.version > kNewestOpenedOpset) {
      unsupported("the model uses ONNX opset {}, and Skiff knows opsets up to {}", opset.version,
                  kNewestKnownOpset);
    }
    highest = std::max(highest, opset.version);
  }
  return highest > 0 ? highest : fallback;
}

bool may_have_changed(const NodeProto& node, int64_t opset) {
  return opset > kNewestKnownOpset && node.domain.empty() &&
         std::find(std::begin(kUnsettled), std::end(kUnsettled), node.type) != std::end(kUnsettled);
}

}  // namespace skiff::onnx

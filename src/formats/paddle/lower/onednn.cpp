// Models that Paddle 1 and 2 optimised for oneDNN (MKL-DNN) keep their operators' names, and say in
// attributes what was fused into each. Those not applied here stay unread, and so are refused.
#include "builder/activations.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

Var fused_activation(const Call& c, Var x) {
  const bool plain_relu = c.flag("fuse_relu") || c.flag("fuse_with_relu");
  const std::string name = c.text("fuse_activation", plain_relu ? "relu" : "");
  if (c.flag("fuse_brelu")) return clamp(x, 0, c.number("fuse_brelu_threshold", 6));
  if (name.empty()) return plain_relu ? relu(x) : x;
  // These are the parameters of oneDNN's own function.
  const double alpha = c.number("fuse_alpha", 0);
  const double beta = c.number("fuse_beta", 0);
  if (name == "relu" || name == "leaky_relu") return alpha == 0 ? relu(x) : leaky_relu(x, alpha);
  // A bounded ReLU in oneDNN 2, and a clip in oneDNN 3.
  if (name == "relu6") return beta > 0 ? clamp(x, alpha, beta) : clamp(x, 0, alpha > 0 ? alpha : 6);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "hard_swish") return beta == 0 ? hard_swish(x) : x * hard_sigmoid(x, alpha, beta);
  unsupported("oneDNN has fused '{}' into it; use the model from before that optimisation", name);
}

}  // namespace

Var with_onednn_fusions(const Call& c, Var result) {
  if (!c.flag("use_mkldnn") && !c.flag("use_onednn")) return result;
  c.overridden("ResidualData");  // unless the flag asks for it
  if (c.flag("fuse_residual_connection")) result = result + c.input("ResidualData");
  return fused_activation(c, result);
}

}  // namespace skiff::paddle

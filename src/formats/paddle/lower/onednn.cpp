#include "formats/paddle/lower/onednn.h"

#include "builder/activations.h"
#include "formats/paddle/lower/lowerings.h"

namespace skiff::paddle {
namespace {

Var fused_activation(const Call& c, Var x) {
  const bool plain_relu = c.flag("fuse_relu") || c.flag("fuse_with_relu");
  const std::string name = plain_relu ? "relu" : c.text("fuse_activation");
  const double alpha = c.number("fuse_alpha", 0);
  if (c.flag("fuse_brelu")) return clamp(x, 0, c.number("fuse_brelu_threshold", 6));
  if (name.empty()) return x;
  if (name == "relu") return relu(x);
  if (name == "relu6") return clamp(x, 0, alpha > 0 ? alpha : 6);
  if (name == "leaky_relu") return leaky_relu(x, alpha);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "hard_swish") return hard_swish(x);
  unsupported("oneDNN has fused '{}' into it; use the model from before that optimisation", name);
}

}  // namespace

Var with_onednn_fusions(const Call& c, Var result) {
  if (!c.flag("use_mkldnn")) return result;
  for (const auto& [name, value] : c.op().attributes) {
    if (name.starts_with("fused_") && c.given(name)) {
      unsupported("oneDNN has given it a {}; use the model from before that optimisation", name);
    }
  }
  if (c.flag("fuse_residual_connection")) result = result + c.input("ResidualData");
  return fused_activation(c, result);
}

}  // namespace skiff::paddle

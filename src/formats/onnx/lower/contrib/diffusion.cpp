// ONNX Runtime's fusions for diffusion models, whose images lie channels last.
#include "builder/activations.h"
#include "builder/axes.h"
#include "builder/compositions.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

Var activated_group_norm(const Call& node, Var x) {
  const bool channels_last = node.flag("channels_last", true);
  Var y = group_norm(channels_last ? move_axis(x, -1, 1) : x, node[1], node[2],
                     node.integer("groups"), node.number("epsilon", 1e-5F));
  if (node.flag("activation")) y = swish(y);
  return channels_last ? move_axis(y, 1, -1) : y;
}

/// The skip may have one entry for each image and channel.
Vars skip_group_norm(const Call& node) {
  const bool channels_last = node.flag("channels_last", true);
  const Shape pixel_axes = channels_last ? Shape{1, 2} : Shape{2, 3};
  Var sum = node[0] + (node[3].rank() == 2 ? unsqueeze(node[3], pixel_axes) : node[3]);
  if (node.optional(4)) sum = sum + along_axis(node[4], sum, channels_last ? -1 : 1);
  return {activated_group_norm(node, sum), sum};
}

Var bias_split_gelu(const Call& node) {
  const Vars halves = split_in_two(node[0] + node[1]);
  return halves[0] * gelu(halves[1]);
}

/// Its weights lie channels last too, whatever its schema says.
Var nhwc_conv(const Call& node) {
  const Var weights = move_axis(node[1], -1, 1);
  return move_axis(convolve(node, move_axis(node[0], -1, 1), weights, node.optional(2)), 1, -1);
}

constexpr OperatorImporter kDiffusion[] = {
    {"com.microsoft.BiasAdd", [](const Call& n) { return n[0] + n[1] + n[2]; }},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu},
    {"com.microsoft.GroupNorm", [](const Call& n) { return activated_group_norm(n, n[0]); }},
    {"com.microsoft.NhwcConv", nhwc_conv},
    {"com.microsoft.SkipGroupNorm", skip_group_norm},
};

}  // namespace

OperatorImporters diffusion_importers() { return kDiffusion; }

}  // namespace skiff::onnx

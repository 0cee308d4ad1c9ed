#include "tools/quantize/text_networks.h"

#include <algorithm>

#include "runtime/model_state.h"

namespace skiff::tools {
namespace {

/// A network for lines of text shrinks their height faster than their width.
bool flattens_a_line(const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return conv != nullptr && conv->window.strides == Shape{2, 1};
}

/// Differentiable binarisation enlarges its one map with a transposed convolution, last of all.
bool has_binarization_head(const Graph& graph) {
  const auto last = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(),
                                 [](const Node& node) { return epilogue_of(node.op) != nullptr; });
  return last != graph.nodes.rend() && last->is<op::ConvTranspose>() &&
         std::any_of(graph.nodes.rbegin(), last, [](const Node& node) {
           const auto* map = node.as<op::Map>();
           return map != nullptr && map->expr.terms.back().fn == Fn::kSigmoid;
         });
}

}  // namespace

std::string_view text_preset_of(const Model& model) {
  if (model.inputs().size() != 1) return {};
  const Graph& graph = model.state().network.graph;
  const Shape input = model.inputs()[0].shape.value_or(Shape::filled(4, kFree));
  const Shape output = model.outputs()[0].shape.value_or(graph.shape(graph.outputs[0]));
  if (input.rank() != 4) return {};
  if (output.rank() == 4 && output[1] == 1 && has_binarization_head(graph)) return "ppocr-det";
  if (std::ranges::none_of(graph.nodes, flattens_a_line)) return {};
  if (output.rank() == 3) return "ppocr-rec";
  if (output.rank() != 2 || output[1] != 2) return {};
  return input[2] == 80 && input[3] == 160 ? "ppocr-v5-cls" : "ppocr-cls";
}

}  // namespace skiff::tools

#include "tools/tailor.h"

#include "base/error.h"
#include "ir/nested.h"
#include "ir/packing.h"
#include "passes/decoder/eager.h"
#include "passes/optimize.h"
#include "passes/weights/weights.h"
#include "runtime/model_state.h"
#include "skiff/skiff.h"

namespace skiff::tools {
namespace {

/// With the operators that a node may turn into once its shapes are known.
void add_needs(const Graph& whole, Tailoring& needs) {
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) {
      needs.operators.emplace(info(node.op).name);
      if (node.is<op::Pool>()) needs.operators.insert("Reduce");
      if (node.is<op::Loop>()) needs.operators.insert("Concat");
      if (node.is<op::PackedGather>()) needs.operators.insert("PackedMatMul");
      // The reference kernel, which folds constants, is that of the plain operator.
      if (const auto* product = node.as<op::PackedMatMul>()) {
        needs.operators.emplace(info(unpacked_op(*product)).name);
      }
    }
  });
}

void add_lowered_needs(const Graph& neutral, Tailoring& needs) {
  add_needs(neutral, needs);
  if (has_integers(neutral)) needs.features.insert("int8");
  if (!is_quantized(neutral)) return;
  for (const auto lower : {lower_to_floats, lower_to_integers, lower_to_faster}) {
    Graph graph = neutral;
    lower(graph, {});
    add_needs(graph, needs);
  }
}

std::string set_command(const char* variable, const std::set<std::string>& names) {
  std::string line = skiff::format("set({}", variable);
  for (const std::string& name : names) line += " " + name;
  return line + (names.empty() ? " \"\")\n" : ")\n");
}

}  // namespace

void Tailoring::add(const Model& model) {
  const Model::State& state = model.state();
  formats.insert(model.format());
  operators.insert("Reshape");  // which specialising adds to any graph
  const Graph& graph = state.network.graph;
  add_lowered_needs(graph, *this);
  if (devices.size() > 1 && (has_attention(graph) || passes::has_packed_weights(graph))) {
    Graph parts = graph;
    prepare_for_accelerator(parts);
    add_lowered_needs(parts, *this);
  }
  if (decoding::takes_cache(model.inputs())) {
    features.insert("decoder");
    operators.insert({"Attention", "Concat", "Gather", "Map", "Shape", "Slice", "UpdateCache"});
    if (devices.size() > 1) operators.insert("Expand");  // for a rotation within attention
  }
}

std::string Tailoring::cmake() const {
  return skiff::format("# From `skiff tailor` {}. Build Skiff with -DSKIFF_TAILOR=<this file>.\n",
                       version()) +
         set_command("SKIFF_FORMATS", formats) + set_command("SKIFF_DEVICES", devices) +
         set_command("SKIFF_OPERATORS", operators) + set_command("SKIFF_FEATURES", features);
}

}  // namespace skiff::tools

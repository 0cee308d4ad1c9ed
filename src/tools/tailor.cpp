#include "tools/tailor.h"

#include "base/error.h"
#include "ir/nested.h"
#include "passes/decoder/eager.h"
#include "passes/optimize.h"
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
    }
  });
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
  add_needs(state.network.graph, *this);
  if (devices.size() > 1 && has_attention(state.network.graph)) {
    Graph parts = state.network.graph;
    prepare_for_accelerator(parts);
    add_needs(parts, *this);
  }
  if (decoding::takes_cache(model.inputs())) {
    features.insert("decoder");
    operators.insert({"Attention", "Concat", "Gather", "Map", "Shape", "Slice", "UpdateCache"});
  }
  if (!is_quantized(state.network.graph)) return;
  features.insert("int8");
  for (const auto lower : {lower_to_floats, lower_to_integers, lower_to_faster}) {
    Graph graph = state.network.graph;
    lower(graph, {});
    add_needs(graph, *this);
  }
}

std::string Tailoring::cmake() const {
  return skiff::format("# From `skiff tailor` {}. Build Skiff with -DSKIFF_TAILOR=<this file>.\n",
                       version()) +
         set_command("SKIFF_FORMATS", formats) + set_command("SKIFF_DEVICES", devices) +
         set_command("SKIFF_OPERATORS", operators) + set_command("SKIFF_FEATURES", features);
}

}  // namespace skiff::tools

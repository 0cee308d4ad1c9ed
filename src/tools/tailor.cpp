#include "tools/tailor.h"

#include "base/error.h"
#include "cpu/kernel_table.h"
#include "cpu/ops/program.h"
#include "ir/nested.h"
#include "passes/optimize.h"
#include "runtime/model_state.h"
#include "skiff/skiff.h"

namespace skiff::tools {
namespace {

bool may_be_wide_depthwise(const op::Conv& conv) {
  const Shape& kernel = conv.window.kernel;
  return conv.groups > 1 && (kernel.rank() == 0 || kernel.back() > 3);
}

bool may_use_winograd(const op::Conv& conv) {
  const Shape ones{1, 1};
  return conv.groups == 1 && conv.window.kernel == Shape{3, 3} && conv.window.strides == ones &&
         conv.window.dilations == ones;
}

/// Whether the CPU takes the node at every input shape. It refuses an empty operand, which is no
/// matter if only the batch can be empty: the result is then empty too, and nothing is computed.
bool stays_on_cpu(const Graph& graph, const Node& node) {
  const auto is_batch = [&](ValueId id) {
    const Shape& shape = graph.shape(id);
    return graph.type(id).ranked && shape.rank() >= 2 &&
           *std::min_element(shape.begin() + 1, shape.end()) > 0;
  };
  const bool keeps_batch = node.is<op::Conv>() || node.is<op::MatMul>() || node.is<op::Map>() ||
                           node.is<op::Reduce>() || node.is<op::Reshape>() ||
                           node.is<op::Softmax>();
  if (!keeps_batch || graph.dtype(node.output()) != DType::kFloat32) return false;
  bool has_variable = false;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const ValueId id = node.inputs[slot];
    if (id == kNone || graph.is_constant(id)) continue;
    const bool loses_batch = !graph.type(id).is_fixed() && graph.type(node.output()).is_fixed();
    if ((slot > 0 && !node.is<op::Map>()) || !is_batch(id) || loses_batch) return false;
    has_variable = true;
  }
  return has_variable && is_batch(node.output()) && cpu::find_refusal(graph, node).empty();
}

/// With the operators that a node may turn into once its shapes are known.
void add_needs(const Graph& whole, Tailoring& needs) {
  for_each_graph(whole, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) {
      needs.operators.emplace(info(node.op).name);
      if (node.is<op::Pool>()) needs.operators.insert("Reduce");
      if (node.is<op::Loop>()) needs.operators.insert("Concat");
      if (!stays_on_cpu(graph, node)) needs.features.insert("reference");
      const Expr* expr = node.is<op::Map>() ? &node.as<op::Map>()->expr : epilogue_of(node.op);
      if (node.is<op::Rnn>() || (expr != nullptr && cpu::Program::needs_functions(*expr))) {
        needs.features.insert("functions");
      }
      const auto* conv = node.as<op::Conv>();
      if (conv != nullptr && may_use_winograd(*conv)) needs.features.insert("winograd");
      if (conv != nullptr && may_be_wide_depthwise(*conv)) needs.features.insert("wide_depthwise");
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
  if (!is_quantized(state.network.graph)) return;
  features.insert("int8");
  for (const auto lower : {lower_to_floats, lower_to_integers, lower_to_faster}) {
    Graph graph = state.network.graph;
    lower(graph);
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

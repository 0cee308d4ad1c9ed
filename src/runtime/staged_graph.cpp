#include "runtime/staged_graph.h"

#include "ir/graph_splitter.h"
#include "ir/shape_rules.h"

namespace skiff {
namespace {

bool is_dynamic(const Node& node) { return node.eager || info(node.op).kind == OpInfo::kDynamic; }

bool is_planned_or_eager(const Node& node) { return node.eager || !is_dynamic(node); }

/// Passes any output that no static or eager node makes for it alone through one that does nothing.
/// Such a stage then writes every output, in the caller's own memory.
void give_outputs_their_own_nodes(Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> taken(graph.values.size());
  for (ValueId& id : graph.outputs) {
    const int producer = uses.producer[id];
    const bool own = producer >= 0 && is_planned_or_eager(graph.nodes[producer]) && !taken[id];
    taken[id] = true;
    if (own) continue;
    const ValueId no_axes = graph.add_constant(Tensor(DType::kInt64, {0}));
    id = add_node(graph, op::Reshape{op::Reshape::Kind::kSqueezeIf}, {id, no_axes}, "output");
  }
}

/// The nodes of each level. Even levels are static and odd ones dynamic; inputs are at level -1.
std::vector<std::vector<int>> nodes_by_level(const Graph& graph) {
  std::vector<int> level(graph.values.size(), -1);
  std::vector<bool> from_shapes(graph.values.size());  // known as soon as shapes are
  std::vector<std::vector<int>> levels;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    int own = 0;
    bool all_from_shapes = !is_dynamic(node);
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const ValueId id = node.inputs[slot];
      if (id == kNone || graph.is_constant(id)) continue;
      const bool must_have_run =
          !is_dynamic(node) && info(node.op).is_shape_operand(slot) && !from_shapes[id];
      own = std::max(own, level[id] + (must_have_run ? 1 : 0));
      all_from_shapes = all_from_shapes && from_shapes[id];
    }
    if ((own % 2 == 1) != is_dynamic(node)) ++own;
    for (const ValueId id : node.outputs) {
      level[id] = own;
      from_shapes[id] = all_from_shapes || node.is<op::ShapeOf>();
    }
    if (own >= std::ssize(levels)) levels.resize(own + 1);
    levels[own].push_back(index);
  }
  return levels;
}

std::vector<bool> inputs_needed_by_value(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool folds =
        !node->is<op::ShapeOf>() && std::any_of(node->outputs.begin(), node->outputs.end(),
                                                [&](ValueId id) { return needed[id]; });
    for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
      if (node->has(slot) && (folds || info(node->op).is_shape_operand(slot))) {
        needed[node->inputs[slot]] = true;
      }
    }
  }
  std::vector<bool> by_value;
  by_value.reserve(graph.inputs.size());
  for (const ValueId id : graph.inputs) by_value.push_back(needed[id]);
  return by_value;
}

Stage make_stage(Subgraph part) {
  Stage stage{std::move(part.graph), false, std::move(part.inputs), std::move(part.outputs)};
  const Node& first = stage.graph.nodes[0];
  stage.is_dynamic = is_dynamic(first);
  stage.by_value = inputs_needed_by_value(stage.graph);
  if (const auto* branch = first.as<op::If>()) {
    stage.children.emplace_back(*branch->then_branch);
    stage.children.emplace_back(*branch->else_branch);
  } else if (const auto* loop = first.as<op::Loop>()) {
    stage.children.emplace_back(*loop->body);
  }
  return stage;
}

void note_lifetimes(StagedGraph& staged) {
  std::vector<bool> is_output(staged.value_count);
  for (const ValueId id : staged.outputs) is_output[id] = true;
  std::vector<bool> read_later = is_output;
  for (auto stage = staged.stages.rbegin(); stage != staged.stages.rend(); ++stage) {
    for (const ValueId id : stage->outputs) stage->makes_output |= is_output[id];
    for (const ValueId id : stage->inputs) {
      if (!read_later[id]) stage->spent.push_back(id);
      read_later[id] = true;
    }
  }
}

}  // namespace

const char* why_on_host(const Node& node) {
  if (node.is<op::If>() || node.is<op::Loop>()) return "the host steers control flow";
  if (node.is<op::Random>()) return "the host draws random numbers";
  if (node.is<op::Custom>()) return "a custom operator runs on the host";
  return node.eager ? "its size follows the context" : "its size depends on the data";
}

StagedGraph::StagedGraph(Graph graph) {
  give_outputs_their_own_nodes(graph);
  GraphSplitter splitter(graph);
  for (const std::vector<int>& nodes : nodes_by_level(graph)) {
    if (nodes.empty()) continue;
    const size_t each = is_dynamic(graph.nodes[nodes[0]]) ? 1 : nodes.size();
    for (size_t first = 0; first < nodes.size(); first += each) {
      stages.push_back(make_stage(splitter.take({&nodes[first], each})));
    }
  }
  value_count = graph.values.size();
  inputs = graph.inputs;
  outputs = graph.outputs;
  note_lifetimes(*this);
}

}  // namespace skiff

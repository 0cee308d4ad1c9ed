#include "decoder/fuse_step.h"

#include <map>
#include <set>

#include "passes/fusion/composites.h"
#include "passes/passes.h"

namespace skiff::decoding {
namespace {

constexpr std::string_view kPackedProducts = "PackedProducts";

/// Makes composites of a graph's nodes. The nodes keep their indices until it is finished.
class StepJoiner {
 public:
  StepJoiner(Graph& whole, const Backend& backend) : graph(whole), uses(whole), backend_(backend) {}

  /// The node that makes a value, if that is read so many times; else null.
  template <class T>
  Node* maker(ValueId id, int reads = 1) const {
    Node* node = uses.producer[id] < 0 ? nullptr : &graph.nodes[uses.producer[id]];
    return node != nullptr && node->is<T>() && uses.count[id] == reads ? node : nullptr;
  }

  /// If the back end takes them, the members become one node where `place` stood.
  void offer(std::string_view name, const std::vector<Node*>& members, Node& place) const {
    const auto parts = std::make_shared<std::vector<Node>>();
    for (const Node* member : members) {
      parts->insert(parts->end(), parts_of(*member).begin(), parts_of(*member).end());
    }
    Node composite{op::Composite{name, parts}, {}, {}, parts->back().name};
    std::set<ValueId> made;
    for (const Node& part : *parts) {
      for (const ValueId id : part.inputs) {
        if (id != kNone && !made.contains(id)) composite.inputs.push_back(id);
        std::erase(composite.outputs, id);
      }
      made.insert(part.output());
      composite.outputs.push_back(part.output());
    }
    if (!backend_.takes_whole(graph, composite)) return;
    for (Node* member : members) member->outputs.clear();
    place = std::move(composite);
  }

  void finish() {
    std::erase_if(graph.nodes, [](const Node& node) { return node.outputs.empty(); });
  }

  Graph& graph;
  const Uses uses;

 private:
  const Backend& backend_;
};

bool may_have_siblings(const Graph& graph, const Node& node) {
  const auto* product = node.as<op::PackedMatMul>();
  return product != nullptr && product->matrix.columns % kPanelColumns == 0 &&
         (!node.has(op::kBiasSlot) || graph.is_constant(node.inputs[op::kBiasSlot]));
}

/// Queries, keys and values are one product, and so are a gate and what it lets through.
void join_siblings(StepJoiner joiner) {
  std::map<ValueId, std::vector<Node*>> readers;
  for (Node& node : joiner.graph.nodes) {
    if (!may_have_siblings(joiner.graph, node)) continue;
    std::vector<Node*>& siblings = readers[node.inputs[0]];
    PackedMatrix format = *packed_matrix_of((siblings.empty() ? node : *siblings[0]).op);
    format.columns = packed_matrix_of(node.op)->columns;
    if (format == *packed_matrix_of(node.op)) siblings.push_back(&node);
  }
  for (const auto& [input, siblings] : readers) {
    if (siblings.size() > 1) joiner.offer(kPackedProducts, siblings, *siblings[0]);
  }
  joiner.finish();
}

void join_prologues(StepJoiner joiner) {
  for (Node& node : joiner.graph.nodes) {
    if (!parts_of(node)[0].is<op::PackedMatMul>()) continue;
    const auto products = static_cast<int>(parts_of(node).size());
    Node* before = joiner.maker<op::Norm>(node.inputs[0], products);
    if (before == nullptr) before = joiner.maker<op::Map>(node.inputs[0], products);
    if (before != nullptr) joiner.offer(kPackedProducts, {before, &node}, node);
  }
  joiner.finish();
}

/// Adds the Map and the Reshape that make a value, if it has the form of rotations.h.
void add_rotation(const StepJoiner& joiner, ValueId id, std::vector<Node*>& members) {
  Node* reshape = joiner.maker<op::Reshape>(id);
  Node* map = reshape != nullptr ? joiner.maker<op::Map>(reshape->inputs[0]) : nullptr;
  if (map == nullptr) return;
  const Shape& split = joiner.graph.shape(map->output());
  if (split.rank() == 5 && split.slice(0, 3) == joiner.graph.shape(id).slice(0, 3)) {
    members.insert(members.end(), {map, reshape});
  }
}

void join_attention(StepJoiner joiner) {
  using enum op::Attention::Slot;
  for (Node& node : joiner.graph.nodes) {
    if (!node.is<op::Attention>()) continue;
    std::vector<Node*> members;
    add_rotation(joiner, node.inputs[kQueries], members);
    Node* keys = joiner.maker<op::UpdateCache>(node.inputs[kKeys]);
    Node* values = joiner.maker<op::UpdateCache>(node.inputs[kValues]);
    const auto is_one_token = [&](ValueId id) { return joiner.graph.shape(id)[2] == 1; };
    if (keys != nullptr && values != nullptr && keys->inputs[2] == values->inputs[2] &&
        is_one_token(node.output()) && is_one_token(keys->inputs[1]) &&
        is_one_token(values->inputs[1])) {
      for (Node* update : {keys, values}) {
        add_rotation(joiner, update->inputs[1], members);
        members.push_back(update);
      }
    }
    members.push_back(&node);
    if (members.size() > 1) joiner.offer("CachedAttention", members, node);
  }
  joiner.finish();
}

}  // namespace

void fuse_step(Graph& graph, const Backend& backend) {
  // First, or a gate would become the epilogue of its sibling, and have to wait for it.
  join_siblings({graph, backend});
  passes::fuse_epilogues(graph);
  remove_dead_code(graph);
  join_prologues({graph, backend});
  join_attention({graph, backend});
  fusion::find_composites(
      graph, [&](const Node& composite) { return backend.takes_whole(graph, composite); });
}

}  // namespace skiff::decoding

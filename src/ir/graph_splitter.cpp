#include "ir/graph_splitter.h"

namespace skiff {

Subgraph GraphSplitter::take(std::span<const int> nodes) {
  assert(std::is_sorted(nodes.begin(), nodes.end()));
  Subgraph part;
  Graph& graph = part.graph;
  if (nodes.size() == whole_.nodes.size()) {
    graph.nodes.swap(whole_.nodes);
  } else {
    graph.nodes.reserve(nodes.size());
    for (const int index : nodes) graph.nodes.push_back(std::move(whole_.nodes[index]));
  }
  std::vector<ValueId> origins;    // the whole's id for each of the part's values
  std::vector<int> outside_reads;  // of those that the part makes; not positive for the others
  const auto adopt = [&](ValueId id, int reads) {
    local_[id] = static_cast<ValueId>(origins.size());
    origins.push_back(id);
    outside_reads.push_back(reads);
    return local_[id];
  };
  for (Node& node : graph.nodes) {
    assert(!node.is<op::Composite>());  // its parts would keep the whole's ids
    for (ValueId& id : node.inputs) {
      if (id == kNone) continue;
      if (local_[id] == kNone) {
        adopt(id, 0);
        if (!whole_.is_constant(id)) {
          part.inputs.push_back(id);
          graph.inputs.push_back(local_[id]);
        }
      }
      id = local_[id];
      --outside_reads[id];
    }
    for (ValueId& id : node.outputs) id = adopt(id, reads_[id]);
  }
  graph.values.reserve(origins.size());
  for (const ValueId id : origins) {
    if (outside_reads[local_[id]] > 0) {
      part.outputs.push_back(id);
      graph.outputs.push_back(local_[id]);
    }
    graph.values.push_back(whole_.values[id]);
    local_[id] = kNone;
  }
  return part;
}

}  // namespace skiff
